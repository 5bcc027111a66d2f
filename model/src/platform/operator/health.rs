//! Whether the operator of one Subscription runs, be it ours or the cluster's own.
//!
//! OLM sets `installedCSV` as soon as the ClusterServiceVersion exists, and keeps it when that is gone.
//! So only the phase of the ClusterServiceVersion shows that the operator runs.

use super::{
    manifests::{
        CATALOG_MESSAGE, INSTALL_PLAN_FAILED, INSTALL_PLAN_REASON, INSTALLED_CSV, PHASE, PHASE_REASON,
        RESOLUTION_FAILED, RESOLUTION_REASON,
    },
    reported::{object_name, word},
};
use crate::base::{Observed, Presence};
use mesh_api::{Finding, Reason};

pub enum Health<'a> {
    Running {
        csv: &'a str,
    },
    /// OLM has created no ClusterServiceVersion, and reports no failure.
    NothingInstalled,
    /// The operator is on its way, or has failed, or cannot be what the Subscription asks for.
    NotRunning(Finding),
}

impl<'a> Health<'a> {
    /// `csv` is the report on the ClusterServiceVersion that the Subscription names as installed.
    pub fn of(subscription: &'a Observed, csv: Option<&Observed>) -> Self {
        let csv_name = object_name(subscription, INSTALLED_CSV);
        if let Some(failure) = subscription_failure(subscription, csv_name.is_some()) {
            return Self::NotRunning(Reason::OperatorFailed.because(failure));
        }
        let Some(csv_name) = csv_name else { return Self::NothingInstalled };
        match csv_trouble(subscription, csv_name, csv) {
            Some(finding) => Self::NotRunning(finding),
            None => Self::Running { csv: csv_name },
        }
    }
}

/// The name comes from our own manifest, not from the cluster's report.
pub fn describe(subscription: &Observed) -> String {
    format!("Subscription {}/{}", subscription.id.namespace, subscription.id.name)
}

/// The cause and the fix, if the Subscription's conditions show a failure.
fn subscription_failure(subscription: &Observed, has_csv: bool) -> Option<String> {
    let name = describe(subscription);
    let resolution_failed = subscription.value(RESOLUTION_FAILED) == Some("True");
    // OLM gives this reason whenever any catalog does not answer, which stops no installed operator.
    let is_outage = subscription.value(RESOLUTION_REASON) == Some("ErrorPreventedResolution");
    let is_unresolved = match (has_csv, is_outage) {
        (true, true) => false,
        _ => resolution_failed,
    };
    // `CatalogSourcesUnhealthy` is true for any catalog on the cluster. Only its message says which.
    let catalog_message = subscription.value(CATALOG_MESSAGE).unwrap_or_default();
    let own_catalog_is_unhealthy = catalog_message.starts_with("targeted catalogsource");
    let needs_catalog = is_unresolved || !has_csv;

    if own_catalog_is_unhealthy && needs_catalog {
        return Some(format!(
            "the CatalogSource of {name} is missing or unhealthy; correct its source and \
             sourceNamespace, or repair that catalog"
        ));
    }
    if is_unresolved {
        return Some(format!(
            "OLM cannot resolve {name}{}; check that its catalog answers and has that package, channel \
             and startingCSV; its condition ResolutionFailed on the cluster says more",
            in_brackets(word(subscription, RESOLUTION_REASON))
        ));
    }
    if subscription.value(INSTALL_PLAN_FAILED) == Some("True") {
        return Some(format!(
            "the InstallPlan of {name} failed{}; fix what its status on the cluster names, then delete \
             it so that OLM tries again",
            in_brackets(word(subscription, INSTALL_PLAN_REASON))
        ));
    }
    None
}

/// Returns `None` if the ClusterServiceVersion has succeeded.
fn csv_trouble(subscription: &Observed, name: &str, csv: Option<&Observed>) -> Option<Finding> {
    let namespace = &subscription.id.namespace;
    let subject = format!("ClusterServiceVersion {namespace}/{name}");
    let csv = match csv {
        Some(csv) if csv.is_present() => csv,
        Some(Observed { presence: Presence::Missing { .. }, .. }) => {
            return Some(Reason::OperatorFailed.because(format!(
                "{subject} is gone; OLM installs it again once {} is deleted and created anew",
                describe(subscription)
            )));
        }
        _ => return Some(Reason::Pending.because(format!("waiting for a report on {subject}"))),
    };
    let reason = in_brackets(word(csv, PHASE_REASON));
    match word(csv, PHASE) {
        Some("Succeeded") => None,
        Some("Failed") => Some(Reason::OperatorFailed.because(format!(
            "{subject} is in phase Failed{reason}; fix what `kubectl -n {namespace} describe csv` \
             shows on the cluster"
        ))),
        Some(phase) => Some(Reason::Pending.because(format!(
            "{subject} is in phase {phase}{reason}; if this lasts, see \
             `kubectl -n {namespace} describe csv` on the cluster"
        ))),
        None => Some(Reason::Pending.because(format!("waiting for OLM to give {subject} a phase"))),
    }
}

fn in_brackets(reason: Option<&str>) -> String {
    reason.map(|reason| format!(" ({reason})")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use mesh_api::ocm::work::ResourceId;

    type Feedback<'a> = &'a [(&'a str, &'a str)];

    fn present(feedback: Feedback) -> Observed {
        let values = feedback.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Observed {
            id: ResourceId::default(),
            presence: Presence::Present { since: Default::default() },
            values,
            unset: Vec::new(),
        }
    }

    fn verdict(subscription: Feedback, csv: Feedback) -> String {
        match Health::of(&present(subscription), Some(&present(csv))) {
            Health::Running { .. } => "running".into(),
            Health::NothingInstalled => "nothing installed".into(),
            Health::NotRunning(finding) => format!("{}: {}", finding.reason, finding.message),
        }
    }

    #[test]
    fn only_a_succeeded_csv_of_a_sound_subscription_runs() {
        let installed = (INSTALLED_CSV, "sail.v1.0.0");
        let succeeded = (PHASE, "Succeeded");
        let unresolved = (RESOLUTION_FAILED, "True");
        let outage = (RESOLUTION_REASON, "ErrorPreventedResolution");
        let own_catalog = (CATALOG_MESSAGE, "targeted catalogsource olm/sail missing");
        let other_catalog = (CATALOG_MESSAGE, "one or more visible catalogsources are unhealthy");
        let cases: &[(Feedback, Feedback, &str)] = &[
            (&[installed], &[succeeded], "running"),
            (&[installed], &[], "Pending: waiting for OLM"),
            (&[installed], &[(PHASE, "Replacing")], "Pending: ClusterServiceVersion"),
            (&[installed], &[(PHASE, "Failed"), (PHASE_REASON, "not a word")], "phase Failed; fix"),
            (&[installed, (RESOLUTION_FAILED, "False")], &[succeeded], "running"),
            (&[installed, unresolved], &[succeeded], "OperatorFailed: OLM cannot resolve"),
            (&[installed, unresolved, other_catalog], &[succeeded], "OperatorFailed: OLM cannot resolve"),
            (&[installed, unresolved, own_catalog], &[succeeded], "OperatorFailed: the CatalogSource"),
            (&[installed, unresolved, outage, own_catalog], &[succeeded], "running"),
            (&[installed, (INSTALL_PLAN_FAILED, "True")], &[succeeded], "OperatorFailed: the InstallPlan"),
            (&[unresolved, outage], &[], "OperatorFailed: OLM cannot resolve"),
            (&[own_catalog], &[], "OperatorFailed: the CatalogSource"),
            (&[other_catalog], &[], "nothing installed"),
            (&[(INSTALLED_CSV, "..")], &[succeeded], "nothing installed"),
            (&[(INSTALLED_CSV, "a/b")], &[succeeded], "nothing installed"),
        ];
        for (subscription, csv, expected) in cases {
            let verdict = verdict(subscription, csv);
            assert!(verdict.contains(expected), "{subscription:?} with {csv:?}: {verdict}");
        }
    }
}

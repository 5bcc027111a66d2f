//! Looks for an operator that was there first, so that we never install a second one.

use super::{
    health::{self, Health},
    manifests::{CHANNEL, HINTS, PACKAGE},
    reported::Installation,
    state::Place,
};
use crate::base::{Observed, Presence};
use crate::work::claim::Found;
use k8s_openapi::{
    api::core::v1::ConfigMap, apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use mesh_api::istio::ISTIO_CRD;
use mesh_api::olm::Subscription;
use mesh_api::{Finding, Reason, labels};

pub enum Survey {
    /// The work agent has not reported on everything yet.
    Incomplete,
    /// The CRD's labels name other places than those that were looked at.
    NewHints(Vec<Place>),
    /// There is no OLM, or there is or may be an operator.
    DoNotInstall(Finding),
    Clear,
}

impl Installation<'_> {
    pub(super) fn survey(&self) -> Survey {
        if self.lacks_olm() {
            let message = format!("it has no OLM; install that, or {}", opt_out());
            return Survey::DoNotInstall(Reason::OlmMissing.because(message));
        }
        let observed = &self.work.observed;
        if observed.is_empty() || observed.iter().any(|object| object.presence == Presence::Unknown) {
            return Survey::Incomplete;
        }

        let crd = self.present::<CustomResourceDefinition>("", ISTIO_CRD);
        let label_keys = crd.and_then(|crd| crd.value(HINTS)).unwrap_or_default();
        let hints = Place::hinted(label_keys, &self.state.settings.namespace);
        if hints != self.state.hints {
            return Survey::NewHints(hints);
        }

        if let Some(finding) = self.judge_subscriptions() {
            return Survey::DoNotInstall(finding);
        }
        match crd.and_then(|crd| self.judge_crd_without_subscription(crd)) {
            Some(finding) => Survey::DoNotInstall(finding),
            None => Survey::Clear,
        }
    }

    /// Returns `None` if there is no Subscription in any of the places.
    fn judge_subscriptions(&self) -> Option<Finding> {
        let keys = self.state.subscriptions();
        let found = keys.iter().filter_map(|(namespace, name)| self.present::<Subscription>(namespace, name));
        Finding::worst(found.map(|subscription| self.judge_subscription(subscription)))
    }

    fn judge_subscription(&self, theirs: &Observed) -> Finding {
        let ours = &self.state.settings;
        let subscription = health::describe(theirs);
        let has_our_package = theirs.value(PACKAGE) == Some(&ours.name);
        let has_our_channel = match theirs.value(CHANNEL) {
            // Their Subscription follows the package's default channel, which the hub cannot see.
            None | Some("") => true,
            Some(channel) => channel == ours.channel,
        };
        if !has_our_package || !has_our_channel {
            return Reason::ForeignOperator.because(format!(
                "its {subscription} has another package or channel, and is left alone; \
                 make spec.operator match it, or {}",
                opt_out()
            ));
        }
        match Health::of(theirs, self.csv_of(theirs)) {
            Health::Running { csv } => {
                Reason::UsingExisting.because(format!("{csv}, from its own {subscription}"))
            }
            Health::NothingInstalled => {
                let message = format!("waiting for OLM to install the cluster's own {subscription}");
                Reason::Pending.because(message)
            }
            Health::NotRunning(finding) => finding,
        }
    }

    /// Returns `None` if the CRD is only left over from an operator that is gone.
    fn judge_crd_without_subscription(&self, crd: &Observed) -> Option<Finding> {
        // A work agent that knows `conditionRules` answers even when the CRD has no labels.
        if crd.value(HINTS).is_none() {
            return Some(Reason::OcmTooOld.because(format!(
                "it has the CRD {ISTIO_CRD}, and its work agent needs OCM 1.0 (ACM 2.15) to report \
                 which operator brought that; upgrade its klusterlet, or {}",
                opt_out()
            )));
        }
        let origin = if self.state.hints.is_empty() {
            "outside OLM".to_owned()
        } else {
            let place = self.state.hints.iter().find(|hint| !self.is_left_over(hint))?;
            format!("{} in namespace {}", place.package, place.namespace)
        };
        Some(Reason::ForeignOperator.because(format!(
            "it has the CRD {ISTIO_CRD} from {origin}, and no Subscription that the hub can find; \
             if that operator runs, {}; if it is gone, delete that CRD",
            opt_out()
        )))
    }

    fn is_left_over(&self, hint: &Place) -> bool {
        if self.find_namespace(&hint.namespace) == Found::Missing {
            return true;
        }
        // A label that OLM has cut stands for two places. Our marker in either one explains it.
        let mut places = self.state.hints.iter().filter(|place| place.label() == hint.label());
        places.any(|place| self.find::<ConfigMap>(&place.namespace, &place.marker()) != Found::Missing)
    }
}

fn opt_out() -> String {
    format!("label the ManagedCluster {}=disabled", labels::OPERATOR)
}

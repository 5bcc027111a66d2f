//! Whether the work agent has applied a work, and what to tell the user if it has not.

use super::{Presence, Work, has_secret};
use crate::base::{
    object::Written,
    refusal::{Disclosure, Refusal, quote},
};
use jiff::Timestamp;
use mesh_api::ocm::{
    ForeignCondition,
    work::{ManifestStatus, Strategy, WorkSpec},
};
use mesh_api::status::ConditionStatus;
use mesh_api::{Finding, Reason};

/// What the work agent says of the current generation.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Unreported,
    Applied,
    /// The work is applied, but an object that it delivers is not on the cluster.
    Incomplete(Box<Missing>),
    Failed(Box<Refusal>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Missing {
    /// The object's kind and name.
    pub object: String,
    /// When the object went missing, by the cluster's clock.
    pub since: Timestamp,
}

impl Progress {
    /// `applied` and `available` are the work's conditions, if they are about its current generation.
    pub(super) fn of(
        applied: Option<&ForeignCondition>,
        available: Option<&ForeignCondition>,
        spec: &WorkSpec,
        reports: &[ManifestStatus],
    ) -> Self {
        let Some(applied) = applied else { return Self::Unreported };
        if !applied.is_true() {
            return Self::Failed(Box::new(first_failure(spec, reports)));
        }
        if available.is_some_and(|available| available.status == ConditionStatus::False)
            && let Some(missing) = first_missing(spec, reports)
        {
            return Self::Incomplete(Box::new(missing));
        }
        Self::Applied
    }
}

fn first_failure(spec: &WorkSpec, reports: &[ManifestStatus]) -> Refusal {
    let failure = (reports.iter())
        .filter_map(|report| ForeignCondition::find(&report.conditions, "Applied"))
        .find(|applied| !applied.is_true());
    let disclosure = if has_secret(spec) { Disclosure::Redacted } else { Disclosure::Full };
    match failure {
        Some(failure) => Refusal::new(&failure.message, disclosure),
        None => Refusal::own("its agent gives no cause"),
    }
}

/// An object that the work only looks at may well be missing, and does not count.
fn first_missing(spec: &WorkSpec, reports: &[ManifestStatus]) -> Option<Missing> {
    reports.iter().find_map(|report| {
        let Presence::Missing { since } = Presence::of(report) else { return None };
        let id = &report.resource_meta.id;
        let config = spec.manifest_configs.iter().find(|config| config.resource_identifier == *id);
        if config.is_some_and(|config| config.update_strategy.type_ == Strategy::ReadOnly) {
            return None;
        }
        let manifest = spec.workload.manifests.get(usize::try_from(report.resource_meta.ordinal).ok()?)?;
        let kind = manifest.kind()?;
        let name = manifest.name()?;
        let object = match manifest.namespace() {
            Some(namespace) => format!("{kind:.63} {namespace:.63}/{name:.253}"),
            None => format!("{kind:.63} {name:.253}"),
        };
        // The cluster can edit its works, and a kind or a name can be any text.
        let is_plain =
            |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.:".contains(&byte));
        let object = if is_plain(kind) && is_plain(name) { object } else { quote(&object, 200) };
        Some(Missing { object, since })
    })
}

/// Whether a work that we wrote has been applied, and if not, why.
pub fn check_applied(written: &Written<Work>) -> Result<(), Finding> {
    let entry = written.as_ref().map_err(Finding::from)?;
    let key = &entry.meta.key;
    match entry.view.as_ref().map_or(&Progress::Unreported, |work| &work.progress) {
        Progress::Applied => Ok(()),
        Progress::Unreported => Err(waiting_for_agent()),
        Progress::Incomplete(missing) => Err(Reason::ObjectMissing.because(format!(
            "{} is missing on the cluster, and its work agent is asked to apply ManifestWork {key} again; if \
             this lasts, find what deletes it",
            missing.object
        ))),
        Progress::Failed(refusal) => Err(Reason::ApplyFailed.because(format!(
            "the cluster refused an object: {}; see `kubectl -n {} describe manifestwork {}`",
            refusal.quoted(200),
            key.namespace(),
            key.name
        ))),
    }
}

pub fn waiting_for_agent() -> Finding {
    Reason::Pending.because("waiting for the cluster's work agent")
}

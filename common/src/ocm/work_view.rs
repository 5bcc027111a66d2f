//! ManifestWorks as they are cached: digests and what the agent reported, but no manifest. The hub
//! holds N² bytes of them, and a controller must not.

use super::{
    ForeignCondition,
    work::{ManifestStatus, ManifestWork, ResourceId, WorkBody},
};
use crate::{
    api::ConditionStatus,
    apply::{Managed, Written},
    cause::Cause,
    digest::Digest,
    labels,
    status::{Finding, Reason},
    watch::View,
};

#[derive(PartialEq)]
pub struct Work {
    pub progress: Progress,
    /// The manifests that are labelled with a cluster, in order.
    pub held: Vec<Held>,
    /// What the agent sees of the manifests that have a rule. Empty while its report is about an
    /// older generation.
    pub sightings: Vec<Sighting>,
}

/// What the agent says of the current generation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Progress {
    Unreported,
    Applied,
    /// Applied, and since deleted on the cluster.
    Vanished,
    Failed(Cause),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Held {
    /// The digest of the cluster's name.
    pub source: Digest,
    pub manifest: Digest,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sighting {
    pub id: ResourceId,
    pub presence: Presence,
    /// Feedback values and the messages of condition rules, by name.
    pub values: labels::Labels,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    Present,
    Missing { since: String },
    KindNotInstalled,
    Unknown,
}

impl View for Work {
    type Object = ManifestWork;
    const PAGE: u32 = 40;

    fn of(work: ManifestWork) -> Self {
        let status = work.status.unwrap_or_default();
        let current = |type_| {
            ForeignCondition::find(&status.conditions, type_)
                .filter(|condition| condition.observed_generation == work.metadata.generation)
        };
        let (applied, available) = (current("Applied"), current("Available"));
        let manifests = &status.resource_status.manifests;
        let progress = match applied {
            None => Progress::Unreported,
            Some(applied) if !applied.is_true() => Progress::Failed(first_failure(manifests)),
            Some(_) if available.is_some_and(|it| it.status == ConditionStatus::False) => Progress::Vanished,
            Some(_) => Progress::Applied,
        };
        let held = work.spec.workload.manifests.iter().filter_map(|manifest| {
            Some(Held {
                source: Digest::of(manifest.label(labels::CLUSTER_NAME)?),
                manifest: manifest.digest(),
            })
        });
        let sightings = (work.spec.manifest_configs.iter())
            .filter(|_| applied.is_some() && available.is_some())
            .enumerate()
            .map(|(ordinal, config)| Sighting::of(&config.resource_identifier, ordinal, manifests));
        Self { progress, held: held.collect(), sightings: sightings.collect() }
    }
}

impl Managed for Work {
    type Body = WorkBody;
}

fn first_failure(manifests: &[ManifestStatus]) -> Cause {
    (manifests.iter())
        .filter_map(|manifest| ForeignCondition::find(&manifest.conditions, "Applied"))
        .find(|applied| !applied.is_true())
        .map_or(Cause::Other, |applied| Cause::of(&applied.message))
}

impl Sighting {
    fn of(id: &ResourceId, ordinal: usize, manifests: &[ManifestStatus]) -> Self {
        // The agent cannot name the resource of a kind that it does not know, so that goes by position.
        let unnamed = || manifests.get(ordinal).filter(|it| it.resource_meta.id.resource.is_empty());
        let manifest = manifests.iter().find(|it| it.resource_meta.id == *id).or_else(unnamed);
        let available = manifest.and_then(|it| ForeignCondition::find(&it.conditions, "Available"));
        let presence = match available {
            Some(it) if it.is_true() => Presence::Present,
            Some(it) if it.status == ConditionStatus::False => {
                Presence::Missing { since: it.last_transition_time.clone() }
            }
            Some(it) if it.reason == "IncompleteResourceMeta" => Presence::KindNotInstalled,
            _ => Presence::Unknown,
        };
        // Old feedback outlives its object.
        let values = manifest.filter(|_| presence == Presence::Present).into_iter().flat_map(|manifest| {
            let feedback =
                manifest.status_feedback.values.iter().map(|it| (&it.name, &it.field_value.string));
            let rules = manifest.conditions.iter().filter(|it| it.reason == "ConditionRuleEvaluated");
            feedback.chain(rules.map(|it| (&it.type_, &it.message)))
        });
        let values = values.map(|(name, value)| (name.clone(), value.clone())).collect();
        Self { id: id.clone(), presence, values }
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }
}

impl Work {
    pub fn sighting(&self, id: &ResourceId) -> Option<&Sighting> {
        self.sightings.iter().find(|sighting| sighting.id == *id)
    }
}

/// Whether a work that we wrote has been applied, and if not, why.
pub fn check_applied(written: &Written<Work>) -> Result<(), Finding> {
    let entry = written.as_ref().map_err(Finding::from)?;
    let key = &entry.meta.key;
    match entry.view.as_ref().map_or(Progress::Unreported, |work| work.progress) {
        Progress::Applied => Ok(()),
        Progress::Unreported => Err(Reason::Pending.because("waiting for the cluster's work agent")),
        Progress::Vanished => Err(Reason::ObjectMissing.because(format!(
            "an object of ManifestWork {key} is missing on the cluster; the work agent restores what it \
             delivered within 6 minutes"
        ))),
        Progress::Failed(cause) => Err(Reason::ApplyFailed.because(format!(
            "the cluster refused an object: {cause}; see `kubectl -n {} describe manifestwork {}`",
            key.namespace(),
            key.name
        ))),
    }
}

//! ManifestWorks as they are cached: digests and what the agent reported, but no manifest. The hub
//! holds N² bytes of them, and a controller must not.

use super::links_summary::LinksSummary;
use crate::{
    cause::{Disclosure, Refusal},
    delivery::OPERATOR_WORK,
    object::{Body, Managed, Meta, View, Written},
};
use jiff::Timestamp;
use mesh_api::{
    conditions::{Finding, Reason},
    digest::Digest,
    labels::{self, Labels},
    link::Recipient,
    names::MeshKey,
    ocm::{
        ForeignCondition,
        work::{
            DeleteOption, FieldValue, Manifest, ManifestStatus, ManifestWork, Propagation, ResourceId,
            Strategy, WorkSpec,
        },
    },
    staged::MAX_CA_PART,
    status::ConditionStatus,
};
use serde::{Deserialize, Serialize};

/// The largest value that we ask for is a part of a CA, in base64.
const MAX_FEEDBACK: usize = MAX_CA_PART.div_ceil(3) * 4;

#[derive(PartialEq)]
pub struct Work {
    pub progress: Progress,
    /// The manifests that are labelled with a cluster, in order.
    pub remote_secrets: Vec<RemoteSecretRef>,
    /// What its Secret of links holds, if it has one.
    pub links: Option<Box<LinksSummary>>,
    /// Whom its token or key is sealed to.
    pub sealed_to: Option<Box<Recipient>>,
    /// The digest of its Deployment, if it has one.
    pub deployment: Option<Digest>,
    /// What the agent sees of the manifests that have a rule. Empty while its report is about an
    /// older generation.
    pub observed: Vec<Observed>,
    /// All its objects stay when it is deleted.
    pub orphans_all: bool,
    holds_credentials: bool,
}

/// What the agent says of the current generation.
#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Unreported,
    Applied,
    /// Applied, but an object that the work delivers is not on the cluster.
    Incomplete(Box<Missing>),
    Failed(Box<Refusal>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Missing {
    /// Its kind and name.
    pub object: String,
    /// By the cluster's clock.
    pub since: Timestamp,
}

/// One remote secret in a work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RemoteSecretRef {
    /// The digest of the source's name.
    pub source: Digest,
    pub manifest: Digest,
}

/// What the agent sees of one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Observed {
    pub id: ResourceId,
    pub presence: Presence,
    /// Feedback values and the messages of condition rules, by name.
    pub values: Labels,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Presence {
    Present { since: Timestamp },
    Missing { since: Timestamp },
    KindNotInstalled,
    Unknown,
}

impl View for Work {
    type Object = ManifestWork;
    const PAGE: u32 = 40;

    fn of(work: ManifestWork) -> Self {
        let spec = work.spec;
        let status = work.status.unwrap_or_default();
        let current = |type_| {
            ForeignCondition::find(&status.conditions, type_)
                .filter(|condition| condition.observed_generation == work.metadata.generation)
        };
        let applied = current("Applied");
        let available = current("Available");
        let reports = &status.resource_status.manifests;
        let progress = match (applied, available) {
            (None, _) => Progress::Unreported,
            (Some(applied), _) if !applied.is_true() => {
                Progress::Failed(Box::new(first_failure(&spec, reports)))
            }
            (Some(_), Some(available)) if available.status == ConditionStatus::False => {
                first_missing(&spec, reports)
                    .map_or(Progress::Applied, |missing| Progress::Incomplete(Box::new(missing)))
            }
            (Some(_), _) => Progress::Applied,
        };
        let mut observed = Vec::new();
        if applied.is_some() && available.is_some() {
            for (ordinal, config) in spec.manifest_configs.iter().enumerate() {
                observed.push(Observed::of(&config.resource_identifier, ordinal, reports));
            }
        }
        let remote_secrets = spec.workload.manifests.iter().filter_map(RemoteSecretRef::of).collect();
        let deployment =
            spec.workload.manifests.iter().find(|manifest| manifest.kind() == Some("Deployment"));
        Self {
            progress,
            remote_secrets,
            links: spec.workload.manifests.first().and_then(LinksSummary::of).map(Box::new),
            sealed_to: spec.workload.manifests.iter().find_map(Manifest::sealed_to).map(Box::new),
            deployment: deployment.map(Manifest::digest),
            observed,
            orphans_all: spec.delete_option.propagation_policy == Propagation::Orphan,
            holds_credentials: has_secret(&spec),
        }
    }
}

impl Managed for Work {
    type Body = WorkBody;

    fn holds_credentials(&self) -> bool {
        self.holds_credentials
    }

    fn is_named_for(meta: &Meta, mesh: &MeshKey) -> bool {
        meta.key.name == OPERATOR_WORK || meta.key.name.starts_with(&mesh.name_for(""))
    }

    /// A cluster can put any mesh's labels on the work that all its meshes share.
    fn proves_member<'m>(meta: &'m Meta, mesh: &MeshKey) -> Option<&'m str> {
        meta.key.name.starts_with(&mesh.name_for("")).then(|| meta.key.namespace())
    }
}

#[derive(Serialize, Deserialize)]
pub struct WorkBody {
    pub spec: WorkSpec,
}

impl WorkBody {
    /// Stands for the live work, changed so that it orphans all its objects.
    pub fn orphaning() -> Self {
        let delete_option =
            DeleteOption { propagation_policy: Propagation::Orphan, selectively_orphans: None };
        Self { spec: WorkSpec { delete_option, ..WorkSpec::default() } }
    }

    fn is_orphaning(&self) -> bool {
        self.spec.delete_option.propagation_policy == Propagation::Orphan
            && self.spec.workload.manifests.is_empty()
    }
}

impl Body for WorkBody {
    /// Built on the manifests' own digests, so that a pass over N² remote secrets hashes N of them.
    fn digest(&self) -> Digest {
        let manifests: Vec<Digest> = self.spec.workload.manifests.iter().map(Manifest::digest).collect();
        Digest::of(&(manifests, &self.spec.manifest_configs, &self.spec.delete_option))
    }

    fn holds_credentials(&self) -> bool {
        has_secret(&self.spec)
    }

    fn needs_live_object(&self) -> bool {
        self.is_orphaning() || self.spec.workload.manifests.iter().any(Manifest::is_placeholder)
    }

    /// The cluster can edit the live work, but what is taken from it goes back to that cluster alone.
    fn completed_from(mut self, live: Self) -> Option<Self> {
        if self.is_orphaning() {
            return Some(Self { spec: WorkSpec { delete_option: self.spec.delete_option, ..live.spec } });
        }
        for placeholder in
            self.spec.workload.manifests.iter_mut().filter(|manifest| manifest.is_placeholder())
        {
            let mut stored = live.spec.workload.manifests.iter();
            *placeholder = stored.find(|manifest| manifest.digest() == placeholder.digest())?.clone();
        }
        Some(self)
    }
}

fn has_secret(spec: &WorkSpec) -> bool {
    spec.workload
        .manifests
        .iter()
        .any(|manifest| manifest.is_placeholder() || manifest.kind() == Some("Secret"))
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
        Some(Missing { object, since })
    })
}

/// Cut just past the largest value that we ask for, so that a larger one is refused without being kept.
fn bounded(feedback: &str) -> String {
    feedback[..feedback.ceil_char_boundary(MAX_FEEDBACK + 1)].into()
}

impl RemoteSecretRef {
    fn of(manifest: &Manifest) -> Option<Self> {
        Some(Self { source: Digest::of(manifest.label(labels::CLUSTER_NAME)?), manifest: manifest.digest() })
    }
}

impl Presence {
    fn of(report: &ManifestStatus) -> Self {
        let Some(available) = ForeignCondition::find(&report.conditions, "Available") else {
            return Self::Unknown;
        };
        let since = available.last_transition_time.parse().unwrap_or_default();
        match available.status {
            ConditionStatus::True => Self::Present { since },
            ConditionStatus::False => Self::Missing { since },
            ConditionStatus::Unknown if available.reason == "IncompleteResourceMeta" => {
                Self::KindNotInstalled
            }
            ConditionStatus::Unknown => Self::Unknown,
        }
    }
}

impl Observed {
    fn of(id: &ResourceId, ordinal: usize, reports: &[ManifestStatus]) -> Self {
        // The agent cannot name the resource of a kind that it does not know, so that goes by position.
        let unnamed = || reports.get(ordinal).filter(|report| report.resource_meta.id.resource.is_empty());
        let report = reports.iter().find(|report| report.resource_meta.id == *id).or_else(unnamed);
        let mut observed = Self {
            id: id.clone(),
            presence: report.map_or(Presence::Unknown, Presence::of),
            values: Labels::new(),
        };
        // Old feedback outlives its object.
        if let Some(report) = report
            && observed.is_present()
        {
            for value in &report.status_feedback.values {
                let FieldValue { string, integer, .. } = &value.field_value;
                let text = integer.map_or_else(|| bounded(string), |integer| integer.to_string());
                observed.values.insert(value.name.clone(), text);
            }
            for rule in
                report.conditions.iter().filter(|condition| condition.reason == "ConditionRuleEvaluated")
            {
                observed.values.insert(rule.type_.clone(), bounded(&rule.message));
            }
        }
        observed
    }

    pub fn is_present(&self) -> bool {
        matches!(self.presence, Presence::Present { .. })
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }
}

impl Work {
    pub fn observed(&self, id: &ResourceId) -> Option<&Observed> {
        self.observed.iter().find(|observed| observed.id == *id)
    }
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
            "the cluster refused an object: {:.200}; see `kubectl -n {} describe manifestwork {}`",
            refusal.to_string(),
            key.namespace(),
            key.name
        ))),
    }
}

pub fn waiting_for_agent() -> Finding {
    Reason::Pending.because("waiting for the cluster's work agent")
}

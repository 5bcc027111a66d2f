//! ManifestWorks as they are cached: digests and what the work agent reported, but no manifest. The hub holds N² bytes
//! of them, and a controller must not.

mod body;
mod observed;
mod progress;
mod scrape;

pub use body::WorkBody;
pub use observed::{Observed, Presence};
pub use progress::{Missing, Progress, check_applied, waiting_for_agent};
pub use scrape::{Scrape, ask_to_watch, has_watchable_objects};

use super::links_summary::LinksSummary;
use crate::base::object::{Entry, Managed, Meta, View};
use mesh_api::link::Recipient;
use mesh_api::ocm::{
    ForeignCondition,
    work::{Manifest, ManifestWork, Propagation, ResourceId, WorkSpec},
};
use mesh_api::{Digest, MeshKey, labels};
use std::sync::Arc;

/// The one work that all meshes on a cluster share. Its ClusterRole and OperatorGroup have this name too.
pub const OPERATOR_WORK: &str = "multicluster-mesh-operator";

#[derive(PartialEq)]
pub struct Work {
    pub progress: Progress,
    /// The manifests that are labelled with a cluster, in order.
    pub remote_secrets: Vec<RemoteSecretRef>,
    /// What the work's Secret of links holds, if it has one.
    pub links: Option<Box<LinksSummary>>,
    /// Whom the work's token or key is sealed to.
    pub sealed_to: Option<Box<Recipient>>,
    /// The digest of the work's Deployment, if it has one.
    pub deployment: Option<Digest>,
    /// What the work agent sees of the manifests with a rule. Empty while its report is about an older generation.
    pub observed: Vec<Observed>,
    /// `None` for a work that asks for no report on single objects.
    pub scrape: Option<Scrape>,
    /// Which of the work's objects stay when the work is deleted: all, some or none.
    pub propagation: Propagation,
    holds_credentials: bool,
}

/// One remote secret in a work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RemoteSecretRef {
    /// The digest of the source's name.
    pub source: Digest,
    pub manifest: Digest,
}

impl Work {
    pub fn orphans_all(&self) -> bool {
        self.propagation == Propagation::Orphan
    }

    /// Whether the work agent has applied every manifest, even if an object has gone missing since.
    pub fn is_applied(&self) -> bool {
        matches!(self.progress, Progress::Applied | Progress::Incomplete(_))
    }

    pub fn observed(&self, id: &ResourceId) -> Option<&Observed> {
        self.observed.iter().find(|observed| observed.id == *id)
    }
}

/// Whether a change on the cluster may take two minutes to show in this work's status.
pub fn is_polled(work: Option<&Arc<Entry<Work>>>) -> bool {
    work.and_then(|work| work.view.as_ref()?.scrape) != Some(Scrape::Watched)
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
        let progress = Progress::of(applied, available, &spec, reports);
        let mut observed = Vec::new();
        if applied.is_some() && available.is_some() {
            for (ordinal, config) in spec.manifest_configs.iter().enumerate() {
                observed.push(Observed::of(config, ordinal, reports));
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
            scrape: Scrape::of(&spec, reports),
            propagation: spec.delete_option.propagation_policy,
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

impl RemoteSecretRef {
    fn of(manifest: &Manifest) -> Option<Self> {
        Some(Self { source: Digest::of(manifest.label(labels::CLUSTER_NAME)?), manifest: manifest.digest() })
    }
}

fn has_secret(spec: &WorkSpec) -> bool {
    spec.workload
        .manifests
        .iter()
        .any(|manifest| manifest.is_placeholder() || manifest.kind() == Some("Secret"))
}

//! What we write of a ManifestWork.

use super::has_secret;
use crate::base::object::Body;
use mesh_api::Digest;
use mesh_api::ocm::work::{DeleteOption, Manifest, Propagation, WorkSpec};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct WorkBody {
    pub spec: WorkSpec,
}

impl WorkBody {
    /// Stands for the live work, changed so that it orphans all its objects, or none.
    pub fn live_with(propagation_policy: Propagation) -> Self {
        let delete_option = DeleteOption { propagation_policy, selectively_orphans: None };
        Self { spec: WorkSpec { delete_option, ..WorkSpec::default() } }
    }

    fn stands_for_the_live_work(&self) -> bool {
        self.spec.workload.manifests.is_empty()
    }
}

impl Body for WorkBody {
    /// The digest builds on the manifests' own, so that a pass over N² remote secrets hashes N of them.
    fn digest(&self) -> Digest {
        let manifests: Vec<Digest> = self.spec.workload.manifests.iter().map(Manifest::digest).collect();
        Digest::of(&(manifests, &self.spec.manifest_configs, &self.spec.delete_option))
    }

    fn holds_credentials(&self) -> bool {
        has_secret(&self.spec)
    }

    fn sealed(&self) -> Option<Self> {
        let mut spec = self.spec.clone();
        spec.workload.manifests.iter_mut().for_each(|manifest| *manifest = manifest.sealed());
        Some(Self { spec })
    }

    fn needs_live_object(&self) -> bool {
        self.stands_for_the_live_work() || self.spec.workload.manifests.iter().any(Manifest::is_placeholder)
    }

    /// The cluster can edit the live work, but what is taken from it goes back to that cluster alone.
    fn completed_from(mut self, live: Self) -> Option<Self> {
        if self.stands_for_the_live_work() {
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

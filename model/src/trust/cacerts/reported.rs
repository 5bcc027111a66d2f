//! What the work agent sees of a cluster's `cacerts`, and of the istiod that may sign with it.

use super::material::Material;
use crate::base::{Certificates, Entry, Observed, Presence, Work, ca_usage::CaUsage};
use crate::trust::root_rotation::progress::ClusterTrust;
use crate::work::claim::{self, Found};
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ConfigMap, Secret},
};
use mesh_api::MeshKey;
use mesh_api::istio::{ISTIOD, PUBLISHED_ROOTS};
use mesh_api::link::{CACERTS, SEALED_CA};
use mesh_api::ocm::work::{ManifestConfig, ResourceId, WorkSpec};
use mesh_api::staged::{CA_CHAIN, CA_ROOT};

// The names of the feedback values. The names with `istio` belong to the layout that istioctl's guides use.
const ROOT: &str = "root";
const CHAIN: &str = "chain";
const ISTIO_ROOT: &str = "istioRoot";
const ISTIO_CA: &str = "istioCa";
const ISTIO_CHAIN: &str = "istioChain";
const OWNING_SECRET: &str = "owningSecret";

/// No key is asked for.
pub fn ask_about_cacerts(cacerts: &mut ManifestConfig) {
    claim::ask_for_owner(cacerts)
        .feed_back(ROOT, r".data.ca\.crt")
        .feed_back(CHAIN, r".data.tls\.crt")
        .feed_back(ISTIO_ROOT, r".data.root-cert\.pem")
        .feed_back(ISTIO_CA, r".data.ca-cert\.pem")
        .feed_back(ISTIO_CHAIN, r".data.cert-chain\.pem")
        .feed_back(OWNING_SECRET, r#".metadata.ownerReferences[?(@.kind=="Secret")].name"#);
}

pub fn look_at_istiod(spec: &mut WorkSpec, namespace: &str) {
    spec.look_at::<ConfigMap>(namespace, PUBLISHED_ROOTS).feed_back(ROOT, r".data.root-cert\.pem");
    spec.look_at::<Deployment>(namespace, ISTIOD);
}

/// Each object is `None` while the work agent has not reported on the work's current generation.
pub struct Reported<'a> {
    pub found: Found,
    cacerts: Option<&'a Observed>,
    loaded_roots: Option<&'a Observed>,
    istiod: Option<&'a Observed>,
}

impl<'a> Reported<'a> {
    pub fn of(mesh: &MeshKey, namespace: &str, work: Option<&'a Entry<Work>>) -> Self {
        let observed =
            |id| work?.view.as_ref()?.observed(&id).filter(|object| object.presence != Presence::Unknown);
        let cacerts = observed(ResourceId::of::<Secret>(namespace, CACERTS));
        Self {
            found: claim::found(cacerts, &claim::owner(mesh)),
            cacerts,
            loaded_roots: observed(ResourceId::of::<ConfigMap>(namespace, PUBLISHED_ROOTS)),
            istiod: observed(ResourceId::of::<Deployment>(namespace, ISTIOD)),
        }
    }

    /// Returns `None` for a Secret that is missing, or only claimed.
    pub fn roots(&self) -> Option<Certificates> {
        let has_tls_layout = self.cacerts?.value(CHAIN).is_some();
        let [first, second] = if has_tls_layout { [ROOT, ISTIO_ROOT] } else { [ISTIO_ROOT, ROOT] };
        let roots = Certificates::from_pem(&self.bytes(first).or_else(|| self.bytes(second))?)?;
        // A cluster that rejoins may have begun to move to a root of its own, which the mesh's CA calls off.
        Some(if self.found == Found::Ours { roots.without_own_root() } else { roots })
    }

    pub fn chain(&self) -> Option<Certificates> {
        let in_istio_layout = || Some([self.bytes(ISTIO_CA)?, self.bytes(ISTIO_CHAIN)?].join(&b'\n'));
        Certificates::from_pem(&self.bytes(CHAIN).or_else(in_istio_layout)?)
    }

    pub fn has(&self, material: &Material) -> bool {
        let is_equal =
            |feedback, key: &str| self.bytes(feedback).as_ref() == material.data.get(key).map(|pem| &pem.0);
        self.found == Found::Ours && is_equal(CHAIN, CA_CHAIN) && is_equal(ROOT, CA_ROOT)
    }

    /// Whether the garbage collector would delete `cacerts` with the sealed Secret.
    pub fn goes_with_sealed_secret(&self) -> bool {
        self.cacerts.and_then(|cacerts| cacerts.value(OWNING_SECRET)) == Some(SEALED_CA)
    }

    /// Returns `None` while the work agent has not said.
    pub fn is_in_use(&self) -> Option<bool> {
        let ClusterTrust { roots, published, has_istiod, .. } = self.trust()?;
        let usage = CaUsage { has_istiod, published: published.map(|published| published.fingerprints()) };
        Some(!roots.is_empty() && usage.covers(&roots.fingerprints()))
    }

    /// Returns `None` while the work agent has not said.
    pub fn trust(&self) -> Option<ClusterTrust> {
        let (_, loaded_roots, istiod) = (self.cacerts?, self.loaded_roots?, self.istiod?);
        Some(ClusterTrust {
            is_foreign: self.found == Found::Foreign,
            roots: self.roots().unwrap_or_default(),
            chain: self.chain().unwrap_or_default(),
            published: self.published(),
            has_istiod: istiod.is_present() || loaded_roots.is_present(),
        })
    }

    fn published(&self) -> Option<Certificates> {
        Certificates::from_pem(self.loaded_roots?.value(ROOT)?.as_bytes())
    }

    fn bytes(&self, feedback: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD.decode(self.cacerts?.value(feedback)?).ok()
    }
}

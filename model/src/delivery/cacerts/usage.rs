//! Which root a cluster's `cacerts` has, and whether its istiod signs with it.

use crate::{
    certificates::Certificates,
    ocm::work::{Observed, Presence, Work},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
use mesh_api::ocm::work::{ManifestConfig, ResourceId, WorkSpec};

/// istiod publishes the roots that it has loaded there.
const LOADED_ROOTS: &str = "istio-ca-root-cert";
const ISTIOD: &str = "istiod";
const ROOT_FEEDBACK: &str = "root";

pub fn ask_for_root(cacerts: &mut ManifestConfig) {
    cacerts.feed_back(ROOT_FEEDBACK, r".data.ca\.crt");
}

pub fn look_at_istiod(spec: &mut WorkSpec, namespace: &str) {
    spec.look_at::<ConfigMap>(namespace, LOADED_ROOTS).feed_back(ROOT_FEEDBACK, r".data.root-cert\.pem");
    spec.look_at::<Deployment>(namespace, ISTIOD);
}

/// `None` for a Secret that is only claimed.
pub fn root_of(cacerts: &Observed) -> Option<Certificates> {
    Certificates::from_pem(&BASE64_STANDARD.decode(cacerts.value(ROOT_FEEDBACK)?).ok()?)
}

/// `None` while the agent has not said.
pub fn is_in_use(work: &Work, cacerts: &Observed) -> Option<bool> {
    let namespace = &cacerts.id.namespace;
    let loaded = work.observed(&ResourceId::of::<ConfigMap>(namespace, LOADED_ROOTS))?;
    let istiod = work.observed(&ResourceId::of::<Deployment>(namespace, ISTIOD))?;
    let Some(root) = root_of(cacerts) else { return Some(false) };
    match (&loaded.presence, &istiod.presence) {
        (Presence::Present { .. }, _) => {
            let loaded = loaded.value(ROOT_FEEDBACK).and_then(|pem| Certificates::from_pem(pem.as_bytes()));
            // A bundle that is too large to be fed back whole may well have it.
            Some(loaded.is_none_or(|loaded| root.each().any(|root| loaded.each().any(|other| other == root))))
        }
        // Its discovery selectors can keep istiod from publishing in its own namespace.
        (Presence::Missing { .. }, Presence::Present { .. }) => Some(true),
        (Presence::Missing { .. }, Presence::Missing { .. }) => Some(false),
        _ => None,
    }
}

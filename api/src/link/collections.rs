//! All that istiod reads of a peer. A source grants this list, and the relay forwards it.

/// No object can have this name. istiod must be able to list Secrets, and a list of this name is always empty.
pub const NO_SUCH_NAME: &str = "multicluster-mesh:none";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collection {
    pub group: &'static str,
    pub versions: &'static [&'static str],
    pub resource: &'static str,
    pub scope: Scope,
    /// It exists only once its CRD is installed.
    pub optional: bool,
}

/// How much of a collection is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Everything,
    /// Only [`NO_SUCH_NAME`].
    Nothing,
    /// The control-plane namespace, and across the cluster only [`NO_SUCH_NAME`].
    ControlPlane,
}

const fn built_in(group: &'static str, resource: &'static str, scope: Scope) -> Collection {
    Collection { group, versions: &["v1"], resource, scope, optional: false }
}

const fn custom(
    group: &'static str,
    versions: &'static [&'static str],
    resource: &'static str,
) -> Collection {
    Collection { group, versions, resource, scope: Scope::Everything, optional: true }
}

pub const COLLECTIONS: &[Collection] = &[
    built_in("", "namespaces", Scope::Everything),
    built_in("", "nodes", Scope::Everything),
    built_in("", "pods", Scope::Everything),
    built_in("", "services", Scope::Everything),
    built_in("", "secrets", Scope::Nothing),
    built_in("", "configmaps", Scope::ControlPlane),
    built_in("discovery.k8s.io", "endpointslices", Scope::Everything),
    built_in("apiextensions.k8s.io", "customresourcedefinitions", Scope::Everything),
    // Older Istio releases ask for the older versions.
    custom("networking.istio.io", &["v1", "v1beta1", "v1alpha3"], "workloadentries"),
    custom("gateway.networking.k8s.io", &["v1", "v1beta1"], "gateways"),
];

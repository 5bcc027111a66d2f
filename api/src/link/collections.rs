//! All that istiod reads of a peer. The relay forwards this list, and the publisher serves it.

/// No object can have this name. istiod must be able to list Secrets, and a list of this name is always empty.
pub const NO_SUCH_NAME: &str = "multicluster-mesh:none";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Collection {
    pub group: &'static str,
    pub versions: &'static [&'static str],
    pub resource: &'static str,
    pub kind: &'static str,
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

type Text = &'static str;

const fn built_in(group: Text, resource: Text, kind: Text, scope: Scope) -> Collection {
    Collection { group, versions: &["v1"], resource, kind, scope, optional: false }
}

const fn custom(group: Text, versions: &'static [Text], resource: Text, kind: Text) -> Collection {
    Collection { group, versions, resource, kind, scope: Scope::Everything, optional: true }
}

const MCS_GROUP: &str = "multicluster.x-k8s.io";

pub const COLLECTIONS: &[Collection] = &[
    built_in("", "namespaces", "Namespace", Scope::Everything),
    built_in("", "nodes", "Node", Scope::Everything),
    built_in("", "pods", "Pod", Scope::Everything),
    built_in("", "services", "Service", Scope::Everything),
    built_in("", "secrets", "Secret", Scope::Nothing),
    built_in("", "configmaps", "ConfigMap", Scope::ControlPlane),
    built_in("discovery.k8s.io", "endpointslices", "EndpointSlice", Scope::Everything),
    built_in(
        "apiextensions.k8s.io",
        "customresourcedefinitions",
        "CustomResourceDefinition",
        Scope::Everything,
    ),
    // Older Istio releases ask for the older versions.
    custom("networking.istio.io", &["v1", "v1beta1", "v1alpha3"], "workloadentries", "WorkloadEntry"),
    custom("gateway.networking.k8s.io", &["v1", "v1beta1"], "gateways", "Gateway"),
    custom(MCS_GROUP, &["v1alpha1", "v1beta1"], "serviceexports", "ServiceExport"),
    custom(MCS_GROUP, &["v1alpha1", "v1beta1"], "serviceimports", "ServiceImport"),
];

impl Collection {
    /// Whether the Relayed role of format 2 allows it.
    pub fn is_in_format_2(&self) -> bool {
        self.group != MCS_GROUP
    }

    /// The path of one version, across the cluster or in one namespace.
    pub fn path(&self, version: &str, namespace: Option<&str>) -> String {
        let root = if self.group.is_empty() { "/api".into() } else { format!("/apis/{}", self.group) };
        let within = namespace.map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        format!("{root}/{version}{within}/{}", self.resource)
    }
}

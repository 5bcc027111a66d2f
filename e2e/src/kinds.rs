//! The kinds that the sandbox reads and writes as plain JSON.

use kube::core::{ApiResource, GroupVersionKind};

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub api_version: &'static str,
    pub name: &'static str,
}

pub const NAMESPACE: Kind = kind("v1", "Namespace");
pub const SECRET: Kind = kind("v1", "Secret");
pub const CONFIG_MAP: Kind = kind("v1", "ConfigMap");
pub const SERVICE_ACCOUNT: Kind = kind("v1", "ServiceAccount");
pub const POD: Kind = kind("v1", "Pod");
pub const SERVICE: Kind = kind("v1", "Service");
pub const NODE: Kind = kind("v1", "Node");
pub const EVENT: Kind = kind("events.k8s.io/v1", "Event");
pub const DEPLOYMENT: Kind = kind("apps/v1", "Deployment");
pub const LEASE: Kind = kind("coordination.k8s.io/v1", "Lease");
pub const ENDPOINT_SLICE: Kind = kind("discovery.k8s.io/v1", "EndpointSlice");
pub const NETWORK_POLICY: Kind = kind("networking.k8s.io/v1", "NetworkPolicy");
pub const ENDPOINTS: Kind = kind("v1", "Endpoints");
pub const CRD: Kind = kind("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub const CLUSTER_ROLE: Kind = kind("rbac.authorization.k8s.io/v1", "ClusterRole");
pub const CLUSTER_ROLE_BINDING: Kind = kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
pub const CRON_JOB: Kind = kind("batch/v1", "CronJob");
pub const ROLE: Kind = kind("rbac.authorization.k8s.io/v1", "Role");
pub const ROLE_BINDING: Kind = kind("rbac.authorization.k8s.io/v1", "RoleBinding");
pub const MESH: Kind = kind("mesh.open-cluster-management.io/v1alpha1", "MultiClusterMesh");
pub const MEMBER: Kind = kind("mesh.open-cluster-management.io/v1alpha1", "MeshMember");
pub const CLUSTER: Kind = kind("cluster.open-cluster-management.io/v1", "ManagedCluster");
pub const SET: Kind = kind("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSet");
pub const BINDING: Kind = kind("cluster.open-cluster-management.io/v1beta2", "ManagedClusterSetBinding");
pub const ADDON: Kind = kind("addon.open-cluster-management.io/v1alpha1", "ManagedClusterAddOn");
pub const ADDON_CONFIG: Kind = kind("addon.open-cluster-management.io/v1alpha1", "AddOnDeploymentConfig");
pub const HUB_ADDON: Kind = kind("addon.open-cluster-management.io/v1alpha1", "ClusterManagementAddOn");
pub const MSA: Kind = kind("authentication.open-cluster-management.io/v1beta1", "ManagedServiceAccount");
pub const WORK: Kind = kind("work.open-cluster-management.io/v1", "ManifestWork");
pub const APPLIED_WORK: Kind = kind("work.open-cluster-management.io/v1", "AppliedManifestWork");
pub const CERTIFICATE: Kind = kind("cert-manager.io/v1", "Certificate");
pub const ISSUER: Kind = kind("cert-manager.io/v1", "Issuer");
pub const CLUSTER_ISSUER: Kind = kind("cert-manager.io/v1", "ClusterIssuer");
pub const SUBSCRIPTION: Kind = kind("operators.coreos.com/v1alpha1", "Subscription");
pub const OPERATOR_GROUP: Kind = kind("operators.coreos.com/v1", "OperatorGroup");
pub const CSV: Kind = kind("operators.coreos.com/v1alpha1", "ClusterServiceVersion");
pub const ISTIO: Kind = kind("sailoperator.io/v1", "Istio");
pub const ISTIO_REVISION: Kind = kind("sailoperator.io/v1", "IstioRevision");
pub const ISTIO_CNI: Kind = kind("sailoperator.io/v1", "IstioCNI");
pub const GATEWAY: Kind = kind("networking.istio.io/v1", "Gateway");

const fn kind(api_version: &'static str, name: &'static str) -> Kind {
    Kind { api_version, name }
}

impl Kind {
    pub fn resource(self) -> ApiResource {
        resource(self.api_version, self.name)
    }

    pub fn crd_name(self) -> String {
        let resource = self.resource();
        format!("{}.{}", resource.plural, resource.group)
    }
}

pub fn resource(api_version: &str, kind: &str) -> ApiResource {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
}

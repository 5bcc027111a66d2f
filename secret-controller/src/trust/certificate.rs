//! The cert-manager Certificate that we ask for, once per mesh and member.

use kube::CustomResource;
use mesh_common::{
    api::IssuerRef,
    apply::{Body, Desired, Managed},
    controllers::Controller,
    fleet::Mesh,
    labels::{self, Labels},
    names::{ClusterName, MeshKey, ObjectKey},
    watch::View,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The `content` label that cert-manager copies to the Secret.
pub const ISSUED_CA: &str = "issued-ca";

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "cert-manager.io", version = "v1", kind = "Certificate", namespaced)]
#[serde(default, rename_all = "camelCase")]
pub struct CertificateSpec {
    secret_name: String,
    secret_template: SecretTemplate,
    issuer_ref: IssuerRef,
    #[serde(rename = "isCA")]
    is_ca: bool,
    common_name: String,
    subject: Subject,
    uris: Vec<String>,
    duration: String,
    renew_before: String,
    private_key: PrivateKey,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct SecretTemplate {
    labels: Labels,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Subject {
    organizations: Vec<String>,
    organizational_units: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct PrivateKey {
    rotation_policy: String,
}

/// Nothing of a Certificate is read: what counts is the Secret that comes of it.
#[derive(PartialEq)]
pub struct Requested;

impl View for Requested {
    type Object = Certificate;

    fn of(_: Certificate) -> Self {
        Self
    }
}

#[derive(Serialize, Deserialize)]
pub struct CertificateBody {
    spec: CertificateSpec,
}

impl Body for CertificateBody {}

impl Managed for Requested {
    type Body = CertificateBody;
}

/// Of the Certificate, and of its Secret.
pub fn key(mesh: &MeshKey, cluster: &ClusterName) -> ObjectKey {
    ObjectKey::namespaced(&mesh.namespace, mesh.name_for_cluster(cluster, "ca"))
}

pub fn desired(mesh: &Mesh, cluster: &ClusterName, issuer: &IssuerRef) -> Desired<Requested> {
    let (key, name) = (key(&mesh.key, cluster), &mesh.key.name);
    let mut labels = labels::ownership(Controller::Secret, &mesh.key, Some(cluster));
    labels.insert(labels::CONTENT.into(), ISSUED_CA.into());
    let spec = CertificateSpec {
        secret_name: key.name.clone(),
        secret_template: SecretTemplate { labels },
        issuer_ref: issuer.clone(),
        is_ca: true,
        common_name: "Istio CA".into(),
        subject: Subject {
            organizations: vec![name.clone()],
            organizational_units: vec![cluster.to_string()],
        },
        uris: vec![format!("spiffe://{name}/cluster/{cluster}/ca/istio-ca")],
        // As a Go client would write them back.
        duration: "1440h0m0s".into(),
        renew_before: "360h0m0s".into(),
        private_key: PrivateKey { rotation_policy: "Always".into() },
    };
    Desired::new(key, Some(cluster), CertificateBody { spec }).owned_by(mesh.owner_reference())
}

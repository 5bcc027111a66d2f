//! The cert-manager Certificate that we ask for, once per mesh and member.

use crate::base::{Body, Desired, Managed, Mesh, Meta, View};
use jiff::{SignedDuration, Timestamp};
use mesh_api::cert_manager::{Certificate, CertificateSpec, PrivateKey, SecretTemplate, Subject};
use mesh_api::ocm::ForeignCondition;
use mesh_api::spec::IssuerRef;
use mesh_api::{ClusterName, Controller, MeshKey, ObjectKey, labels};
use serde::{Deserialize, Serialize};

/// The `content` label that cert-manager copies to the Secret.
pub const ISSUED_CA: &str = "issued-ca";

/// cert-manager keeps the old Secret while it cannot issue a new one, so only the Certificate tells.
#[derive(PartialEq)]
pub enum Requested {
    Settled,
    /// The Certificate's Secret is missing or not what the spec asks for.
    Unmet {
        since: Timestamp,
    },
    Renewing {
        since: Timestamp,
    },
    Failed,
}

impl View for Requested {
    type Object = Certificate;

    fn of(certificate: Certificate) -> Self {
        let conditions = certificate.status.unwrap_or_default().conditions;
        let since = |condition: &ForeignCondition| condition.last_transition_time.parse().unwrap_or_default();
        match ["Ready", "Issuing"].map(|type_| ForeignCondition::find(&conditions, type_)) {
            [_, Some(issuing)] if !issuing.is_true() => Self::Failed,
            [Some(ready), _] if !ready.is_true() => Self::Unmet { since: since(ready) },
            [_, Some(issuing)] => Self::Renewing { since: since(issuing) },
            _ => Self::Settled,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct CertificateBody {
    spec: CertificateSpec,
}

impl Body for CertificateBody {}

impl Managed for Requested {
    type Body = CertificateBody;

    fn is_named_for(meta: &Meta, mesh: &MeshKey) -> bool {
        meta.label(labels::CLUSTER_NAME).is_some_and(|cluster| meta.key == key(mesh, &cluster.into()))
    }
}

/// The Certificate and its Secret share this key.
pub fn key(mesh: &MeshKey, cluster: &ClusterName) -> ObjectKey {
    ObjectKey::namespaced(&mesh.namespace, mesh.name_for_cluster(cluster, "ca"))
}

pub fn desired(mesh: &Mesh, cluster: &ClusterName, issuer: &IssuerRef) -> Desired<Requested> {
    let key = key(&mesh.key, cluster);
    let name = &mesh.key.name;
    let mut labels = labels::ownership(Controller::Secret, &mesh.key, Some(cluster));
    labels.insert(labels::CONTENT.into(), ISSUED_CA.into());
    let trust = &mesh.spec.security.trust;
    let trust_domain = mesh.spec.control_plane.trust_domain();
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
        // An issuer may permit no names outside the trust domain.
        uris: vec![format!("spiffe://{trust_domain}/cluster/{cluster}/ca/istio-ca")],
        duration: as_go_writes(trust.ca_validity.get()),
        renew_before: as_go_writes(trust.ca_validity.get() / 4),
        private_key: PrivateKey {
            rotation_policy: "Always".into(),
            algorithm: trust.private_key.as_ref().map(|key| key.algorithm),
            size: trust.private_key.as_ref().and_then(|key| key.size),
        },
    };
    // The Certificate has no owner, or the garbage collector would take it once the mesh is deleted or restored.
    Desired::new(key, Some(cluster), CertificateBody { spec })
}

/// A Go client that writes the Certificate back must not change it. No duration here is under a minute.
fn as_go_writes(duration: SignedDuration) -> String {
    let (minutes, seconds) = (duration.as_mins() % 60, duration.as_secs() % 60);
    match duration.as_hours() {
        0 => format!("{minutes}m{seconds}s"),
        hours => format!("{hours}h{minutes}m{seconds}s"),
    }
}

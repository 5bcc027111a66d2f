//! Whether the issuer that a mesh names is there.

use crate::hub::{Hub, Seen};
use anyhow::Result;
use mesh_api::names::is_dns_subdomain;
use mesh_model::base::Mesh;

/// Returns `None` if the mesh has no issuer, or one that the user may not read or that is not cert-manager's own.
pub async fn exists(hub: &Hub, mesh: &Mesh) -> Result<Option<bool>> {
    let Some(issuer) = mesh.spec.issuer().filter(|issuer| issuer.group == "cert-manager.io") else {
        return Ok(None);
    };
    let collection = match issuer.kind.as_str() {
        _ if !is_dns_subdomain(&issuer.name) => return Ok(Some(false)),
        "Issuer" => format!("namespaces/{}/issuers", mesh.key.namespace),
        "ClusterIssuer" => "clusterissuers".into(),
        _ => return Ok(Some(false)),
    };
    Ok(match hub.get(&format!("/apis/cert-manager.io/v1/{collection}/{}", issuer.name)).await? {
        Seen::Found(_) => Some(true),
        Seen::Missing => Some(false),
        Seen::Forbidden => None,
    })
}

/// As in `Issuer/root`.
pub fn name(mesh: &Mesh) -> String {
    mesh.spec.issuer().map(|issuer| format!("{}/{}", issuer.kind, issuer.name)).unwrap_or_default()
}

//! The MultiClusterMesh CRD. The file in `deploy/chart/crds` is generated from it.

use crate::{labels, spec::MultiClusterMesh};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

/// Orders the schemas of our releases, so that an older binary never undoes a newer CRD.
pub const SCHEMA_REVISION: u32 = 3;
pub const SCHEMA_REVISION_ANNOTATION: &str = "mesh.open-cluster-management.io/schema-revision";

pub fn crd() -> CustomResourceDefinition {
    let mut crd = MultiClusterMesh::crd();
    crd.metadata.annotations =
        Some(labels::from_pairs([(SCHEMA_REVISION_ANNOTATION, &SCHEMA_REVISION.to_string())]));
    // As the API server stores it, so that the two can be compared.
    crd.spec.names.list_kind = Some(format!("{}List", crd.spec.names.kind));
    crd.spec.names.categories = None;
    crd
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::digest::Digest;

    #[test]
    fn the_crd_in_the_chart_is_current() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart/crds/multiclustermeshes.yaml");
        let yaml = serde_saphyr::to_string(&crd()).unwrap();
        let generated = format!("# Generated from api/src by `make generate`.\n{yaml}");
        if std::env::var_os("MESH_GENERATE").is_some() {
            std::fs::write(path, &generated).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == generated, "stale: run `make generate`");
    }

    #[test]
    fn a_changed_schema_has_a_new_revision() {
        assert_eq!(
            (SCHEMA_REVISION, Digest::of(&crd().spec).short().as_str()),
            (3, "42eb3084f0dbd7d8"),
            "raise SCHEMA_REVISION, then put both values here"
        );
    }
}

//! Our CRDs. The files in `deploy/chart/crds` are generated from them.

use crate::{labels, member::MeshMember, spec::MultiClusterMesh};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, JSON};
use kube::CustomResourceExt;
use serde_json::json;

/// Orders the schemas of our releases, so that an older binary never undoes a newer CRD.
pub const SCHEMA_REVISION: u32 = 4;
pub const SCHEMA_REVISION_ANNOTATION: &str = "mesh.open-cluster-management.io/schema-revision";

pub fn all() -> [CustomResourceDefinition; 2] {
    [mesh(), member()]
}

pub fn mesh() -> CustomResourceDefinition {
    let mut crd = MultiClusterMesh::crd();
    // kstatus takes an object without an observed generation for current, as a new mesh is while we are down.
    for schema in crd.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()) {
        let fields = schema.open_api_v3_schema.as_mut().and_then(|root| root.properties.as_mut());
        if let Some(status) = fields.and_then(|fields| fields.get_mut("status")) {
            status.default = Some(JSON(json!({})));
        }
    }
    finish(crd)
}

fn member() -> CustomResourceDefinition {
    let mut crd = MeshMember::crd();
    // Without a subresource for its status, one write makes the whole object.
    crd.spec.versions.iter_mut().for_each(|version| version.subresources = None);
    crd.spec.names.short_names = None;
    finish(crd)
}

fn finish(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    crd.metadata.annotations =
        Some(labels::from_pairs([(SCHEMA_REVISION_ANNOTATION, &SCHEMA_REVISION.to_string())]));
    // As the API server stores it, so that the two can be compared.
    crd.spec.names.list_kind = Some(format!("{}List", crd.spec.names.kind));
    crd.spec.names.categories = None;
    crd
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;
    use crate::digest::Digest;
    use serde_json::Value;

    /// `make generate` writes the chart's file first.
    pub fn assert_generated(file: &str, content: &impl serde::Serialize) {
        let path = format!("{}/../deploy/chart/{file}", env!("CARGO_MANIFEST_DIR"));
        let yaml = serde_saphyr::to_string(content).unwrap();
        let generated = format!("# Generated from api/src by `make generate`.\n{yaml}");
        if std::env::var_os("MESH_GENERATE").is_some() {
            std::fs::write(&path, &generated).unwrap();
        }
        assert!(std::fs::read_to_string(path).unwrap() == generated, "{file} is stale: run `make generate`");
    }

    #[test]
    fn the_crd_in_the_chart_is_current() {
        for crd in all() {
            assert_generated(&format!("crds/{}.yaml", crd.spec.names.plural), &crd);
        }
    }

    fn unexplained(schema: &Value, path: &str) -> Vec<String> {
        let mut paths = schema.get("items").map(|items| unexplained(items, path)).unwrap_or_default();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            paths.extend(unexplained(field, &path));
            if !field["description"].as_str().is_some_and(|text| text.ends_with('.')) {
                paths.push(path);
            }
        }
        paths
    }

    #[test]
    fn kubectl_explain_has_a_sentence_for_every_field() {
        for crd in all() {
            let schema = json!(crd.spec.versions[0].schema)["openAPIV3Schema"].take();
            assert_eq!(unexplained(&schema, &crd.spec.names.kind), [""; 0]);
        }
    }

    #[test]
    fn a_changed_schema_has_a_new_revision() {
        assert_eq!(
            (SCHEMA_REVISION, Digest::of(&all().map(|crd| crd.spec)).short().as_str()),
            (4, "a7a61cb751ef2f84"),
            "raise SCHEMA_REVISION, then put both values here"
        );
    }
}

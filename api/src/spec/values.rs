//! `spec.controlPlane.istio.values`: anything that Sail takes, except what the mesh decides.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::borrow::Cow;

/// In bytes of JSON. A copy goes into a work for each cluster.
pub const MAX_VALUES: usize = 32 * 1024;

const NETWORK: &str = "label the ManagedClusters topology.istio.io/network";
const CLUSTER_ID: &str = "annotate the ManagedCluster mesh.open-cluster-management.io/cluster-id";
const MESH_ID: &str = "it is the mesh's name";

/// What the mesh sets itself, and what to do instead.
const REFUSED: &[(&str, &str)] = &[
    ("global.meshID", MESH_ID),
    ("global.network", NETWORK),
    ("global.multiCluster.clusterName", CLUSTER_ID),
    ("global.istioNamespace", "use controlPlane.namespace"),
    ("meshConfig.trustDomain", "use controlPlane.trustDomain"),
    ("meshConfig.defaultConfig.meshId", MESH_ID),
    ("meshConfig.defaultConfig.proxyMetadata.ISTIO_META_NETWORK", NETWORK),
    ("meshConfig.defaultConfig.proxyMetadata.ISTIO_META_CLUSTER_ID", CLUSTER_ID),
    ("pilot.env.CLUSTER_ID", CLUSTER_ID),
    ("pilot.env.ISTIO_MULTIROOT_MESH", "it is always true, so that the root can change"),
    ("revision", "the mesh updates the default revision in place"),
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Values(pub Map<String, Value>);

impl Values {
    pub fn is_too_large(&self) -> bool {
        serde_json::to_vec(self).is_ok_and(|json| json.len() > MAX_VALUES)
    }
}

impl JsonSchema for Values {
    fn schema_name() -> Cow<'static, str> {
        "Values".into()
    }

    /// A rule sees only the fields that the schema declares, so each refused one is declared.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let mut schema = json!({
            "description": "The values of Sail's Istio resource, of at most 32 KiB. The mesh sets the mesh ID, \
                cluster name, network and trust domain itself, and refuses them here.",
        });
        for (path, instead) in REFUSED {
            let mut field = &mut schema;
            for name in path.split('.') {
                field["type"] = "object".into();
                field["x-kubernetes-preserve-unknown-fields"] = true.into();
                field = &mut field["properties"][name];
                field["description"] = "As in Sail's Istio resource.".into();
            }
            let message = format!("the mesh sets {path} itself; remove it: {instead}");
            *field = json!({
                "type": "string",
                "description": format!("Refused: {instead}."),
                "x-kubernetes-validations": [{"rule": "false", "message": message}],
            });
        }
        schema.try_into().unwrap_or_default()
    }
}

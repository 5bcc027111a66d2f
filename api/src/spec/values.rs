//! `spec.controlPlane.istio.values`: anything that Sail takes, except what the mesh decides.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use std::{borrow::Cow, collections::BTreeMap};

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

/// These profiles install ambient mode, or no istiod.
const REFUSED_PROFILES: [&str; 3] = ["ambient", "openshift-ambient", "remote"];

/// The keys that Helm's charts or an IstioOperator have at the top, by the key that Sail wants them under.
const NESTED_KEYS: [(&str, &str); 3] = [
    (
        "pilot",
        "affinity autoscaleBehavior autoscaleEnabled autoscaleMax autoscaleMin cpu deploymentLabels env envVarFrom \
         extraContainerArgs image jwksResolverExtraRootCA keepaliveMaxServerConnectionAge memory nodeSelector \
         podAnnotations podLabels replicaCount resources rollingMaxSurge rollingMaxUnavailable seccompProfile \
         serviceAccountAnnotations serviceAnnotations taint tolerations topologySpreadConstraints traceSampling \
         volumeMounts volumes",
    ),
    (
        "meshConfig",
        "accessLogEncoding accessLogFile accessLogFormat defaultConfig defaultProviders discoverySelectors \
         enableAutoMtls enablePrometheusMerge enableTracing extensionProviders localityLbSetting \
         outboundTrafficPolicy serviceSettings trustDomainAliases",
    ),
    ("global", "hub imagePullPolicy imagePullSecrets logAsJson meshNetworks platform proxy tag variant"),
];

/// Other keys that people bring along, and what to do instead.
const FOREIGN_KEYS: [(&str, &str); 6] = [
    ("components", "it is an IstioOperator's; put what components.pilot.k8s has under values.pilot"),
    ("gateways", "set our gateway in spec.controlPlane.istio.gateway, and install any other yourself"),
    ("spec", "move what its values and meshConfig have up to here"),
    ("trustDomain", "use controlPlane.trustDomain"),
    ("values", "move its keys up one level"),
    ("ztunnel", "the mesh installs sidecar mode only"),
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Values(pub Map<String, Value>);

impl Values {
    /// The chart's admission policy refuses the same, on a hub that has it.
    pub fn check(&self) -> Result<(), String> {
        if serde_json::to_vec(self).is_ok_and(|json| json.len() > MAX_VALUES) {
            return Err(format!(
                "spec.controlPlane.istio.values has over {MAX_VALUES} bytes of JSON; shorten it"
            ));
        }
        match self.text(&["profile"]).filter(|profile| REFUSED_PROFILES.contains(profile)) {
            Some(profile) => Err(format!(
                "spec.controlPlane.istio.values.profile is {profile}, but the mesh installs an istiod in sidecar mode \
                 only; remove that, or install Istio yourself"
            )),
            None => Ok(()),
        }
    }

    pub fn get(&self, path: &[&str]) -> Option<&Value> {
        let (first, rest) = path.split_first()?;
        rest.iter()
            .try_fold(self.0.get(*first)?, |value, key| value.get(key))
            .filter(|value| !value.is_null())
    }

    /// `None` for an empty text too, as in Istio's charts.
    pub fn text(&self, path: &[&str]) -> Option<&str> {
        self.get(path)?.as_str().filter(|text| !text.is_empty())
    }

    /// The keys that no Sail takes at the top of `values`, each with what to do instead.
    pub fn misplaced_keys() -> BTreeMap<&'static str, String> {
        let nested = NESTED_KEYS.iter().flat_map(|(parent, keys)| {
            keys.split_whitespace().map(move |key| (key, format!("move it to values.{parent}.{key}")))
        });
        nested.chain(FOREIGN_KEYS.map(|(key, advice)| (key, advice.to_owned()))).collect()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_in_the_chart_is_current() {
        let table = json!({"keys": Values::misplaced_keys(), "profiles": REFUSED_PROFILES});
        crate::crd::tests::assert_generated("files/refused-values.yaml", &table);
    }
}

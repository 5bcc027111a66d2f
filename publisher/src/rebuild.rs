//! From an object of the cluster, what peers get of it, if anything.

use crate::{collection::Object, fields};
use mesh_api::{
    istio::{EAST_WEST_PORTS, GATEWAY_ADDRESS},
    labels::ISTIO_NETWORK,
    link::COLLECTIONS,
    publisher::PublisherConfig,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const GATEWAY_PORT_LABEL: &str = "networking.istio.io/gatewayPort";

/// What one cluster shares.
pub struct Scope {
    pub config: PublisherConfig,
    pub control_plane: String,
}

pub struct Rebuilt {
    /// Its namespace, a slash and its name.
    pub key: String,
    pub version: u64,
    /// `None` for an object that peers do not see.
    pub object: Option<Object>,
}

/// All that istiod reads of a peer's mesh configuration.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MeshConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    trust_domain: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    service_scope_configs: Option<Value>,
}

/// Returns `None` for JSON that is not an object of an API server.
pub fn rebuild(resource: &str, json: &str, scope: &Scope) -> Option<Rebuilt> {
    let mut object = fields::of(resource).select(json)?;
    let metadata = object["metadata"].as_object_mut()?;
    let version = metadata.remove("resourceVersion")?.as_str()?.parse().ok()?;
    let (namespace, name) = (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
    let key = format!("{namespace}/{name}");
    if !scope.shows(resource, &object) {
        return Some(Rebuilt { key, version, object: None });
    }
    match resource {
        "pods" => trim_pod(&mut object),
        "configmaps" => trim_mesh_config(&mut object),
        _ => {}
    }
    Some(Rebuilt { object: Object::new(&key, version, object), key, version })
}

impl Scope {
    fn shows(&self, resource: &str, object: &Value) -> bool {
        let (namespace, name) = (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
        match resource {
            "nodes" => true,
            // Its label names the cluster's network.
            "namespaces" => name == self.control_plane || self.shares(name),
            "configmaps" => {
                (name == "istio" || name.starts_with("istio-")) && object["data"]["mesh"].is_string()
            }
            // istiod would ask for any other kind that it knows, and the names tell what is installed.
            "customresourcedefinitions" => {
                COLLECTIONS.iter().any(|kind| name.split_once('.') == Some((kind.resource, kind.group)))
            }
            "services" => {
                self.shares(namespace)
                    || (is_exposed(object) && leads_to_a_network(object, &object["spec"]["ports"]))
            }
            "gateways" => {
                let is_waypoint = text(&object["spec"]["gatewayClassName"]).contains("waypoint");
                self.shares(namespace)
                    || (!is_waypoint && leads_to_a_network(object, &object["spec"]["listeners"]))
            }
            // Readers look for the gateway's ready pods. A slice has its Service's labels, but no ports while it is empty.
            "endpointslices" if namespace == self.control_plane => {
                self.shares(namespace) || object["metadata"]["labels"][ISTIO_NETWORK].is_string()
            }
            _ => self.shares(namespace),
        }
    }

    fn shares(&self, namespace: &str) -> bool {
        self.config.namespaces.as_ref().is_none_or(|shared| shared.contains(namespace))
    }
}

/// A waypoint's Service has the label and a port of a gateway too, but no address outside its cluster.
fn is_exposed(service: &Value) -> bool {
    matches!(text(&service["spec"]["type"]), "LoadBalancer" | "NodePort")
        || service["spec"]["externalIPs"].is_array()
        || service["metadata"]["annotations"][GATEWAY_ADDRESS].is_string()
}

/// Whether istiod takes the Service or Gateway for an east-west gateway.
fn leads_to_a_network(object: &Value, ports: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    let mut ports = ports.as_array().into_iter().flatten();
    let has_port = ports.any(|port| EAST_WEST_PORTS.iter().any(|number| port["port"] == *number));
    labels[ISTIO_NETWORK].is_string() && (has_port || labels[GATEWAY_PORT_LABEL].is_string())
}

/// A starting pod changes its other conditions several times, and each change would be an event.
fn trim_pod(pod: &mut Value) {
    let mut retain = |list: &str, keep: fn(&Value) -> bool| {
        if let Some(items) = pod.pointer_mut(list).and_then(Value::as_array_mut) {
            items.retain(keep);
        }
    };
    retain("/spec/containers", |container| container["ports"].is_array());
    retain("/spec/initContainers", |container| {
        container["ports"].is_array() && container["restartPolicy"] == "Always"
    });
    retain("/status/conditions", |condition| condition["type"] == "Ready" && condition["status"] == "True");
    for (parent, list) in [("spec", "containers"), ("spec", "initContainers"), ("status", "conditions")] {
        if let Some(fields) = pod.get_mut(parent).and_then(Value::as_object_mut) {
            fields.retain(|name, value| name != list || *value != json!([]));
        }
    }
}

/// The rest can name proxies, tracing servers and their credentials. JSON is YAML too.
fn trim_mesh_config(config_map: &mut Value) {
    let config: MeshConfig = serde_saphyr::from_str(text(&config_map["data"]["mesh"])).unwrap_or_default();
    config_map["data"] = json!({"mesh": json!(config).to_string()});
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

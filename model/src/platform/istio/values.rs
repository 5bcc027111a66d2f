//! The values of a cluster's `Istio` and `IstioCNI`: our defaults, the user's over those, and the mesh's over both.

use super::IstioSettings;
use crate::base::Mesh;
use crate::members::Member;
use mesh_api::spec::{Cni, Istio, Values};
use serde_json::{Map, Value, json};

/// The keys of `global` that the CNI's chart reads too.
const CNI_GLOBALS: [&str; 10] = [
    "defaultResources",
    "hub",
    "imagePullPolicy",
    "imagePullSecrets",
    "logAsJson",
    "logging",
    "nativeNftables",
    "platform",
    "tag",
    "variant",
];

pub fn users_for_istio(istio: &Istio) -> Values {
    let mut values = istio.values.clone().unwrap_or_default();
    // With no CNI to take it, this key stays where the cluster will report it as dropped.
    if istio.cni != Cni::Disabled {
        values.0.remove("cni");
    }
    values
}

/// The user's values that are meant for the `IstioCNI`, which gets no others.
pub fn for_cni(istio: &Istio) -> Option<Values> {
    let users = istio.values.as_ref()?;
    let global: Map<_, _> = (CNI_GLOBALS.into_iter())
        .filter_map(|key| Some((key.to_owned(), users.get(&["global", key])?.clone())))
        .collect();
    let mut values = Map::new();
    if !global.is_empty() {
        values.insert("global".into(), global.into());
    }
    values.extend(users.get(&["cni"]).map(|cni| ("cni".into(), cni.clone())));
    (!values.is_empty()).then_some(Values(values))
}

pub fn for_istio(mesh: &Mesh, member: &Member, settings: &IstioSettings, wants_cni: bool) -> Values {
    let users = users_for_istio(&settings.istio);
    let mut ours = json!({
        "global": {
            "meshID": mesh.key.name,
            "multiCluster": {"clusterName": member.cluster_id()},
            "network": member.network(),
        },
        "meshConfig": {"trustDomain": settings.trust_domain},
        // Without this variable, istiod loads another root only when it restarts.
        "pilot": {"env": {"ISTIO_MULTIROOT_MESH": "true"}},
    });
    if wants_cni {
        ours["pilot"]["cni"]["enabled"] = true.into();
    }
    if let Some(selectors) = discovery_selectors(&users, &mesh.spec.control_plane.namespace) {
        ours["meshConfig"]["discoverySelectors"] = selectors.into();
    }
    let mut values = Values::default();
    for layer in [defaults(&users), users.0.into(), ours] {
        merge(&mut values, layer);
    }
    values
}

fn defaults(users: &Values) -> Value {
    let mut pilot = json!({
        // An istiod that gets ready before its link agents do cuts running workloads off from every peer.
        "env": {"PILOT_REMOTE_CLUSTER_TIMEOUT": "3m"},
        // With a dead peer an istiod takes those minutes to start, and a second one injects meanwhile.
        "replicaCount": 2,
    });
    let max_replicas = users.get(&["pilot", "autoscaleMax"]).and_then(Value::as_u64);
    if max_replicas.is_none_or(|max| max >= 2) {
        pilot["autoscaleMin"] = 2.into();
    }
    // The Pod Security level `restricted` asks for this profile.
    pilot["seccompProfile"] = json!({"type": "RuntimeDefault"});
    json!({"pilot": pilot})
}

/// Adds istiod's own namespace to the user's selectors, or istiod would see no gateway and publish no root there.
fn discovery_selectors(users: &Values, namespace: &str) -> Option<Vec<Value>> {
    let theirs = users.get(&["meshConfig", "discoverySelectors"])?.as_array()?;
    let own_namespace = json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
    (!theirs.is_empty()).then(|| theirs.iter().cloned().chain([own_namespace]).collect())
}

pub fn merge(under: &mut Values, over: Value) {
    if let Value::Object(over) = over {
        merge_maps(&mut under.0, over);
    }
}

fn merge_maps(under: &mut Map<String, Value>, over: Map<String, Value>) {
    for (name, value) in over {
        match (under.get_mut(&name), value) {
            (Some(Value::Object(under)), Value::Object(over)) => merge_maps(under, over),
            // YAML makes a null of a key whose children are all commented out. That must not take our defaults.
            (Some(Value::Object(_)), Value::Null) => {}
            (_, value) => drop(under.insert(name, value)),
        }
    }
}

//! The fields that peers get. They are what istiod uses of a peer, and whatever is not named here cannot leak.

use serde_json::{Map, Value, value::RawValue};
use std::{borrow::Cow, collections::BTreeMap};

/// The allowed fields of an object, or of each item of a list of objects.
pub struct Fields {
    /// The names of those that pass whole, with spaces between them.
    whole: &'static str,
    nested: &'static [(&'static str, Fields)],
}

const fn only(whole: &'static str) -> Fields {
    Fields { whole, nested: &[] }
}

macro_rules! fields {
    ($whole:expr $(, $name:literal: $nested:expr)* $(,)?) => {
        Fields { whole: $whole, nested: &[$(($name, $nested)),*] }
    };
}

const NAMES: &str = "name namespace uid resourceVersion creationTimestamp labels";
const CONTAINER: Fields = fields!("restartPolicy", "ports": only("name containerPort protocol"));
const SERVICE_PORTS: Fields = only("name protocol appProtocol port targetPort nodePort");

const NAMESPACE: Fields = fields!("",
    "metadata": fields!(NAMES, "annotations": only("networking.istio.io/traffic-distribution")),
);

const NODE: Fields =
    fields!("", "metadata": only(NAMES), "status": fields!("", "addresses": only("type address")));

const POD: Fields = fields!("",
    "metadata": fields!(
        "name namespace uid resourceVersion creationTimestamp labels generateName deletionTimestamp",
        "annotations": only("ambient.istio.io/redirection"),
        "ownerReferences": only("apiVersion kind name controller"),
    ),
    "spec": fields!(
        "serviceAccountName nodeName hostNetwork hostname subdomain",
        "containers": CONTAINER,
        "initContainers": CONTAINER,
    ),
    "status": fields!("phase podIP", "podIPs": only("ip"), "conditions": only("type status")),
);

const SERVICE: Fields = fields!("",
    "metadata": fields!(NAMES, "annotations": only(
        "alpha.istio.io/canonical-serviceaccounts alpha.istio.io/kubernetes-serviceaccounts \
         networking.istio.io/exportTo networking.istio.io/traffic-distribution traffic.istio.io/nodeSelector \
         service.kubernetes.io/topology-mode service.kubernetes.io/topology-aware-hints \
         mesh.open-cluster-management.io/gateway-address mesh.open-cluster-management.io/gateway-port"
    )),
    "spec": fields!(
        "type selector clusterIP clusterIPs externalIPs externalName ipFamilies ipFamilyPolicy internalTrafficPolicy \
         publishNotReadyAddresses trafficDistribution",
        "ports": SERVICE_PORTS,
    ),
    "status": fields!("", "loadBalancer": fields!("", "ingress": only("ip hostname"))),
);

const ENDPOINT_SLICE: Fields = fields!("addressType",
    "metadata": only(NAMES),
    "ports": only("name protocol appProtocol port"),
    "endpoints": fields!(
        "addresses hostname nodeName zone",
        "conditions": only("ready serving terminating"),
        "targetRef": only("kind namespace name"),
    ),
);

/// [`rebuild`](crate::rebuild) cuts `mesh` down further.
const CONFIG_MAP: Fields = fields!("",
    "metadata": only("name namespace uid resourceVersion creationTimestamp"),
    "data": only("mesh"),
);

const CRD: Fields = fields!("",
    "metadata": fields!("name uid resourceVersion", "annotations": only("gateway.networking.k8s.io/bundle-version")),
);

const WORKLOAD_ENTRY: Fields = fields!("",
    "metadata": fields!(NAMES, "annotations": only(
        "ambient.istio.io/redirection istio.io/autoRegistrationGroup proxy.istio.io/health-checks-enabled"
    )),
    "spec": only("address ports labels network locality weight serviceAccount"),
    "status": fields!("", "conditions": only("type status")),
);

const GATEWAY: Fields = fields!("",
    "metadata": fields!(NAMES, "annotations": only(
        "ambient.istio.io/waypoint-inbound-binding gateway.istio.io/service-account"
    )),
    "spec": fields!("gatewayClassName",
        "addresses": only("type value"),
        "listeners": fields!("name port protocol allowedRoutes",
            "tls": fields!("mode", "options": only("gateway.istio.io/listener-protocol gateway.istio.io/tls-terminate-mode")),
        ),
    ),
    "status": fields!("", "addresses": only("type value")),
);

const SERVICE_IMPORT: Fields =
    fields!("", "metadata": only(NAMES), "spec": fields!("type ips", "ports": SERVICE_PORTS));
const NAME_ALONE: Fields = fields!("", "metadata": only(NAMES));

pub fn of(resource: &str) -> &'static Fields {
    match resource {
        "namespaces" => &NAMESPACE,
        "nodes" => &NODE,
        "pods" => &POD,
        "services" => &SERVICE,
        "endpointslices" => &ENDPOINT_SLICE,
        "configmaps" => &CONFIG_MAP,
        "customresourcedefinitions" => &CRD,
        "workloadentries" => &WORKLOAD_ENTRY,
        "gateways" => &GATEWAY,
        "serviceimports" => &SERVICE_IMPORT,
        _ => &NAME_ALONE,
    }
}

#[derive(serde::Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl Fields {
    /// Parses only what passes. An object in which nothing passes is left out, and so is a value of another shape.
    pub fn select(&self, json: &str) -> Option<Value> {
        if json.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            let objects = items.iter().map(|item| item.get()).filter(|item| item.starts_with('{'));
            return Some(objects.filter_map(|item| self.select(item)).collect());
        }
        let all: BTreeMap<Name, &RawValue> = serde_json::from_str(json).ok()?;
        let mut selected = Map::new();
        for name in self.whole.split(' ') {
            let value = all.get(&Name(name.into())).and_then(|value| value.get().parse().ok());
            selected.extend(value.map(|value| (name.to_owned(), value)));
        }
        for (name, fields) in self.nested {
            let value = all.get(&Name((*name).into())).and_then(|value| fields.select(value.get()));
            selected.extend(value.map(|value| ((*name).to_owned(), value)));
        }
        (!selected.is_empty()).then(|| selected.into())
    }
}

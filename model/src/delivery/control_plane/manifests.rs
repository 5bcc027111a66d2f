//! What the work of Istio holds.

use super::{
    Settings, health,
    held::{self, DIGEST_ANNOTATION, Held},
    installation::State,
};
use crate::{
    delivery::{
        claim::{self, Hold},
        namespace, replicas,
    },
    membership::Member,
    mesh::Mesh,
    rollout,
};
use k8s_openapi::{
    api::{
        apps::v1::Deployment,
        core::v1::{ConfigMap, Namespace, Secret},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::ResourceExt;
use mesh_api::{
    digest::Digest,
    istio::{ISTIO_CRD, ISTIOD, Istio, IstioCNI, IstioCniSpec, IstioSpec, PUBLISHED_ROOTS, UpdateStrategy},
    labels,
    link::CACERTS,
    names::Kind,
    ocm::work::{ManifestConfig, Ownership, Strategy, WorkSpec},
    spec::Values,
};
use serde::Serialize;
use serde_json::{Map, Value, json};

/// Of both the `Istio` and the `IstioCNI`.
pub const NAME: &str = "default";
/// Every OpenShift has it.
pub const OPENSHIFT_CRD: &str = "clusterversions.config.openshift.io";
const CNI_NAMESPACE: &str = "istio-cni";
const ROLE: &str = "multicluster-mesh-control-plane";
/// The values that the CNI's image comes from, which must follow istiod's into a mirror.
const IMAGE_VALUES: [&str; 5] = ["hub", "tag", "variant", "imagePullPolicy", "imagePullSecrets"];

// The names of the feedback values.
pub const REVISION: &str = "revision";
/// The CA's certificate, in each layout that istiod reads.
pub const CA_FEEDBACK: [(&str, &str); 2] = [("chain", r".data.tls\.crt"), ("istioCa", r".data.ca-cert\.pem")];

pub struct Objects {
    istio: Istio,
    cni: IstioCNI,
    namespace: Namespace,
}

impl Objects {
    pub fn new(mesh: &Mesh, member: &Member, settings: &Settings, wants_cni: bool) -> Self {
        let metadata = || claim::metadata("", NAME, &claim::owner(&mesh.key));
        let version = &settings.istio.version;
        let spec = IstioSpec {
            namespace: mesh.spec.control_plane.namespace.clone(),
            version: version.clone(),
            // Between revisions, a reader falls back to the trust domain cluster.local.
            update_strategy: UpdateStrategy { type_: "InPlace".into() },
            values: values(mesh, member, settings, wants_cni),
        };
        let mut istio = Istio { metadata: metadata(), spec };
        istio.annotations_mut().insert(labels::REVISION.into(), rollout::revision(settings));
        let spec = IstioCniSpec {
            namespace: CNI_NAMESPACE.into(),
            version: version.clone(),
            values: cni_values(settings),
        };
        Self {
            istio: with_digest(istio),
            cni: with_digest(IstioCNI { metadata: metadata(), spec }),
            namespace: namespace::object(mesh, member),
        }
    }

    pub fn istio_digest(&self) -> String {
        self.istio.annotations().get(DIGEST_ANNOTATION).cloned().unwrap_or_default()
    }

    pub fn cni_digest(&self) -> String {
        self.cni.annotations().get(DIGEST_ANNOTATION).cloned().unwrap_or_default()
    }

    pub fn work_spec(&self, state: &State, has_own_ca: bool) -> WorkSpec {
        let namespace = &self.istio.spec.namespace;
        let kinds: [(&str, &[&str]); 2] =
            [("sailoperator.io", &["istios", "istiocnis"]), ("networking.istio.io", &["gateways"])];
        let mut spec = WorkSpec::default();
        // The agent needs it to delete the Gateway, and OCM removes works in any order.
        spec.add(&claim::agent_role(ROLE, "control-plane", &kinds), Strategy::Update, Ownership::Orphaned);
        spec.look_at::<CustomResourceDefinition>("", ISTIO_CRD);
        spec.look_at::<CustomResourceDefinition>("", OPENSHIFT_CRD);
        if has_own_ca && state.istio.hold == Hold::Look {
            let cacerts = spec.look_at::<Secret>(namespace, CACERTS);
            for (name, path) in CA_FEEDBACK {
                cacerts.feed_back(name, path);
            }
        }
        if !state.has_sail {
            return spec;
        }
        if state.istio.hold.is_ours() {
            // istiod puts the workloads of a peer on the network that this label names.
            spec.add(&self.namespace, Strategy::ServerSideApply, Ownership::Orphaned);
        }
        if let Some(cni) = &state.cni {
            if cni.hold != Hold::Look {
                let metadata = ObjectMeta { name: Some(CNI_NAMESPACE.into()), ..ObjectMeta::default() };
                spec.add(
                    &Namespace { metadata, ..Namespace::default() },
                    Strategy::CreateOnly,
                    Ownership::Orphaned,
                );
            }
            add(&mut spec, &self.cni, cni);
        }
        add(&mut spec, &self.istio, &state.istio)
            .feed_back(REVISION, &held::annotation_path(labels::REVISION));
        replicas::ask(spec.look_at::<Deployment>(namespace, ISTIOD));
        if state.istio.hold == Hold::Look {
            spec.look_at::<ConfigMap>(namespace, PUBLISHED_ROOTS);
        }
        spec
    }
}

fn add<'s, K: Kind + Serialize>(spec: &'s mut WorkSpec, object: &K, held: &Held) -> &'s mut ManifestConfig {
    let config = match held.hold.rule(Ownership::Orphaned) {
        (Strategy::ReadOnly, _) => spec.look_at::<K>("", NAME),
        (strategy, ownership) => spec.add(object, strategy, ownership),
    };
    health::ask(held::ask(config))
}

fn with_digest<K: Kind + Serialize>(mut object: K) -> K {
    let digest = Digest::of(&object).short();
    object.annotations_mut().insert(DIGEST_ANNOTATION.into(), digest);
    object
}

fn values(mesh: &Mesh, member: &Member, settings: &Settings, wants_cni: bool) -> Values {
    let mut ours = json!({
        "global": {
            "meshID": mesh.key.name,
            "multiCluster": {"clusterName": member.cluster_id()},
            "network": member.network(),
        },
        "meshConfig": {"trustDomain": settings.trust_domain},
        // Without it, istiod loads another root only when it restarts.
        "pilot": {"env": {"ISTIO_MULTIROOT_MESH": "true"}},
    });
    if wants_cni {
        ours["pilot"]["cni"]["enabled"] = true.into();
    }
    let mut values = settings.istio.values.clone().unwrap_or_default();
    if let Value::Object(ours) = ours {
        merge(&mut values.0, ours);
    }
    values
}

fn merge(under: &mut Map<String, Value>, over: Map<String, Value>) {
    for (name, value) in over {
        match (under.get_mut(&name), value) {
            (Some(Value::Object(under)), Value::Object(over)) => merge(under, over),
            (_, value) => drop(under.insert(name, value)),
        }
    }
}

fn cni_values(settings: &Settings) -> Option<Values> {
    let mut global = settings.istio.values.as_ref()?.0.get("global")?.as_object()?.clone();
    global.retain(|name, _| IMAGE_VALUES.contains(&name.as_str()));
    (!global.is_empty()).then(|| Values(Map::from_iter([("global".into(), global.into())])))
}

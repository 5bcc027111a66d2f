//! What the work of Istio contains.

use super::{
    IstioSettings,
    claimed::{self, Claimed, DIGEST_KEY},
    dropped, health, proxy,
    state::State,
    values,
};
use crate::base::Mesh;
use crate::members::Member;
use crate::work::{
    claim::{self, Claim},
    namespace, rollout,
};
use k8s_openapi::{
    api::{
        apps::v1::{DaemonSet, Deployment},
        core::v1::{ConfigMap, Namespace, Secret},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use kube::ResourceExt;
use mesh_api::istio::{
    INJECTOR, ISTIO_CRD, ISTIOD, Istio, IstioCNI, IstioCniSpec, IstioRevision, IstioSpec, PUBLISHED_ROOTS,
    UpdateStrategy,
};
use mesh_api::link::CACERTS;
use mesh_api::ocm::work::{JsonPath, ManifestConfig, Ownership, Strategy, WorkSpec};
use mesh_api::spec::Values;
use mesh_api::{Digest, Kind, labels};
use serde::Serialize;
use serde_json::json;

/// The `Istio` and the `IstioCNI` both have this name.
pub const NAME: &str = "default";
/// Every OpenShift has this CRD.
pub const OPENSHIFT_CRD: &str = "clusterversions.config.openshift.io";
pub const CNI_NAMESPACE: &str = "istio-cni";
pub const CNI_DAEMON_SET: &str = "istio-cni-node";
const ROLE: &str = "multicluster-mesh-control-plane";

// The names of the feedback values.
pub const REVISION: &str = "revision";
pub const CRD_GENERATION: &str = "generation";
/// The CA's certificate, in each layout that istiod reads.
pub const CA_FEEDBACK: [(&str, &str); 2] = [("chain", r".data.tls\.crt"), ("istioCa", r".data.ca-cert\.pem")];

pub struct Objects {
    istio: Istio,
    cni: IstioCNI,
    namespace: Namespace,
    /// The part of the values of the `Istio` that the user wrote.
    users_values: Values,
}

impl Objects {
    pub fn new(
        mesh: &Mesh,
        member: &Member,
        settings: &IstioSettings,
        wants_cni: bool,
        state: &State,
    ) -> Self {
        let metadata = || claim::metadata("", NAME, &claim::owner(&mesh.key));
        let version = &settings.istio.version;
        let mut spec = IstioSpec {
            namespace: mesh.spec.control_plane.namespace.clone(),
            version: version.clone(),
            // Between revisions, a reader falls back to the trust domain cluster.local.
            update_strategy: UpdateStrategy { type_: "InPlace".into() },
            values: values::for_istio(mesh, member, settings, wants_cni),
        };
        let spec_digest = json!({"pilot": {"deploymentLabels": {DIGEST_KEY: Digest::of(&spec).short()}}});
        values::merge(&mut spec.values, spec_digest);
        let mut istio = Istio { metadata: metadata(), spec };
        istio.annotations_mut().insert(labels::REVISION.into(), rollout::revision(settings));
        let spec = IstioCniSpec {
            namespace: CNI_NAMESPACE.into(),
            version: version.clone(),
            values: values::for_cni(&settings.istio),
        };
        Self {
            istio: with_digest(istio, state),
            cni: with_digest(IstioCNI { metadata: metadata(), spec }, state),
            namespace: namespace::object(mesh, member),
            users_values: values::users_for_istio(&settings.istio),
        }
    }

    pub fn istio_digest(&self) -> String {
        self.istio.annotations().get(DIGEST_KEY).cloned().unwrap_or_default()
    }

    pub fn cni_digest(&self) -> String {
        self.cni.annotations().get(DIGEST_KEY).cloned().unwrap_or_default()
    }

    pub fn work_spec(&self, state: &State, has_own_ca: bool) -> WorkSpec {
        let namespace = &self.istio.spec.namespace;
        let kinds: [(&str, &[&str]); 2] = [
            ("sailoperator.io", &["istios", "istiocnis", "istiorevisions"]),
            ("networking.istio.io", &["gateways"]),
        ];
        let mut spec = WorkSpec::default();
        // The work agent needs this role to delete the Gateway, and OCM removes works in any order.
        spec.add(&claim::agent_role(ROLE, "control-plane", &kinds), Strategy::Update, Ownership::Orphaned);
        spec.look_at::<CustomResourceDefinition>("", ISTIO_CRD)
            .feed_back(CRD_GENERATION, ".metadata.generation");
        spec.look_at::<CustomResourceDefinition>("", OPENSHIFT_CRD);
        if has_own_ca && state.istio.claim == Claim::Look {
            let cacerts = spec.look_at::<Secret>(namespace, CACERTS);
            for (name, path) in CA_FEEDBACK {
                cacerts.feed_back(name, path);
            }
        }
        if !state.has_sail {
            return spec;
        }
        if state.istio.claim.is_ours() {
            // istiod puts the workloads of a peer on the network that this label names.
            spec.add(&self.namespace, Strategy::ServerSideApply, Ownership::Orphaned);
        }
        if let Some(cni) = &state.cni {
            if cni.claim != Claim::Look {
                let metadata = ObjectMeta { name: Some(CNI_NAMESPACE.into()), ..ObjectMeta::default() };
                spec.add(
                    &Namespace { metadata, ..Namespace::default() },
                    Strategy::CreateOnly,
                    Ownership::Orphaned,
                );
            }
            add(&mut spec, &self.cni, cni, self.cni.spec.values.as_ref());
            health::ask_about_cni_nodes(spec.look_at::<DaemonSet>(CNI_NAMESPACE, CNI_DAEMON_SET));
        }
        health::ask_about_spec_digest(add(&mut spec, &self.istio, &state.istio, Some(&self.users_values)))
            .feed_back(REVISION, &JsonPath::annotation(labels::REVISION));
        health::ask_about_revision(spec.look_at::<IstioRevision>("", NAME));
        health::ask_about_istiod(spec.look_at::<Deployment>(namespace, ISTIOD));
        proxy::ask(spec.look_at::<ConfigMap>(namespace, INJECTOR));
        if state.istio.claim == Claim::Look {
            spec.look_at::<ConfigMap>(namespace, PUBLISHED_ROOTS);
        }
        spec
    }
}

fn add<'s, K: Kind + Serialize>(
    spec: &'s mut WorkSpec,
    object: &K,
    claimed: &Claimed,
    users_values: Option<&Values>,
) -> &'s mut ManifestConfig {
    let config = match claimed.claim.rule(Ownership::Orphaned) {
        (Strategy::ReadOnly, _) => spec.look_at::<K>("", NAME),
        (strategy, ownership) => spec.add(object, strategy, ownership),
    };
    if let Some(values) = users_values
        && claimed.claim != Claim::Look
    {
        dropped::ask(config, values);
    }
    health::ask_about_conditions(claimed::ask(config))
}

/// The digest changes with Sail's CRD, so that a newer Sail is sent the values that an older one has dropped.
fn with_digest<K: Kind + Serialize>(mut object: K, state: &State) -> K {
    let digest = Digest::of(&(&object, state.crd_generation)).short();
    object.annotations_mut().insert(DIGEST_KEY.into(), digest);
    object
}

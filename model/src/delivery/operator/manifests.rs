//! What the operator's work holds at each step.

use super::state::{HINT_PREFIX, State, Step, WORK_NAME};
use crate::delivery::claim;
use k8s_openapi::{
    api::{
        core::v1::{ConfigMap, Namespace},
        rbac::v1::{ClusterRole, PolicyRule},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use mesh_api::{
    ocm::work::{ConditionRule, ManifestConfig, Ownership, Strategy, WorkSpec},
    olm::{ClusterServiceVersion, OperatorGroup, OperatorGroupSpec, Subscription},
};
use std::collections::BTreeSet;

/// The same for all meshes, since they share the installation.
pub const OWNER: &str = "operator";
/// Both Sail and OpenShift Service Mesh bring it.
pub const ISTIO_CRD: &str = "istios.sailoperator.io";

// Names of what the agent reports.
pub const HINTS: &str = "OperatorLabels";
pub const PACKAGE: &str = "package";
pub const CHANNEL: &str = "channel";
pub const INSTALLED_CSV: &str = "installedCSV";
pub const CURRENT_CSV: &str = "currentCSV";
pub const RESOLUTION_FAILED: &str = "resolutionFailed";
pub const RESOLUTION_REASON: &str = "resolutionReason";
pub const INSTALL_PLAN_FAILED: &str = "installPlanFailed";
pub const INSTALL_PLAN_REASON: &str = "installPlanReason";
pub const CATALOG_MESSAGE: &str = "catalogMessage";
pub const PHASE: &str = "phase";
pub const PHASE_REASON: &str = "phaseReason";

pub fn spec(state: &State) -> WorkSpec {
    let mut spec = WorkSpec::default();
    spec.add(&agent_role(), Strategy::Update, Ownership::Owned);
    match &state.step {
        Step::Look | Step::Prepare => {
            look(&mut spec, state);
            look_at_csvs(&mut spec, state);
        }
        Step::Claim { group } => install(&mut spec, state, *group, Strategy::CreateOnly, Ownership::Orphaned),
        Step::Own { group } => {
            install(&mut spec, state, *group, Strategy::ServerSideApply, Ownership::Owned);
            look_at_csvs(&mut spec, state);
        }
        Step::Retire { versions } => {
            install(&mut spec, state, false, Strategy::ServerSideApply, Ownership::Owned);
            for csv in versions {
                spec.adopt::<ClusterServiceVersion>(&state.settings.namespace, csv);
            }
        }
    }
    spec
}

fn look(spec: &mut WorkSpec, state: &State) {
    let target = &state.settings.namespace;
    if state.step == Step::Prepare {
        create_namespace(spec, target);
    } else {
        claim::ask_for_owner(spec.look_at::<Namespace>("", target));
    }
    let mut other_namespaces: BTreeSet<_> = state.hints.iter().map(|hint| &hint.namespace).collect();
    other_namespaces.remove(target);
    for namespace in other_namespaces {
        spec.look_at::<Namespace>("", namespace);
    }
    for hint in &state.hints {
        spec.look_at::<ConfigMap>(&hint.namespace, &hint.marker());
    }
    for (namespace, name) in state.subscriptions() {
        ask_about_subscription(spec.look_at::<Subscription>(&namespace, &name));
    }
    // Feedback takes single values only, and a label's key is not a value.
    spec.look_at::<CustomResourceDefinition>("", ISTIO_CRD).condition_rules.push(ConditionRule {
        condition: HINTS.into(),
        type_: "CEL".into(),
        cel_expressions: vec!["true".into()],
        message_expression: format!(
            "has(object.metadata.labels) \
             ? object.metadata.labels.filter(key, key.startsWith('{HINT_PREFIX}')).join(' ') : ''"
        ),
    });
}

fn look_at_csvs(spec: &mut WorkSpec, state: &State) {
    for csv in &state.csvs {
        spec.look_at::<ClusterServiceVersion>(&csv.namespace, &csv.name)
            .feed_back(PHASE, ".status.phase")
            .feed_back(PHASE_REASON, ".status.reason");
    }
}

fn install(spec: &mut WorkSpec, state: &State, group: bool, strategy: Strategy, ownership: Ownership) {
    let target = state.target();
    let metadata = |name| claim::metadata(&target.namespace, name, OWNER);
    create_namespace(spec, &target.namespace);
    let marker = target.marker();
    spec.add(
        &ConfigMap { metadata: metadata(&marker), ..ConfigMap::default() },
        Strategy::CreateOnly,
        Ownership::Orphaned,
    );
    if group {
        let group = OperatorGroup { metadata: metadata(WORK_NAME), spec: OperatorGroupSpec {} };
        // It stays with the namespace: the user's operators may have come to rely on it, and a later
        // installation could not tell whether to add one.
        spec.add(&group, Strategy::CreateOnly, Ownership::Orphaned);
    }
    let subscription =
        Subscription { metadata: metadata(&target.package), spec: state.settings.clone().into() };
    ask_about_subscription(spec.add(&subscription, strategy, ownership));
}

fn create_namespace(spec: &mut WorkSpec, name: &str) {
    let namespace = Namespace { metadata: claim::metadata("", name, OWNER), ..Namespace::default() };
    claim::ask_for_owner(spec.add(&namespace, Strategy::CreateOnly, Ownership::Orphaned));
}

fn ask_about_subscription(config: &mut ManifestConfig) {
    claim::ask_for_owner(config)
        .feed_back(PACKAGE, ".spec.name")
        .feed_back(CHANNEL, ".spec.channel")
        .feed_back(INSTALLED_CSV, ".status.installedCSV")
        .feed_back(CURRENT_CSV, ".status.currentCSV")
        .feed_back(RESOLUTION_FAILED, &condition_path("ResolutionFailed", "status"))
        .feed_back(RESOLUTION_REASON, &condition_path("ResolutionFailed", "reason"))
        .feed_back(INSTALL_PLAN_FAILED, &condition_path("InstallPlanFailed", "status"))
        .feed_back(INSTALL_PLAN_REASON, &condition_path("InstallPlanFailed", "reason"))
        .feed_back(CATALOG_MESSAGE, &condition_path("CatalogSourcesUnhealthy", "message"));
}

fn condition_path(type_: &str, field: &str) -> String {
    format!(r#".status.conditions[?(@.type=="{type_}")].{field}"#)
}

/// OCM gives its agent no right to OLM's kinds.
fn agent_role() -> ClusterRole {
    let mut metadata = claim::metadata("", WORK_NAME, OWNER);
    let labels = metadata.labels.get_or_insert_default();
    labels.insert("open-cluster-management.io/aggregate-to-work".into(), "true".into());
    let rule = PolicyRule {
        api_groups: Some(vec!["operators.coreos.com".into()]),
        resources: Some(["subscriptions", "operatorgroups", "clusterserviceversions"].map(Into::into).into()),
        verbs: ["get", "list", "watch", "create", "update", "patch", "delete"].map(Into::into).into(),
        ..PolicyRule::default()
    };
    ClusterRole { metadata, rules: Some(vec![rule]), aggregation_rule: None }
}

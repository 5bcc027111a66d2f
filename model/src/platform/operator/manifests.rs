//! What the operator's work contains at each step.

use super::state::{HINT_PREFIX, OperatorStep, State};
use crate::base::ocm::work::OPERATOR_WORK;
use crate::work::claim;
use k8s_openapi::{
    api::core::v1::{ConfigMap, Namespace},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use mesh_api::istio::ISTIO_CRD;
use mesh_api::labels;
use mesh_api::ocm::work::{ConditionRule, JsonPath, ManifestConfig, Ownership, Strategy, WorkSpec};
use mesh_api::olm::{ClusterServiceVersion, OperatorGroup, OperatorGroupSpec, Subscription};
use std::collections::BTreeSet;

/// All meshes use this owner, since they share the installation.
pub const OWNER: &str = "operator";

// The names of the feedback values.
pub const HINTS: &str = "OperatorLabels";
pub const PACKAGE: &str = "package";
pub const CHANNEL: &str = "channel";
pub const SOURCE: &str = "source";
pub const SOURCE_NAMESPACE: &str = "sourceNamespace";
pub const STARTING_CSV: &str = "startingCSV";
pub const APPROVAL: &str = "installPlanApproval";
pub const STAYS: &str = "stays";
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
    let kinds = ["subscriptions", "operatorgroups", "clusterserviceversions"];
    spec.add(
        &claim::agent_role(OPERATOR_WORK, OWNER, &[("operators.coreos.com", &kinds)]),
        Strategy::Update,
        Ownership::Owned,
    );
    match &state.step {
        OperatorStep::Look | OperatorStep::Prepare => {
            look(&mut spec, state);
            look_at_csvs(&mut spec, state);
        }
        OperatorStep::Claim { group } => install(&mut spec, state, *group),
        OperatorStep::Own { group } => {
            install(&mut spec, state, *group);
            look_at_csvs(&mut spec, state);
        }
        OperatorStep::Retire { versions } => {
            install(&mut spec, state, false);
            for csv in versions {
                spec.adopt::<ClusterServiceVersion>(&state.settings.namespace, csv);
            }
        }
    }
    spec
}

fn look(spec: &mut WorkSpec, state: &State) {
    let target = &state.settings.namespace;
    if state.step == OperatorStep::Prepare {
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

fn install(spec: &mut WorkSpec, state: &State, group: bool) {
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
        let group = OperatorGroup { metadata: metadata(OPERATOR_WORK), spec: OperatorGroupSpec {} };
        // The group stays with the namespace: the user's operators may have come to rely on it, and a later
        // installation could not tell whether to add one.
        spec.add(&group, Strategy::CreateOnly, Ownership::Orphaned);
    }
    let mut subscription =
        Subscription { metadata: metadata(&target.package), spec: state.settings.clone().into() };
    let mut ownership = Ownership::Owned;
    if state.is_needed_by_istio {
        subscription.metadata.labels.get_or_insert_default().insert(labels::RUNS_ISTIO.into(), "true".into());
        if !matches!(state.step, OperatorStep::Retire { .. }) {
            ownership = Ownership::Orphaned;
        }
    }
    let (strategy, ownership) = match state.claim().rule(ownership) {
        // The user may have added settings of their own, such as a proxy or tolerations.
        (Strategy::Update, ownership) => (Strategy::ServerSideApply, ownership),
        rule => rule,
    };
    ask_about_subscription(spec.add(&subscription, strategy, ownership));
}

fn create_namespace(spec: &mut WorkSpec, name: &str) {
    let namespace = Namespace { metadata: claim::metadata("", name, OWNER), ..Namespace::default() };
    claim::ask_for_owner(spec.add(&namespace, Strategy::CreateOnly, Ownership::Orphaned));
}

fn ask_about_subscription(config: &mut ManifestConfig) {
    for field in [SOURCE, SOURCE_NAMESPACE, STARTING_CSV, APPROVAL] {
        config.feed_back(field, &format!(".spec.{field}"));
    }
    claim::ask_for_owner(config)
        .feed_back(STAYS, &JsonPath::label(labels::RUNS_ISTIO))
        .feed_back(PACKAGE, ".spec.name")
        .feed_back(CHANNEL, ".spec.channel")
        .feed_back(INSTALLED_CSV, ".status.installedCSV")
        .feed_back(CURRENT_CSV, ".status.currentCSV")
        .feed_back(RESOLUTION_FAILED, &JsonPath::condition("ResolutionFailed", "status"))
        .feed_back(RESOLUTION_REASON, &JsonPath::condition("ResolutionFailed", "reason"))
        .feed_back(INSTALL_PLAN_FAILED, &JsonPath::condition("InstallPlanFailed", "status"))
        .feed_back(INSTALL_PLAN_REASON, &JsonPath::condition("InstallPlanFailed", "reason"))
        .feed_back(CATALOG_MESSAGE, &JsonPath::condition("CatalogSourcesUnhealthy", "message"));
}

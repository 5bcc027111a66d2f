//! What a peer may read. In `Relayed` that is the publisher alone. In `Direct` it is the read
//! rules of Istio's own reader role, whose write verbs are for primary-remote meshes and for service export.

use crate::work::rbac::rule;
use k8s_openapi::api::rbac::v1::PolicyRule;
use mesh_api::link::{COLLECTIONS, Collection, NO_SUCH_NAME, Scope};
use mesh_api::publisher::PROXIED_NAME;

/// A hub admin's choices are flags, so that a mesh's author cannot widen the role.
#[derive(Clone, Default)]
pub struct RoleSettings {
    pub extra_rules: ExtraRules,
    /// A ClusterRole that each cluster already has, to bind instead of ours.
    pub existing_cluster_role: Option<String>,
}

impl RoleSettings {
    pub fn is_custom(&self) -> bool {
        self.existing_cluster_role.is_some() || !self.extra_rules.0.is_empty()
    }
}

#[derive(Clone, Default)]
pub struct ExtraRules(pub Vec<PolicyRule>);

/// One bad rule would make every cluster refuse the whole role, so it is refused here.
pub fn parse_rules(json: &str) -> Result<ExtraRules, String> {
    let rules: Vec<PolicyRule> = serde_json::from_str(json).map_err(|error| error.to_string())?;
    let has = |list: &Option<Vec<String>>| list.as_ref().is_some_and(|list| !list.is_empty());
    let is_valid = |rule: &PolicyRule| {
        let shape = (has(&rule.api_groups), has(&rule.resources), has(&rule.non_resource_urls));
        !rule.verbs.is_empty() && matches!(shape, (true, true, false) | (false, false, true))
    };
    match rules.iter().position(|rule| !is_valid(rule)) {
        Some(index) => {
            Err(format!("rule {index} needs verbs, and either apiGroups and resources or nonResourceURLs"))
        }
        None => Ok(ExtraRules(rules)),
    }
}

/// API groups, and resources in them.
type Readable = (&'static [&'static str], &'static [&'static str]);

const READABLE: &[Readable] = &[
    (
        &[
            "config.istio.io",
            "security.istio.io",
            "networking.istio.io",
            "authentication.istio.io",
            "rbac.istio.io",
            "telemetry.istio.io",
            "extensions.istio.io",
        ],
        &["*"],
    ),
    (
        &[""],
        &["endpoints", "pods", "services", "nodes", "replicationcontrollers", "namespaces", "configmaps"],
    ),
    (&["networking.x-k8s.io", "gateway.networking.k8s.io"], &["gateways"]),
    (&["apiextensions.k8s.io"], &["customresourcedefinitions"]),
    (&["discovery.k8s.io"], &["endpointslices"]),
    (&["multicluster.x-k8s.io"], &["serviceexports", "serviceimports"]),
    (&["apps"], &["replicasets"]),
];

/// What istiod cannot discover a peer without, and so what any role that works already grants.
const ESSENTIAL: &[Readable] = &[
    (&[""], &["namespaces", "nodes", "pods", "services"]),
    (&["discovery.k8s.io"], &["endpointslices"]),
    (&["apiextensions.k8s.io"], &["customresourcedefinitions"]),
    (&["gateway.networking.k8s.io"], &["gateways"]),
    (&["networking.istio.io"], &["workloadentries"]),
];

pub fn direct_rules(read_secrets: bool) -> Vec<PolicyRule> {
    let mut readable = READABLE.to_vec();
    if read_secrets {
        readable.push((&[""], &["secrets"]));
    }
    readable.into_iter().map(read_rule).collect()
}

/// A retiring identity gains no right. It loses Secrets, and the admin's extra rules, which may cover Secrets.
pub fn retiring_rules(settings: &RoleSettings) -> Vec<PolicyRule> {
    match settings.existing_cluster_role {
        Some(_) => ESSENTIAL.iter().copied().map(read_rule).collect(),
        None => direct_rules(false),
    }
}

/// The one rule of `Relayed`, in the control-plane namespace.
pub fn publisher_rule() -> PolicyRule {
    rule("", "services/proxy", Some(PROXIED_NAME), &["get"])
}

/// What format 2 granted across the cluster in `Relayed`. A source that has it keeps it until its publisher is proved.
pub fn format_2_rules() -> Vec<PolicyRule> {
    let whole = COLLECTIONS
        .iter()
        .filter(|collection| collection.scope == Scope::Everything && collection.is_in_format_2());
    whole.map(|collection| list_rule(collection, None)).chain(empty_list_rules()).collect()
}

pub fn format_2_control_plane_rules() -> impl Iterator<Item = PolicyRule> {
    let collections = COLLECTIONS.iter().filter(|collection| collection.scope == Scope::ControlPlane);
    collections.map(|collection| list_rule(collection, None))
}

/// These rules allow the lists that the relay narrows to a name that nothing has.
pub fn empty_list_rules() -> impl Iterator<Item = PolicyRule> {
    let collections = COLLECTIONS.iter().filter(|collection| collection.scope != Scope::Everything);
    collections.map(|collection| list_rule(collection, Some(NO_SUCH_NAME)))
}

fn list_rule(collection: &Collection, name: Option<&str>) -> PolicyRule {
    rule(collection.group, collection.resource, name, &["list", "watch"])
}

fn read_rule((groups, resources): Readable) -> PolicyRule {
    let strings = |list: &[&str]| list.iter().map(|item| (*item).to_owned()).collect();
    PolicyRule {
        api_groups: Some(strings(groups)),
        resources: Some(strings(resources)),
        verbs: strings(&["get", "list", "watch"]),
        ..PolicyRule::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_that_clusters_would_refuse_is_refused_at_start() {
        assert!(parse_rules(r#"[{"apiGroups": [""], "resources": ["events"], "verbs": ["get"]}]"#).is_ok());
        assert!(parse_rules(r#"[{"nonResourceURLs": ["/version"], "verbs": ["get"]}]"#).is_ok());
        let misspelt = parse_rules(r#"[{"apiGroup": [""], "resources": ["events"], "verbs": ["get"]}]"#);
        assert!(misspelt.err().unwrap().starts_with("rule 0 needs"));
    }
}

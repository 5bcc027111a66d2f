//! What a klusterlet's work agent may do on its cluster. OLM's kinds are not among it.

use crate::{
    crds,
    kinds::{APPLIED_WORK, CLUSTER_ROLE, CLUSTER_ROLE_BINDING},
    objects::items,
    server::{ApiServer, WORK_AGENT},
    until,
};
use anyhow::{Result, ensure};
use serde_json::{Value, json};

/// Makes a new API server fit for the stand-in, or for the real agent.
pub async fn prepare(spoke: &ApiServer) -> Result<()> {
    crds::install(spoke, &[APPLIED_WORK]).await?;
    spoke.start_controller_manager()?;
    let aggregated = json!({"open-cluster-management.io/aggregate-to-work": "true"});
    let rules = [
        ("", "namespaces"),
        ("apiextensions.k8s.io", "customresourcedefinitions"),
        ("rbac.authorization.k8s.io", "*"),
        ("work.open-cluster-management.io", "*"),
    ];
    let rules =
        rules.map(|(group, resource)| json!({"apiGroups": [group], "resources": [resource], "verbs": ["*"]}));
    let roles = spoke.all(CLUSTER_ROLE);
    roles
        .apply(&json!({"metadata": {"name": "work-agent-own", "labels": aggregated}, "rules": rules}))
        .await?;
    let aggregation = json!({"clusterRoleSelectors": [{"matchLabels": aggregated}]});
    roles.apply(&json!({"metadata": {"name": WORK_AGENT}, "aggregationRule": aggregation})).await?;
    for role in [WORK_AGENT, "admin"] {
        let binding = json!({
            "metadata": {"name": format!("{WORK_AGENT}:{role}")},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": WORK_AGENT}],
        });
        spoke.all(CLUSTER_ROLE_BINDING).apply(&binding).await?;
        wait_for_aggregation(spoke, role).await?;
    }
    Ok(())
}

pub async fn wait_for_aggregation(server: &ApiServer, role: &str) -> Result<()> {
    until("roles aggregated", async || {
        let aggregated = server.all(CLUSTER_ROLE).get(role).await?;
        let rules = items(&aggregated["rules"]);
        // The right to read namespaces reaches `admin` last, from `view` by way of `edit`.
        let is_from_view = |rule: &Value| rule["resources"] == json!(["namespaces"]);
        ensure!(!rules.is_empty() && (role != "admin" || rules.iter().any(is_from_view)));
        Ok(())
    })
    .await
}

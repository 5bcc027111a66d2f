//! What all our pods on the clusters have in common.

use k8s_openapi::{
    api::{
        apps::v1::{DeploymentStrategy, RollingUpdateDeployment},
        core::v1::{
            Capabilities, PodSecurityContext, SeccompProfile, SecurityContext, TopologySpreadConstraint,
        },
        policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
    },
    apimachinery::pkg::{
        apis::meta::v1::{LabelSelector, ObjectMeta},
        util::intstr::IntOrString,
    },
};
use mesh_api::{Labels, labels};

/// The pod meets the Pod Security level `restricted`. No user ID is set, so that OpenShift can assign one.
pub fn restricted_pod() -> PodSecurityContext {
    PodSecurityContext {
        run_as_non_root: Some(true),
        seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
        ..PodSecurityContext::default()
    }
}

/// istiod depends on our pods, so they must not depend on a sidecar or on ztunnel.
pub fn without_sidecar(mut pod_labels: Labels) -> Labels {
    pod_labels.extend(labels::from_pairs([
        ("sidecar.istio.io/inject", "false"),
        ("istio.io/dataplane-mode", "none"),
    ]));
    pod_labels
}

pub fn restricted_container() -> SecurityContext {
    SecurityContext {
        allow_privilege_escalation: Some(false),
        read_only_root_filesystem: Some(true),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".into()]), add: None }),
        ..SecurityContext::default()
    }
}

/// Spreading is only preferred, since a cluster may have one node.
pub fn spread_over_nodes(selector: LabelSelector) -> TopologySpreadConstraint {
    TopologySpreadConstraint {
        max_skew: 1,
        topology_key: "kubernetes.io/hostname".into(),
        when_unsatisfiable: "ScheduleAnyway".into(),
        label_selector: Some(selector),
        // If the pods that are being replaced counted too, the new ones could all end on one node.
        match_label_keys: Some(vec!["pod-template-hash".into()]),
        ..TopologySpreadConstraint::default()
    }
}

/// A new pod is ready before an old one goes, so a change that cannot start costs nothing.
pub fn surge_first() -> DeploymentStrategy {
    let rolling_update = RollingUpdateDeployment {
        max_surge: Some(IntOrString::String("25%".into())),
        max_unavailable: Some(IntOrString::Int(0)),
    };
    DeploymentStrategy { type_: Some("RollingUpdate".into()), rolling_update: Some(rolling_update) }
}

pub fn disruption_budget(metadata: ObjectMeta, selector: LabelSelector) -> PodDisruptionBudget {
    let spec = PodDisruptionBudgetSpec {
        max_unavailable: Some(IntOrString::Int(1)),
        selector: Some(selector),
        // A pod that cannot start must not keep a node from being drained.
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
        min_available: None,
    };
    PodDisruptionBudget { metadata, spec: Some(spec), status: None }
}

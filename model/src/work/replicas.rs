//! How far a Deployment on a cluster has rolled out, from the feedback on its work.

use crate::base::{
    Observed,
    refusal::{Disclosure, Refusal, RefusalKind},
};
use mesh_api::ocm::work::{JsonPath, ManifestConfig};
use mesh_api::{Finding, Reason};

const GENERATION: &str = "generation";
const REFUSAL: &str = "replicaFailure";
const STATUS_FIELDS: [&str; 4] = ["observedGeneration", "replicas", "updatedReplicas", "availableReplicas"];

pub fn ask(deployment: &mut ManifestConfig) -> &mut ManifestConfig {
    deployment.feed_back(GENERATION, ".metadata.generation");
    deployment.feed_back(REFUSAL, &JsonPath::condition("ReplicaFailure", "message"));
    for field in STATUS_FIELDS {
        deployment.feed_back(field, &format!(".status.{field}"));
    }
    deployment
}

/// Fails with the cluster's reason if it refuses the pods of `what`. `settings` names where those are changed.
pub fn check_admitted(deployment: &Observed, what: &str, settings: &str) -> Result<(), Finding> {
    let Some(message) = deployment.value(REFUSAL) else { return Ok(()) };
    let refusal = Refusal::new(message, Disclosure::Full);
    // An injector that is starting and an account that is on its way both pass by themselves.
    if refusal.cause == RefusalKind::WebhookDown || message.contains("error looking up service account") {
        return Ok(());
    }
    Err(Reason::PodRefused.because(format!(
        "it refuses the pods of {what}: {}; allow them there, or change {settings}",
        refusal.quoted(240)
    )))
}

pub fn available(deployment: &Observed) -> u64 {
    deployment.count("availableReplicas")
}

/// The old pods stay available while the new ones cannot start, so availability alone would hide a bad image.
pub fn is_rolling(deployment: &Observed) -> bool {
    let [observed_generation, replicas, updated, _] = STATUS_FIELDS.map(|field| deployment.count(field));
    let has_a_status = deployment.value("observedGeneration").is_some();
    has_a_status && (observed_generation < deployment.count(GENERATION) || updated < replicas)
}

//! Whether Sail has installed an `Istio` or an `IstioCNI`, and whether that runs.
//!
//! Sail's own `Ready` is not used for istiod. Just after a change it is still about the old pods, and it is false
//! whenever one replica of several restarts.

use super::claimed::{DIGEST_KEY, GENERATION};
use crate::base::{
    Observed,
    refusal::{Disclosure, Refusal, RefusalKind, quote},
};
use crate::work::replicas;
use mesh_api::ocm::work::{JsonPath, ManifestConfig};
use mesh_api::{Finding, Reason};

// The names of the feedback values.
const OBSERVED_GENERATION: &str = "observedGeneration";
pub const SPEC_DIGEST: &str = "specDigest";
const NODE_COUNTS: [&str; 3] = ["numberAvailable", "numberUnavailable", "updatedNumberScheduled"];

// The types of Sail's conditions.
const RECONCILED: &str = "Reconciled";
const READY: &str = "Ready";
const DEPENDENCIES: &str = "DependenciesHealthy";

pub fn ask_about_conditions(config: &mut ManifestConfig) -> &mut ManifestConfig {
    config.feed_back(OBSERVED_GENERATION, ".status.observedGeneration");
    for type_ in [RECONCILED, READY, DEPENDENCIES] {
        for field in ["status", "reason", "message"] {
            config.feed_back(&format!("{type_}.{field}"), &JsonPath::condition(type_, field));
        }
    }
    config
}

/// The `Istio` has Helm put a digest of its spec on istiod's Deployment. So the two agree once Helm has run.
pub fn ask_about_spec_digest(istio: &mut ManifestConfig) -> &mut ManifestConfig {
    istio.feed_back(
        SPEC_DIGEST,
        &format!(".spec.values.pilot.deploymentLabels.{}", JsonPath::escape(DIGEST_KEY)),
    )
}

pub fn ask_about_istiod(deployment: &mut ManifestConfig) {
    replicas::ask(deployment).feed_back(SPEC_DIGEST, &JsonPath::label(DIGEST_KEY));
}

pub fn ask_about_revision(revision: &mut ManifestConfig) {
    revision
        .feed_back(GENERATION, ".metadata.generation")
        .feed_back(OBSERVED_GENERATION, ".status.observedGeneration");
}

pub fn ask_about_cni_nodes(daemon_set: &mut ManifestConfig) {
    for field in NODE_COUNTS {
        daemon_set.feed_back(field, &format!(".status.{field}"));
    }
}

/// Sail's CRD lists the versions that it has, so the cluster's API server refuses any other.
pub fn check_version(refusal: &Refusal) -> Result<(), Finding> {
    let text = refusal.to_string();
    let Some((_, detail)) = text.split_once("spec.version: Unsupported value: ") else { return Ok(()) };
    Err(Reason::UnknownIstioVersion.because(format!(
        "its operator does not have this version of Istio; change spec.controlPlane.istio.version, or upgrade the \
         operator, which says {}",
 quote(detail, 200)
    )))
}

pub fn check_istiod(
    istio: &Observed,
    revision: Option<&Observed>,
    deployment: Option<&Observed>,
    namespace: &str,
) -> Result<(), Finding> {
    let installing = || Reason::Pending.because("waiting for the operator to install its Istio");
    // Until Sail has taken up the revision, the conditions of the Istio are about the change before.
    if revision.is_some_and(|revision| revision.is_present() && !is_taken_up(revision)) {
        return Err(installing());
    }
    check_reconciled("Istio", istio)?;
    let deployment = (deployment.filter(|deployment| deployment.is_present()))
        .filter(|deployment| deployment.value(SPEC_DIGEST) == istio.value(SPEC_DIGEST))
        .ok_or_else(installing)?;
    replicas::check_admitted(deployment, "istiod", "values.pilot")?;
    let problem = if replicas::available(deployment) == 0 {
        "no pod of istiod is ready"
    } else if replicas::is_rolling(deployment) {
        "istiod's new pods have not replaced the old ones"
    } else {
        return Ok(());
    };
    Err(Reason::IstioNotReady.because(format!(
        "{problem}; if this lasts, see `kubectl -n {namespace} describe pods -l app=istiod` there"
    )))
}

pub fn check_cni(cni: &Observed, daemon_set: Option<&Observed>) -> Result<(), Finding> {
    check_reconciled("IstioCNI", cni)?;
    if field(cni, READY, "status") == Some("True") || daemon_set.is_some_and(works_where_it_can) {
        return Ok(());
    }
    Err(Reason::IstioNotReady.because(format!(
        "its IstioCNI is not ready: {}; if this lasts, see `kubectl -n istio-cni describe pods` there",
        quote(message(cni, READY), 200)
    )))
}

/// Sail wants a ready pod on every node, which one dead node prevents and many nodes delay. A change is good once
/// some pod is ready with it. While no pod has it, the unavailable ones were so before.
fn works_where_it_can(daemon_set: &Observed) -> bool {
    let [available, unavailable, updated] = NODE_COUNTS.map(|field| daemon_set.count(field));
    available > 0 && (updated == 0 || updated > unavailable)
}

/// An older operator has no such condition. An unhealthy CNI is left to [`check_cni`], or to whoever installed it.
pub fn check_dependencies(istio: &Observed) -> Result<(), Finding> {
    let is_met = field(istio, DEPENDENCIES, "status").is_none_or(|status| status == "True");
    if is_met || field(istio, DEPENDENCIES, "reason") == Some("IstioCNINotHealthy") {
        return Ok(());
    }
    Err(Reason::IstioNotReady.because(format!(
        "its Istio lacks what it depends on: {}; check the IstioCNI there, and spec.controlPlane.istio.cni",
        quote(message(istio, DEPENDENCIES), 200)
    )))
}

fn check_reconciled(kind: &str, object: &Observed) -> Result<(), Finding> {
    if !is_taken_up(object) {
        return Err(Reason::Pending.because(format!(
            "waiting for the operator to take up its {kind}; if this lasts, check that the operator runs"
        )));
    }
    if field(object, RECONCILED, "status") == Some("True") {
        return Ok(());
    }
    let error = Refusal::new(message(object, RECONCILED), Disclosure::Full);
    let passes_by_itself = matches!(error.cause, RefusalKind::Conflict | RefusalKind::WebhookDown);
    if field(object, RECONCILED, "reason") != Some("ReconcileError") || passes_by_itself {
        return Err(Reason::Pending
            .because(format!("waiting for the operator to install its {kind}: {}", error.quoted(240))));
    }
    Err(Reason::IstioFailed.because(format!(
        "the operator cannot install its {kind}: {}; correct spec.controlPlane.istio, or what that names",
        error.quoted(240)
    )))
}

fn is_taken_up(object: &Observed) -> bool {
    object.value(OBSERVED_GENERATION).is_some()
        && object.value(OBSERVED_GENERATION) == object.value(GENERATION)
}

fn field<'a>(object: &'a Observed, type_: &str, field: &str) -> Option<&'a str> {
    object.value(&format!("{type_}.{field}"))
}

fn message<'a>(object: &'a Observed, type_: &str) -> &'a str {
    field(object, type_, "message").or(field(object, type_, "reason")).unwrap_or("it does not say why")
}

//! What Sail's status says of an `Istio` or an `IstioCNI`.

use super::held::GENERATION;
use crate::{cause::Refusal, delivery::replicas, ocm::work::Observed};
use mesh_api::{
    conditions::{Finding, Reason},
    ocm::work::ManifestConfig,
};

const OBSERVED_GENERATION: &str = "observedGeneration";
const RECONCILED: &str = "Reconciled";
const READY: &str = "Ready";
const DEPENDENCIES: &str = "DependenciesHealthy";

#[derive(Clone, Copy)]
pub enum SailKind<'a> {
    Istio { namespace: &'a str },
    Cni,
}

pub fn ask(config: &mut ManifestConfig) -> &mut ManifestConfig {
    config.feed_back(OBSERVED_GENERATION, ".status.observedGeneration");
    for type_ in [RECONCILED, READY, DEPENDENCIES] {
        for field in ["status", "reason", "message"] {
            config.feed_back(
                &format!("{type_}.{field}"),
                &format!(r#".status.conditions[?(@.type=="{type_}")].{field}"#),
            );
        }
    }
    config
}

/// Sail's CRD lists the versions that it has, so the cluster's API server refuses any other.
pub fn check_version(refusal: &Refusal) -> Result<(), Finding> {
    let text = refusal.to_string();
    let Some((_, detail)) = text.split_once("spec.version: Unsupported value: ") else { return Ok(()) };
    Err(Reason::UnknownIstioVersion.because(format!(
        "its operator does not have this version of Istio; change spec.controlPlane.istio.version, or upgrade the \
         operator ({detail:.200})"
    )))
}

pub fn check(kind: SailKind, object: &Observed) -> Result<(), Finding> {
    let (name, pods) = match kind {
        SailKind::Istio { namespace } => {
            ("Istio", format!("kubectl -n {namespace} describe pods -l app=istiod"))
        }
        SailKind::Cni => ("IstioCNI", "kubectl -n istio-cni describe pods".into()),
    };
    let field = |type_: &str, field: &str| object.value(&format!("{type_}.{field}"));
    let message = |type_| field(type_, "message").or(field(type_, "reason")).unwrap_or("it does not say why");
    let is_seen = object.value(OBSERVED_GENERATION).is_some()
        && object.value(OBSERVED_GENERATION) == object.value(GENERATION);
    if !is_seen {
        return Err(Reason::Pending.because(format!(
            "waiting for the operator to take up its {name}; if this lasts, check that the operator runs"
        )));
    }
    if field(RECONCILED, "reason") == Some("ReconcileError") {
        return Err(Reason::IstioFailed.because(format!(
            "the operator cannot install its {name}: {:.200}; correct spec.controlPlane.istio, or what that names",
            message(RECONCILED)
        )));
    }
    if let Some(type_) = [RECONCILED, READY].into_iter().find(|type_| field(type_, "status") != Some("True"))
    {
        return Err(Reason::IstioNotReady.because(format!(
            "its {name} is not ready: {:.200}; if this lasts, see `{pods}` there",
            message(type_)
        )));
    }
    // An IstioCNI has no such condition, nor has the Istio of an older operator.
    if field(DEPENDENCIES, "status").is_some_and(|status| status != "True") {
        return Err(Reason::IstioNotReady.because(format!(
            "its {name} lacks what it depends on: {:.200}; check the IstioCNI there, and spec.controlPlane.istio.cni",
            message(DEPENDENCIES)
        )));
    }
    Ok(())
}

/// Just after a change, Sail still gives the readiness of the old pods.
pub fn check_istiod(deployment: Option<&Observed>) -> Result<(), Finding> {
    match deployment.is_some_and(replicas::is_rolling) {
        true => Err(Reason::IstioNotReady
            .because("istiod's new pods have not replaced the old ones; if this lasts, describe them there")),
        false => Ok(()),
    }
}

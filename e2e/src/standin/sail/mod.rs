//! Stands in for the Sail operator on one spoke.
//!
//! It does nothing until Sail's CRDs are there. Like the real one, it answers for a changed `Istio` at once, with the
//! old conditions, and installs it later.

mod workloads;

pub use workloads::MISSING_IMAGE;

use super::{
    Agents,
    istiod::{Installation, Istiod},
};
use crate::{
    kinds::{CONFIG_MAP, DEPLOYMENT, ISTIO, ISTIO_CNI, ISTIO_REVISION, Kind, SECRET},
    objects::{decode, name, namespace, text},
    pki::Pair,
    server::ApiServer,
};
use anyhow::Result;
use mesh_api::istio::{INJECTOR, ISTIOD};
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::sync::Arc;
use workloads::Workloads;

const DEFAULT: &str = "default";

#[derive(Clone, Copy, Default)]
pub struct Faults {
    /// No change is installed for now.
    pub helm_is_slow: bool,
    pub istiod_is_down: bool,
    pub gateways_are_down: bool,
    /// The load balancer gives a new Service no address.
    pub no_address: bool,
}

pub struct Sail {
    pub faults: Mutex<Faults>,
    spoke: Arc<ApiServer>,
    workloads: Workloads,
    /// The spec from which istiod's objects were last made, and the roots that `cacerts` had then.
    installed: Mutex<Option<(Value, Option<String>)>>,
    /// It runs while its Deployment has ready pods.
    istiod: Mutex<Option<Istiod>>,
}

impl Agents {
    pub fn start_sail(&self, spoke: &Arc<ApiServer>) -> Arc<Sail> {
        let (faults, workloads, installed, istiod) = Default::default();
        let sail = Arc::new(Sail { faults, spoke: spoke.clone(), workloads, installed, istiod });
        let polled = sail.clone();
        self.poll(&format!("Sail of {}", spoke.name), move || {
            let sail = polled.clone();
            async move { sail.pass().await }
        });
        sail
    }
}

impl Sail {
    /// Where its gateway's load balancer and node ports answer.
    pub fn address(&self) -> std::net::Ipv4Addr {
        self.workloads.address.ip
    }

    /// Each part sees what the next one did in the pass before, so every state in between can be seen.
    async fn pass(&self) -> Result<()> {
        let faults = *self.faults.lock();
        self.workloads.run(&self.spoke, faults).await?;
        let cni = self.spoke.all(ISTIO_CNI).find(DEFAULT).await?;
        if let Some(cni) = &cni {
            set_status(&self.spoke, ISTIO_CNI, cni, status(cni, &[("Reconciled", None), ("Ready", None)]))
                .await?;
        }
        let Some(istio) = self.spoke.all(ISTIO).find(DEFAULT).await? else { return self.uninstall().await };
        let revisions = self.spoke.all(ISTIO_REVISION);
        let mut revision = revisions.find(DEFAULT).await?.unwrap_or_default();
        let spec = &istio["spec"];
        let wanted =
            json!({"namespace": spec["namespace"], "version": spec["version"], "values": values_of(spec)});
        if revision["spec"] != wanted {
            revision = revisions.apply(&json!({"metadata": {"name": DEFAULT}, "spec": wanted})).await?;
        } else if !faults.helm_is_slow {
            self.reconcile(&revision, cni.is_some()).await?;
        }
        let status = json!({
            "observedGeneration": istio["metadata"]["generation"],
            "activeRevisionName": DEFAULT,
            "state": revision["status"]["state"],
            "conditions": revision["status"]["conditions"],
        });
        set_status(&self.spoke, ISTIO, &istio, status).await
    }

    async fn reconcile(&self, revision: &Value, has_cni: bool) -> Result<()> {
        let (spec, namespace) = (&revision["spec"], text(&revision["spec"]["namespace"]));
        let cacerts = self.spoke.within(SECRET, namespace).find("cacerts").await?;
        let roots = cacerts.map(|cacerts| decode(&cacerts["data"]["ca.crt"])).transpose()?;
        let wanted = Some((spec.clone(), roots.clone()));
        if *self.installed.lock() != wanted {
            installation(spec, roots)?.apply(&self.spoke).await?;
            *self.installed.lock() = wanted;
        }

        let istiod = self.spoke.within(DEPLOYMENT, namespace).get(ISTIOD).await?;
        if istiod["status"]["readyReplicas"].is_null() {
            *self.istiod.lock() = None;
        } else if self.istiod.lock().is_none() {
            *self.istiod.lock() = Some(Istiod::start(&self.spoke, namespace).await?);
        }
        let not_ready = (istiod["status"]["readyReplicas"].is_null())
            .then_some(("IstiodNotReady", "not all istiod pods are ready"));
        let lacks_cni = (spec["values"]["pilot"]["cni"]["enabled"] == true && !has_cni)
            .then_some(("IstioCNINotFound", "IstioCNI resource does not exist"));
        let conditions = [("Reconciled", None), ("Ready", not_ready), ("DependenciesHealthy", lacks_cni)];
        set_status(&self.spoke, ISTIO_REVISION, revision, status(revision, &conditions)).await
    }

    /// The published roots stay, since istiod made them and Sail did not.
    async fn uninstall(&self) -> Result<()> {
        let Some((spec, _)) = self.installed.lock().clone() else { return Ok(()) };
        for (kind, name) in [(DEPLOYMENT, ISTIOD), (CONFIG_MAP, "istio"), (CONFIG_MAP, INJECTOR)] {
            self.spoke.within(kind, text(&spec["namespace"])).delete(name).await?;
        }
        self.spoke.all(ISTIO_REVISION).delete(DEFAULT).await?;
        (*self.installed.lock(), *self.istiod.lock()) = (None, None);
        Ok(())
    }
}

fn values_of(istio_spec: &Value) -> Value {
    let mut values = istio_spec["values"].clone();
    values["global"]["istioNamespace"] = istio_spec["namespace"].clone();
    values
}

fn installation(spec: &Value, roots: Option<String>) -> Result<Installation> {
    let values = &spec["values"];
    Ok(Installation {
        namespace: text(&spec["namespace"]).into(),
        version: text(&spec["version"]).trim_start_matches('v').into(),
        cluster_id: values["global"]["multiCluster"]["clusterName"].as_str().unwrap_or("Kubernetes").into(),
        network: text(&values["global"]["network"]).into(),
        trust_domain: values["meshConfig"]["trustDomain"].as_str().unwrap_or("cluster.local").into(),
        trust_domain_aliases: Vec::new(),
        // An istiod that starts without `cacerts` signs for itself.
        roots: Some(roots.map_or_else(|| Pair::root("self-signed").map(|root| root.certificate), Ok)?),
        values: values.clone(),
    })
}

/// Only a change is written, so that a test can tell that nobody touched an object.
async fn set_status(spoke: &ApiServer, kind: Kind, object: &Value, status: Value) -> Result<()> {
    let mut fields = status.as_object().into_iter().flatten();
    if fields.any(|(field, value)| object["status"][field] != *value) {
        spoke.within(kind, namespace(object)).patch_status(name(object), status).await?;
    }
    Ok(())
}

/// Each condition is given by its type, and by its reason and message if it is false.
fn status(object: &Value, conditions: &[(&str, Option<(&str, &str)>)]) -> Value {
    let state = conditions.iter().find_map(|(_, failure)| *failure).map_or("Healthy", |(reason, _)| reason);
    let conditions = conditions.iter().map(|(type_, failure)| {
        let mut condition = match failure {
            Some((reason, message)) => json!({"status": "False", "reason": reason, "message": message}),
            None => json!({"status": "True"}),
        };
        condition["type"] = (*type_).into();
        condition["lastTransitionTime"] = "2026-01-01T00:00:00Z".into();
        condition
    });
    json!({
        "observedGeneration": object["metadata"]["generation"],
        "state": state,
        "conditions": Vec::from_iter(conditions),
    })
}

//! Stands in for the Sail operator on one spoke, and for what its Istio needs there: pods and a load balancer.
//!
//! It does nothing until Sail's CRDs are there. No process starts, so a pod is only a count in a status.

use super::{Agents, istiod::Installation};
use crate::{
    kinds::{CONFIG_MAP, DEPLOYMENT, ISTIO, ISTIO_CNI, Kind, SECRET, SERVICE},
    objects::{decode, name, namespace, text},
    pki::Pair,
    server::ApiServer,
};
use anyhow::Result;
use mesh_api::istio::ISTIOD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::{collections::HashMap, sync::Arc};

/// It is reserved for documentation, and nothing dials it.
pub const LOAD_BALANCER_ADDRESS: &str = "192.0.2.200";

#[derive(Clone, Copy, Default)]
pub struct Faults {
    pub istiod_is_down: bool,
    pub gateways_are_down: bool,
    /// The load balancer gives a new Service no address.
    pub no_address: bool,
}

pub struct Sail {
    pub faults: Mutex<Faults>,
    spoke: Arc<ApiServer>,
    /// The `Istio` from which istiod's objects were last made.
    installed: Mutex<Option<Value>>,
    /// Whether istiod was ready when a gateway's pods were made, by its Deployment's UID and template.
    injected: Mutex<HashMap<String, bool>>,
}

impl Agents {
    pub fn start_sail(&self, spoke: &Arc<ApiServer>) -> Arc<Sail> {
        let (faults, installed, injected) = Default::default();
        let sail = Arc::new(Sail { faults, spoke: spoke.clone(), installed, injected });
        let polled = sail.clone();
        self.poll(&format!("Sail of {}", spoke.name), move || {
            let sail = polled.clone();
            async move { sail.pass().await }
        });
        sail
    }
}

impl Sail {
    async fn pass(&self) -> Result<()> {
        let faults = *self.faults.lock();
        // Gateways go first, so that one that came before istiod was ready is seen so.
        self.run_gateways(faults).await?;
        if !faults.no_address {
            self.give_addresses().await?;
        }
        let cni = self.default_of(ISTIO_CNI).await?;
        if let Some(cni) = &cni {
            self.set_status(ISTIO_CNI, cni, status(cni, &[("Reconciled", None), ("Ready", None)])).await?;
        }
        match self.default_of(ISTIO).await? {
            Some(istio) => self.reconcile(&istio, cni.is_some(), faults).await,
            None => self.uninstall().await,
        }
    }

    async fn default_of(&self, kind: Kind) -> Result<Option<Value>> {
        self.spoke.all(kind).find("default").await
    }

    async fn reconcile(&self, istio: &Value, has_cni: bool, faults: Faults) -> Result<()> {
        let spec = &istio["spec"];
        let is_installed =
            self.installed.lock().as_ref().is_some_and(|old| {
                old["metadata"]["uid"] == istio["metadata"]["uid"] && old["spec"] == *spec
            });
        if !is_installed {
            self.installation(spec).await?.apply(&self.spoke).await?;
            *self.installed.lock() = Some(istio.clone());
        }
        let istiod = self.spoke.within(DEPLOYMENT, text(&spec["namespace"])).get(ISTIOD).await?;
        self.set_pods(&istiod, !faults.istiod_is_down).await?;

        let not_ready = faults.istiod_is_down.then_some(("IstiodNotReady", "not all istiod pods are ready"));
        let lacks_cni = (spec["values"]["pilot"]["cni"]["enabled"] == true && !has_cni)
            .then_some(("IstioCNINotFound", "IstioCNI resource does not exist"));
        let conditions = [("Reconciled", None), ("Ready", not_ready), ("DependenciesHealthy", lacks_cni)];
        let mut status = status(istio, &conditions);
        status["activeRevisionName"] = "default".into();
        self.set_status(ISTIO, istio, status).await
    }

    async fn installation(&self, spec: &Value) -> Result<Installation> {
        let (namespace, values) = (text(&spec["namespace"]), &spec["values"]);
        // An istiod that starts without `cacerts` signs for itself.
        let roots = match self.spoke.within(SECRET, namespace).find("cacerts").await? {
            Some(cacerts) => decode(&cacerts["data"]["ca.crt"])?,
            None => Pair::root("self-signed")?.certificate,
        };
        Ok(Installation {
            namespace: namespace.into(),
            version: text(&spec["version"]).trim_start_matches('v').into(),
            cluster_id: values["global"]["multiCluster"]["clusterName"]
                .as_str()
                .unwrap_or("Kubernetes")
                .into(),
            network: text(&values["global"]["network"]).into(),
            trust_domain: values["meshConfig"]["trustDomain"].as_str().unwrap_or("cluster.local").into(),
            trust_domain_aliases: Vec::new(),
            roots: Some(roots),
        })
    }

    /// The published roots stay, since istiod made them and Sail did not.
    async fn uninstall(&self) -> Result<()> {
        let Some(istio) = self.installed.lock().clone() else { return Ok(()) };
        let namespace = text(&istio["spec"]["namespace"]);
        for (kind, name) in
            [(DEPLOYMENT, ISTIOD), (CONFIG_MAP, "istio"), (CONFIG_MAP, "istio-sidecar-injector")]
        {
            self.spoke.within(kind, namespace).delete(name).await?;
        }
        *self.installed.lock() = None;
        Ok(())
    }

    /// A pod that istiod did not inject keeps the image `auto`, and never starts.
    async fn run_gateways(&self, faults: Faults) -> Result<()> {
        let deployments = self.spoke.all(DEPLOYMENT).list("").await?;
        let can_inject = (deployments.iter()).any(|deployment| {
            name(deployment) == ISTIOD && deployment["status"]["readyReplicas"].is_number()
        });
        for deployment in &deployments {
            let template = &deployment["spec"]["template"];
            if template["metadata"]["annotations"]["inject.istio.io/templates"] == "gateway" {
                let pods = format!("{} {template}", deployment["metadata"]["uid"]);
                let is_injected = *self.injected.lock().entry(pods).or_insert(can_inject);
                self.set_pods(deployment, is_injected && !faults.gateways_are_down).await?;
            }
        }
        Ok(())
    }

    async fn give_addresses(&self) -> Result<()> {
        for service in self.spoke.all(SERVICE).list("").await? {
            if service["spec"]["type"] == "LoadBalancer" {
                let ingress = json!([{"ip": LOAD_BALANCER_ADDRESS, "ipMode": "VIP"}]);
                self.set_status(SERVICE, &service, json!({"loadBalancer": {"ingress": ingress}})).await?;
            }
        }
        Ok(())
    }

    async fn set_pods(&self, deployment: &Value, are_ready: bool) -> Result<()> {
        let replicas = &deployment["spec"]["replicas"];
        let ready = are_ready.then_some(replicas);
        let status = json!({
            "observedGeneration": deployment["metadata"]["generation"],
            "replicas": replicas,
            "updatedReplicas": replicas,
            "readyReplicas": ready,
            "availableReplicas": ready,
        });
        self.set_status(DEPLOYMENT, deployment, status).await
    }

    /// It writes only a change, so that a test can tell that nobody touched an object.
    async fn set_status(&self, kind: Kind, object: &Value, status: Value) -> Result<()> {
        let mut fields = status.as_object().into_iter().flatten();
        if fields.any(|(field, value)| object["status"][field] != *value) {
            self.spoke.within(kind, namespace(object)).patch_status(name(object), status).await?;
        }
        Ok(())
    }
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

//! Stands in for what Istio needs on a spoke: the pods of istiod and of gateways, and a load balancer.
//!
//! No process starts, so a pod is only a count in a status. But the API server is asked whether it would admit one.

use super::{Faults, set_status};
use crate::{
    kinds::{DEPLOYMENT, POD, SERVICE},
    objects::{code, name, namespace, text},
    server::ApiServer,
};
use crate::{
    objects::items,
    standin::gateway::{self, GatewayAddress},
};
use anyhow::Result;
use kube::api::PatchParams;
use mesh_api::istio::ISTIOD;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::collections::HashMap;

/// No image with this in its name can be pulled.
pub const MISSING_IMAGE: &str = "no-such-image";

#[derive(Default)]
pub struct Workloads {
    /// Of the load balancer, and of any node.
    pub address: GatewayAddress,
    /// Whether an istiod was ready when a Deployment's pods were made, by its UID and template.
    admitted: Mutex<HashMap<String, bool>>,
}

enum NewPods {
    Run,
    CannotStart,
    Refused(String),
}

impl Workloads {
    pub async fn run(&self, spoke: &ApiServer, faults: Faults) -> Result<()> {
        let deployments = spoke.all(DEPLOYMENT).list("").await?;
        let is_ready_istiod = |it: &Value| name(it) == ISTIOD && it["status"]["readyReplicas"].is_number();
        let can_inject = deployments.iter().any(is_ready_istiod);
        for deployment in &deployments {
            let annotations = &deployment["spec"]["template"]["metadata"]["annotations"];
            let (is_down, is_injected) = match name(deployment) {
                ISTIOD => (faults.istiod_is_down, true),
                _ if annotations["inject.istio.io/templates"] == "gateway" => {
                    (faults.gateways_are_down, can_inject)
                }
                _ => continue,
            };
            let new_pods = self.make_pods(spoke, deployment, is_injected).await?;
            set_status(spoke, DEPLOYMENT, deployment, status(deployment, &new_pods, is_down)).await?;
        }
        if faults.no_address {
            return Ok(());
        }
        for service in spoke.all(SERVICE).list("").await? {
            for port in items(&service["spec"]["ports"]).iter().filter(|port| port["port"] == gateway::PORT) {
                for number in [&port["port"], &port["nodePort"]].into_iter().filter_map(Value::as_u64) {
                    self.address.open(number.try_into()?).await?;
                }
            }
            if service["spec"]["type"] == "LoadBalancer" {
                let ingress = json!([{"ip": self.address.ip, "ipMode": "VIP"}]);
                set_status(spoke, SERVICE, &service, json!({"loadBalancer": {"ingress": ingress}})).await?;
            }
        }
        Ok(())
    }

    /// A gateway's pod that no istiod has injected never gets ready.
    async fn make_pods(&self, spoke: &ApiServer, deployment: &Value, is_injected: bool) -> Result<NewPods> {
        let mut pod = deployment["spec"]["template"].clone();
        let key = format!("{} {pod}", deployment["metadata"]["uid"]);
        if !self.admitted.lock().contains_key(&key) {
            pod["metadata"]["name"] = name(deployment).into();
            let dry_run = PatchParams::apply("stand-in").dry_run();
            match spoke.within(POD, namespace(deployment)).apply_as(&dry_run, &pod).await {
                Err(refusal) if code(&refusal).is_some() => return Ok(NewPods::Refused(refusal.to_string())),
                answer => answer?,
            };
        }
        let was_injected = *self.admitted.lock().entry(key).or_insert(is_injected);
        let can_pull = !text(&pod["spec"]["containers"][0]["image"]).contains(MISSING_IMAGE);
        Ok(if was_injected && can_pull { NewPods::Run } else { NewPods::CannotStart })
    }
}

/// The old pods stay available for as long as the new ones are not.
fn status(deployment: &Value, new_pods: &NewPods, is_down: bool) -> Value {
    let (replicas, is_updated) = (&deployment["spec"]["replicas"], matches!(new_pods, NewPods::Run));
    let ready = match (is_down, is_updated) {
        (true, _) => &Value::Null,
        (false, true) => replicas,
        (false, false) => &deployment["status"]["readyReplicas"],
    };
    let conditions = match new_pods {
        NewPods::Refused(message) => json!([{
            "type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": message,
            "lastTransitionTime": "2026-01-01T00:00:00Z", "lastUpdateTime": "2026-01-01T00:00:00Z",
        }]),
        NewPods::Run | NewPods::CannotStart => Value::Null,
    };
    json!({
        "observedGeneration": deployment["metadata"]["generation"],
        "replicas": replicas,
        "updatedReplicas": is_updated.then_some(replicas),
        "readyReplicas": ready,
        "availableReplicas": ready,
        "conditions": conditions,
    })
}

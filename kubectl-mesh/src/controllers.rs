//! Whether the controllers run. A dead one leaves its last status behind, so that alone cannot tell.

use crate::hub::Hub;
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{apps::v1::Deployment, coordination::v1::Lease};
use mesh_api::Controller;
use mesh_model::base::Mesh;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A Lease has the time of the controller's machine, and this one's clock may differ.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(30);

/// Each list is `None` if it is forbidden.
#[derive(Default)]
pub struct Installation {
    pub namespace: String,
    pub leases: Option<Vec<Value>>,
    pub deployments: Option<Vec<Value>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Liveness {
    Running,
    Down,
    /// The controller's Lease cannot be read, or the controller runs without one.
    Unknown,
}

impl Installation {
    pub async fn fetch(hub: &Hub) -> Result<Self> {
        let namespace = Some(hub.controller_namespace.as_str());
        let (leases, deployments) =
            futures::try_join!(hub.list::<Lease>(namespace, ""), hub.list::<Deployment>(namespace, ""))?;
        Ok(Self { namespace: hub.controller_namespace.clone(), leases, deployments })
    }

    /// A controller that was switched off leaves its Lease behind, while the others keep their Deployments. They
    /// also take its summary off each mesh, which they do not for one whose Deployment was merely deleted.
    pub fn is_switched_off<'a>(
        &self,
        controller: Controller,
        meshes: impl IntoIterator<Item = &'a Mesh>,
    ) -> bool {
        let is_deployed = |controller| find(&self.deployments, controller).is_some();
        let has_summary = meshes.into_iter().any(|mesh| mesh.status.has_report_of(controller));
        !is_deployed(controller) && !has_summary && Controller::ALL.into_iter().any(is_deployed)
    }

    pub fn liveness(&self, controller: Controller, now: Timestamp) -> Liveness {
        let lease = find(&self.leases, controller).and_then(|lease| Lease::deserialize(lease).ok()?.spec);
        let Some(lease) = lease else {
            // A pod that never started has taken no Lease. A status leaves out a count of zero.
            let status = find(&self.deployments, controller).map(|deployment| &deployment["status"]);
            let has_no_pod = status.is_some_and(|status| {
                status["unavailableReplicas"].is_number() && status["availableReplicas"].is_null()
            });
            return if has_no_pod { Liveness::Down } else { Liveness::Unknown };
        };
        let term = SignedDuration::from_secs(lease.lease_duration_seconds.unwrap_or_default().into());
        let has_holder = lease.holder_identity.is_some_and(|holder| !holder.is_empty());
        let is_fresh = lease.renew_time.is_some_and(|time| now.duration_since(time.0) <= term + CLOCK_SKEW);
        if has_holder && is_fresh { Liveness::Running } else { Liveness::Down }
    }

    pub fn why_unknown(&self) -> String {
        match self.leases {
            None => format!("you may not list Leases in {}", self.namespace),
            Some(_) => format!("no Lease in {}; see --controller-namespace", self.namespace),
        }
    }
}

fn find(objects: &Option<Vec<Value>>, controller: Controller) -> Option<&Value> {
    objects.iter().flatten().find(|object| object["metadata"]["name"] == controller.manager())
}

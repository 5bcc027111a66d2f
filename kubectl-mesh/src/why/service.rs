//! What the two clusters themselves show of the Service that is called.

use crate::cli::{Connection, ServiceName, WhyArgs};
use crate::hub::{Hub, Seen};
use anyhow::Result;
use k8s_openapi::api::{
    core::v1::{Pod, Service},
    discovery::v1::EndpointSlice,
};
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::BTreeSet;

/// A fact, or why it could not be seen.
pub type Fact<T> = Result<T, String>;

pub struct ServiceFacts {
    pub name: ServiceName,
    pub is_on_caller: Fact<bool>,
    pub is_on_callee: Fact<bool>,
    pub ready_endpoints: Fact<usize>,
    /// The names of the ready pods that Istio has no part in.
    pub without_sidecar: Fact<Vec<String>>,
}

impl ServiceFacts {
    /// Returns `None` if no Service was named.
    pub async fn fetch(connection: &Connection, args: &WhyArgs) -> Result<Option<Self>> {
        let Some(name) = args.service.clone() else { return Ok(None) };
        let mut facts = Self::unseen(name);
        if let Some(context) = &args.from_context {
            let caller = Hub::connect_to_member(connection, context).await?;
            facts.is_on_caller = find_service(&caller, &facts.name).await?.map(|found| found.is_some());
        }
        if let Some(context) = &args.to_context {
            facts.look_at_callee(&Hub::connect_to_member(connection, context).await?).await?;
        }
        Ok(Some(facts))
    }

    pub fn unseen(name: ServiceName) -> Self {
        let needs = |flag| format!("pass {flag} to look");
        Self {
            name,
            is_on_caller: Err(needs("--from-context")),
            is_on_callee: Err(needs("--to-context")),
            ready_endpoints: Err(needs("--to-context")),
            without_sidecar: Err(needs("--to-context")),
        }
    }

    async fn look_at_callee(&mut self, callee: &Hub) -> Result<()> {
        let service = find_service(callee, &self.name).await?;
        self.is_on_callee = service.clone().map(|found| found.is_some());
        let ServiceName { name, namespace } = &self.name;
        let slices: Fact<Vec<EndpointSlice>> =
            list(callee, namespace, &format!("kubernetes.io/service-name={name}")).await?;
        let ready = slices.map(|slices| {
            let endpoints = slices.into_iter().flat_map(|slice| slice.endpoints);
            Vec::from_iter(
                endpoints.filter(|it| it.conditions.as_ref().and_then(|it| it.ready) != Some(false)),
            )
        });
        self.ready_endpoints = ready.as_ref().map(Vec::len).map_err(Clone::clone);

        let selector = service.ok().flatten().and_then(|service| service.spec?.selector).unwrap_or_default();
        let selector = Vec::from_iter(selector.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
        let pods: Fact<Vec<Pod>> = list(callee, namespace, &selector).await?;
        self.without_sidecar = ready.and_then(|ready| {
            let serving: BTreeSet<_> =
                ready.into_iter().filter_map(|endpoint| endpoint.target_ref?.name).collect();
            let bare = pods?.into_iter().filter(|pod| !is_in_mesh(pod)).map(|pod| pod.name_any());
            Ok(bare.filter(|name| serving.contains(name)).collect())
        });
        Ok(())
    }
}

/// istiod passes through a gateway only what has mutual TLS, and goes by these marks.
fn is_in_mesh(pod: &Pod) -> bool {
    pod.labels().get("security.istio.io/tlsMode").is_some_and(|mode| mode == "istio")
        || pod.annotations().get("ambient.istio.io/redirection").is_some_and(|state| state == "enabled")
}

async fn find_service(cluster: &Hub, service: &ServiceName) -> Result<Fact<Option<Service>>> {
    let path = format!("{}/{}", Service::url_path(&(), Some(&service.namespace)), service.name);
    Ok(match cluster.get(&path).await? {
        Seen::Found(found) => Ok(Some(serde_json::from_value(found)?)),
        Seen::Missing => Ok(None),
        Seen::Forbidden => Err("you may not get the Service".into()),
    })
}

async fn list<K: Resource<DynamicType = ()> + DeserializeOwned>(
    cluster: &Hub,
    namespace: &str,
    selector: &str,
) -> Result<Fact<Vec<K>>> {
    let query = format!("labelSelector={}", selector.replace('=', "%3D"));
    Ok(match cluster.list::<K>(Some(namespace), &query).await? {
        Some(items) => Ok(serde_json::from_value(Value::Array(items))?),
        None => Err(format!("you may not list {}", K::plural(&()))),
    })
}

//! A spoke whose istiod reads one source, for the tests of the link agent.

use crate::prelude::*;
use mesh_e2e::{
    links::group_in,
    server::ApiServer,
    standin::{
        istiod::Istiod,
        kubelet::{Kubelet, Pod},
    },
};
use std::{collections::BTreeMap, sync::Arc};
use tokio::net::TcpSocket;

pub const CONTROL_PLANE: &str = "istio-system";

pub fn probing_often(spokes: &[&str]) -> Options {
    let mut options = Options::spokes(spokes);
    options.agent_args.push("--probe-interval=1s".into());
    options
}

/// It is bound and does not listen, so nothing else can take the port.
pub struct ClosedPort {
    pub url: String,
    _socket: TcpSocket,
}

impl ClosedPort {
    pub fn new() -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind("127.0.0.1:0".parse()?)?;
        Ok(Self { url: format!("https://{}", socket.local_addr()?), _socket: socket })
    }
}

pub struct Reader<'a> {
    pub spoke: &'a ApiServer,
    pub kubelet: &'a Kubelet,
    pub source: &'a ApiServer,
    pub istiod: Istiod,
    first_secrets: BTreeMap<String, Value>,
}

impl<'a> Reader<'a> {
    /// Starts an istiod, and notes the remote secrets once it has the source's endpoints.
    pub async fn start(sandbox: &'a Sandbox, reader: &str, source: &str) -> Result<Self> {
        let spoke = sandbox.spoke(reader)?;
        let istiod = Istiod::start(spoke, CONTROL_PLANE).await?;
        istiod.sees(source, &format!("default/on-{source}")).await?;
        Ok(Self {
            spoke,
            kubelet: sandbox.kubelet(reader)?,
            source: sandbox.spoke(source)?,
            istiod,
            first_secrets: remote_secrets(spoke).await?,
        })
    }

    /// The remote secrets are the first ones, and istiod has never lost the source.
    pub async fn check_untouched(&self) -> Result<()> {
        let secrets = remote_secrets(self.spoke).await?;
        ensure!(secrets == self.first_secrets, "the remote secrets changed: {:?}", secrets.keys());
        ensure!(self.istiod.gaps().is_empty(), "{:?}", self.istiod.gaps());
        let source = &self.source.name;
        let slices = self.istiod.peers()[source].endpoint_slices();
        check!(slices.contains(&format!("default/on-{source}")), "istiod has only {slices:?}")
    }

    /// The same, and istiod hears of a new endpoint.
    pub async fn check_flows(&self) -> Result<()> {
        let slice = json!({"metadata": {"generateName": "new-"}, "addressType": "IPv4", "endpoints": []});
        let slice = self.source.within(ENDPOINT_SLICE, "default").create(&slice).await?;
        self.istiod.sees(&self.source.name, &format!("default/{}", name(&slice))).await?;
        self.check_untouched().await
    }

    /// Waits until what last worked for the source passes `check`.
    pub async fn uses(&self, what: &str, check: impl Fn(&link::Credential) -> bool) -> Result<()> {
        let source = &self.source.name;
        let selector = format!("{}=last-good,{}={source}", labels::CONTENT, labels::CLUSTER_NAME);
        until(&format!("the agent use {what}"), async || {
            let secrets = self.spoke.within(SECRET, CONTROL_PLANE).list(&selector).await?;
            let link =
                group_in(secrets.first().context("nothing has worked")?, None).links.into_values().next();
            check!(link.and_then(|link| link.credential).is_some_and(|credential| check(&credential)))
        })
        .await
    }

    /// Kills both replicas, and ends their Lease so that the next ones need not wait it out.
    pub async fn kill_agents(&self) -> Result<()> {
        self.kubelet.hold_down().await;
        self.spoke
            .within(LEASE, CONTROL_PLANE)
            .patch(link::AGENT, json!({"spec": {"holderIdentity": null}}))
            .await?;
        self.kubelet.release().await;
        Ok(())
    }

    /// Waits until two replicas are ready and exactly one of them leads.
    pub async fn leader(&self) -> Result<Arc<Pod>> {
        until("one leader", async || {
            let mut leaders = Vec::new();
            for pod in self.kubelet.ready_pods(2).await? {
                if pod.metric("leader ").await? == 1.0 {
                    leaders.push(pod);
                }
            }
            ensure!(leaders.len() == 1, "{} replicas lead", leaders.len());
            Ok(leaders.remove(0))
        })
        .await
    }

    /// Waits until the leader's series passes `check`.
    pub async fn measures(&self, series: &str, check: impl Fn(f64) -> bool) -> Result<()> {
        until(&format!("the right {series}"), async || {
            let value = self.leader().await?.metric(series).await?;
            check!(check(value), "it is {value}")
        })
        .await
    }
}

/// The UID and data of each, by name.
pub async fn remote_secrets(spoke: &ApiServer) -> Result<BTreeMap<String, Value>> {
    let secrets = spoke.within(SECRET, CONTROL_PLANE).list("istio/multiCluster=true").await?;
    let entry = |secret: &Value| (name(secret).into(), json!([secret["metadata"]["uid"], secret["data"]]));
    Ok(secrets.iter().map(entry).collect())
}

/// Waits for the hub's gauge about one cluster of `team/prod`.
pub async fn hub_measures(sandbox: &Sandbox, gauge: &str, cluster: &str, expected: f64) -> Result<()> {
    let series = format!(r#"{gauge}{{mesh_namespace="team",mesh="prod",managed_cluster="{cluster}"}}"#);
    until(&format!("{series} be {expected}"), async || {
        let value = sandbox.replica(Controller::Manifestwork)?.metric(&series).await?;
        check!(value == expected, "it is {value}")
    })
    .await
}

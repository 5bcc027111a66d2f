//! Faults that no probe shows. After each, either the link works again on both replicas, or `Ready` names the fix.

use crate::{
    prelude::*,
    reader::{CONTROL_PLANE, Reader, probing_often},
    refusals::{POLICY, POLICY_BINDING},
};
use mesh_e2e::{
    proxy::Proxy,
    standin::istiod::{Installation, Istiod},
};
use mesh_model::link_agent::secrets::IDENTITY_NAME;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// A load balancer forgets its connections, and closes none.
    MuteConnections,
    BlackHole,
    /// It keeps its connections, and the other replica goes on.
    FrozenPublisher,
    UpdatesDenied,
    TruncatedIdentity,
    KilledPublishers,
}

/// `a` reads `b` through a load balancer, with one istiod on each replica of its link agent.
struct Soak<'a> {
    sandbox: &'a Sandbox,
    mesh: Mesh<'a>,
    reader: Reader<'a>,
    balancer: Proxy,
    istiods: Vec<Istiod>,
}

#[tokio::test]
async fn soak_each_fault_is_mended_or_named() -> Result<()> {
    use Fault::*;
    let seed = std::env::var("MESH_CHAOS_SEED").map_or(Ok(1), |seed| seed.parse())?;
    let mut faults =
        [MuteConnections, BlackHole, FrozenPublisher, UpdatesDenied, TruncatedIdentity, KilledPublishers];
    fastrand::Rng::with_seed(seed).shuffle(&mut faults);
    let mut options = probing_often(&["a", "b"]);
    options.agent_args.push("--watch-silence=4s".into());
    let test = async |sandbox: &Sandbox| {
        let soak = Soak::start(sandbox).await?;
        for fault in faults {
            soak.suffer(fault).await.with_context(|| format!("{fault:?} of {faults:?}, with seed {seed}"))?;
            soak.mesh.says_of("a", "LinksHealthy", "Linked").await?;
        }
        Ok(())
    };
    options.run(test).await
}

impl<'a> Soak<'a> {
    async fn start(sandbox: &'a Sandbox) -> Result<Self> {
        let balancer = Proxy::to(sandbox.spoke("b")?.port).await?;
        let url = format!("https://127.0.0.1:{}", balancer.port);
        sandbox.hub.all(CLUSTER).annotate("b", labels::API_SERVER, url).await?;
        sandbox.publishers("b")?.extra_args.lock().push("--sign-of-life=1s".into());
        let mesh = sandbox.mesh(json!({})).await?;
        mesh.converged(&["a", "b"]).await?;
        let (reader, mut istiods) = (Reader::start(sandbox, "a", "b").await?, Vec::new());
        for pod in reader.kubelet.ready_pods(2).await? {
            let istiod = Istiod::start_at(reader.spoke, CONTROL_PLANE, Some(pod.port)).await?;
            istiod.synced(&["b"]).await?;
            istiods.push(istiod);
        }
        Ok(Self { sandbox, mesh, reader, balancer, istiods })
    }

    async fn suffer(&self, fault: Fault) -> Result<()> {
        let (publishers, lists) = (self.sandbox.publishers("b")?, self.lists());
        match fault {
            Fault::MuteConnections => self.balancer.mute_open_connections(),
            Fault::BlackHole => {
                self.balancer.set_silent(true);
                self.is_named(&["istiod's watches stay silent", "the connection times out"]).await?;
                self.balancer.set_silent(false);
            }
            Fault::FrozenPublisher => {
                let frozen = publishers.ready_pods(2).await?.remove(0);
                frozen.process.lock().signal("STOP")?;
                self.flows_on_both_replicas().await?;
                frozen.process.lock().signal("CONT")?;
            }
            Fault::UpdatesDenied => self.rotate_while_updates_are_denied().await?,
            Fault::TruncatedIdentity => self.truncate_identity().await?,
            Fault::KilledPublishers => publishers.kill_all(),
        }
        self.flows_on_both_replicas().await?;
        // A new publisher does not know what came before it.
        check!(self.lists() == lists || matches!(fault, Fault::KilledPublishers), "istiod had to list again")
    }

    fn lists(&self) -> usize {
        self.istiods.iter().map(|istiod| istiod.peers()["b"].lists).sum()
    }

    async fn flows_on_both_replicas(&self) -> Result<()> {
        let slice = json!({"metadata": {"generateName": "new-"}, "addressType": "IPv4", "endpoints": []});
        let slice = self.reader.source.within(ENDPOINT_SLICE, "default").create(&slice).await?;
        for istiod in &self.istiods {
            istiod.sees("b", &format!("default/{}", name(&slice))).await?;
        }
        self.reader.check_untouched().await
    }

    async fn is_named(&self, causes: &[&str]) -> Result<()> {
        until(&format!("Ready name one of {causes:?}"), async || {
            let message = self.mesh.says("Ready", "LinkFailing").await?;
            let has_cause = causes.iter().any(|cause| message.contains(cause));
            check!(has_cause && message.contains("a (LinkFailing): its link to b"), "{message}")
        })
        .await
    }

    async fn rotate_while_updates_are_denied(&self) -> Result<()> {
        let (spoke, metadata) = (self.reader.spoke, json!({"name": "no-updates"}));
        let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["secrets"]});
        let spec = json!({
            "matchConstraints": {"resourceRules": [rule]},
            "validations": [{"expression": "!object.metadata.name.contains('last-good')"}],
        });
        spoke.all(POLICY).create(&json!({"metadata": metadata, "spec": spec})).await?;
        let spec = json!({"policyName": "no-updates", "validationActions": ["Deny"]});
        spoke.all(POLICY_BINDING).create(&json!({"metadata": metadata, "spec": spec})).await?;
        let secrets = spoke.within(SECRET, CONTROL_PLANE);
        until("the policy in force", async || {
            check!(
                secrets
                    .label("multicluster-mesh-last-good-b", "try", fastrand::u32(..).to_string())
                    .await
                    .is_err()
            )
        })
        .await?;
        let token = self.sandbox.rotate("b").await?;
        self.is_named(&["the cluster refuses its link agent's Secret"]).await?;
        spoke.all(POLICY_BINDING).delete("no-updates").await?;
        spoke.all(POLICY).delete("no-updates").await?;
        self.reader.uses("the new token", |used| used.token == token).await
    }

    async fn truncate_identity(&self) -> Result<()> {
        let secrets = self.reader.spoke.within(SECRET, CONTROL_PLANE);
        let whole = secrets.get(IDENTITY_NAME).await?["data"].take();
        secrets
            .patch(IDENTITY_NAME, json!({"data": {"tls.crt": encode(&decode(&whole["tls.crt"])?[..200])}}))
            .await?;
        until("the identity as it was", async || check!(secrets.get(IDENTITY_NAME).await?["data"] == whole))
            .await
    }
}

#[tokio::test]
async fn an_istiod_that_runs_and_does_not_watch_is_named_and_a_policy_only_explains_that() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        let (spoke, mesh) = (sandbox.spoke("a")?, sandbox.mesh(json!({})).await?);
        Installation { network: String::new(), ..Installation::fitting("a") }.apply(spoke).await?;
        mesh.converged(&["a", "b"]).await?;
        let fails_with = async |part: &str| {
            until(part, async || {
                check!(mesh.says_of("a", "LinksHealthy", "LinkFailing").await?.contains(part))
            })
            .await
        };

        let running = json!({"replicas": 1, "readyReplicas": 1, "availableReplicas": 1});
        spoke.within(DEPLOYMENT, CONTROL_PLANE).patch_status("istiod", running).await?;
        fails_with("its istiod runs, and does not watch").await?;
        let spec =
            json!({"podSelector": {}, "policyTypes": ["Egress"], "egress": [{"ports": [{"port": 6443}]}]});
        let policy = json!({"metadata": {"name": "strict"}, "spec": spec});
        spoke.within(NETWORK_POLICY, CONTROL_PLANE).create(&policy).await?;
        fails_with(
            "a NetworkPolicy keeps its istiod from the link agent; allow istiod's egress to port 8443",
        )
        .await?;

        // Nothing enforces the policy here, as on many clusters.
        let _watching = mesh.istiod("a").await?;
        mesh.says_of("a", "LinksHealthy", "Linked").await.map(drop)
    };
    probing_often(&["a", "b"]).run(test).await
}

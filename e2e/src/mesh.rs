//! One mesh, as its author and its clusters see it.

use crate::{
    Sandbox, check,
    install::NAMESPACE,
    kinds::{CERTIFICATE, CONFIG_MAP, ENDPOINT_SLICE, MESH, MSA, SECRET, WORK},
    links::{data_of, group_in, kubeconfig_of},
    objects::{Objects, code, decode, items, name, namespace, text},
    pki::{Pair, fingerprints},
    server::connect,
    standin::istiod::Istiod,
    until,
};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use mesh_api::{
    labels,
    link::{self, SealingKey},
    names::MeshKey,
    records::RootPhase,
    spec::Mode,
    status::{Condition, ConditionStatus, MeshStatus},
};
use mesh_model::agent::secrets::SEALING_KEY_NAME;
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub struct Mesh<'a> {
    sandbox: &'a Sandbox,
    pub key: MeshKey,
    pub control_plane: String,
}

impl Sandbox {
    /// The mesh `team/prod` on the set `fleet`, with `spec` on top.
    pub async fn mesh(&self, spec: Value) -> Result<Mesh<'_>> {
        self.bind("team", "fleet").await?;
        self.mesh_named("team", "prod", spec).await
    }

    /// It binds nothing. Unless `spec` says otherwise, no withdrawal needs confirmation, and a rollout goes on
    /// as soon as a cluster is healthy.
    pub async fn mesh_named(&self, namespace: &str, name: &str, mut spec: Value) -> Result<Mesh<'_>> {
        spec["clusterSet"] = spec["clusterSet"].as_str().unwrap_or("fleet").into();
        spec["confirmBulkWithdrawal"] = spec["confirmBulkWithdrawal"].as_bool().unwrap_or(false).into();
        spec["rollout"]["minReady"] = spec["rollout"]["minReady"].as_str().unwrap_or("0s").into();
        // Relayed is left to the CRD's default.
        if self.mode == Mode::Direct && spec["security"]["discovery"]["mode"].is_null() {
            spec["security"]["discovery"]["mode"] = json!(Mode::Direct);
        }
        self.hub.within(MESH, namespace).create(&json!({"metadata": {"name": name}, "spec": spec})).await?;
        self.existing_mesh(namespace, name).await
    }

    pub async fn existing_mesh(&self, namespace: &str, name: &str) -> Result<Mesh<'_>> {
        let mesh = self.hub.within(MESH, namespace).get(name).await?;
        let control_plane = text(&mesh["spec"]["controlPlane"]["namespace"]).into();
        Ok(Mesh { sandbox: self, key: MeshKey::new(namespace, name), control_plane })
    }
}

impl Mesh<'_> {
    pub fn api(&self) -> Objects {
        self.sandbox.hub.within(MESH, &self.key.namespace)
    }

    pub fn selector(&self) -> String {
        format!("{}={},{}={}", labels::MESH_NAMESPACE, self.key.namespace, labels::MESH_NAME, self.key.name)
    }

    pub async fn edit(&self, spec: Value) -> Result<()> {
        self.api().patch(&self.key.name, json!({"spec": spec})).await.map(drop)
    }

    pub async fn delete(&self) -> Result<()> {
        self.api().delete(&self.key.name).await
    }

    /// Waits for `Withdrawing` to have this reason, and returns the withdrawal's ID.
    pub async fn withdrawing(&self, reason: &str) -> Result<String> {
        self.says("Withdrawing", reason).await?;
        Ok(self.status().await?.withdrawal.context("no status.withdrawal")?.id)
    }

    pub async fn confirm(&self, id: &str) -> Result<()> {
        self.api().annotate(&self.key.name, labels::CONFIRM_WITHDRAWAL, id).await.map(drop)
    }

    pub async fn status(&self) -> Result<MeshStatus> {
        Ok(serde_json::from_value(self.api().get(&self.key.name).await?["status"].take())?)
    }

    /// One of the mesh's own conditions, if it is about the current generation.
    pub async fn condition(&self, type_: &str) -> Result<Condition> {
        let mesh = self.api().get(&self.key.name).await?;
        let found = items(&mesh["status"]["conditions"]).iter().find(|condition| condition["type"] == type_);
        let condition: Condition = serde_json::from_value(found.context("no such condition")?.clone())?;
        ensure!(condition.observed_generation == mesh["metadata"]["generation"].as_i64(), "{type_} is stale");
        Ok(condition)
    }

    /// Waits for one of the mesh's own conditions to have this reason, and returns its message.
    pub async fn says(&self, type_: &str, reason: &str) -> Result<String> {
        until(&format!("{type_} of {} say {reason}", self.key), async || {
            let condition = self.condition(type_).await?;
            ensure!(condition.reason == reason, "{condition:?}");
            Ok(condition.message)
        })
        .await
    }

    /// The same for a cluster's condition.
    pub async fn says_of(&self, cluster: &str, type_: &str, reason: &str) -> Result<String> {
        until(&format!("{type_} of {cluster} say {reason}"), async || {
            let status = self.status().await?;
            let entry = status.cluster_status.iter().find(|entry| &*entry.cluster_name == cluster);
            let found =
                entry.and_then(|entry| entry.conditions.iter().find(|condition| condition.type_ == type_));
            ensure!(found.is_some_and(|condition| condition.reason == reason), "{found:?}");
            Ok(found.map(|condition| condition.message.clone()).unwrap_or_default())
        })
        .await
    }

    pub async fn ready(&self) -> Result<()> {
        until(&format!("{} ready", self.key), async || {
            let ready = self.condition("Ready").await?;
            ensure!(ready.status == ConditionStatus::True, "{}: {}", ready.reason, ready.message);
            Ok(())
        })
        .await
    }

    /// The sandbox's, once the mesh is gone.
    pub async fn mode(&self) -> Result<Mode> {
        let Some(mut mesh) = self.api().find(&self.key.name).await? else { return Ok(self.sandbox.mode) };
        Ok(serde_json::from_value(mesh["spec"]["security"]["discovery"]["mode"].take())?)
    }

    /// The `content` label of the works that carry tokens to a reader.
    pub async fn token_content(&self) -> Result<&'static str> {
        Ok(match self.mode().await? {
            Mode::Relayed => link::LINKS,
            Mode::Direct => "peers",
        })
    }

    /// The name of the first of those works.
    pub async fn first_token_work(&self) -> Result<String> {
        Ok(self.key.name_for(&format!("{}-0", self.token_content().await?)))
    }

    /// A kubeconfig for each source whose token the cluster was sent, by ID. It names the source itself, in
    /// either mode.
    pub async fn held_by(&self, cluster: &str) -> Result<BTreeMap<String, String>> {
        if self.mode().await? == Mode::Direct {
            return self.remote_secrets(cluster).await;
        }
        let selector = format!("{}={}", labels::CONTENT, link::LINKS);
        let secrets = self.secrets_of(cluster, &selector, link::LINKS).await?;
        let key = self.sealing_key(cluster).await?;
        let links = secrets.iter().flat_map(|secret| group_in(secret, key.as_ref()).links.into_values());
        links
            .filter_map(|link| link.credential)
            .map(|credential| Ok((credential.id.clone(), kubeconfig_of(&credential)?)))
            .collect()
    }

    /// The key that the cluster's link agent has now.
    pub async fn sealing_key(&self, cluster: &str) -> Result<Option<SealingKey>> {
        let Ok(spoke) = self.sandbox.spoke(cluster) else {
            return Ok(self.sandbox.agents.sealing_key(cluster, &self.control_plane));
        };
        let secret = spoke.within(SECRET, &self.control_plane).find(SEALING_KEY_NAME).await?;
        Ok(secret.and_then(|secret| SealingKey::from_data(&data_of(&secret))))
    }

    /// The kubeconfigs that the cluster's istiod sees, by ID. In `Relayed` they name the relay, and only a
    /// spoke has any.
    pub async fn remote_secrets(&self, cluster: &str) -> Result<BTreeMap<String, String>> {
        let secrets = self.secrets_of(cluster, "istio/multiCluster=true", "peers").await?;
        let data = secrets.iter().filter_map(|secret| secret["data"].as_object()).flatten();
        data.map(|(id, kubeconfig)| Ok((id.clone(), decode(kubeconfig)?))).collect()
    }

    /// Those with these labels on a spoke itself, and otherwise those in its works with this content.
    async fn secrets_of(&self, cluster: &str, selector: &str, content: &str) -> Result<Vec<Value>> {
        match self.sandbox.spoke(cluster) {
            Ok(spoke) => spoke.within(SECRET, &self.control_plane).list(selector).await,
            Err(_) => Ok((self.works(cluster, content).await?.iter())
                .filter(|work| work["metadata"]["deletionTimestamp"].is_null())
                .flat_map(|work| items(&work["spec"]["workload"]["manifests"]).to_vec())
                .collect()),
        }
    }

    /// What the link agent on a spoke reports now.
    pub async fn report_of(&self, spoke: &str) -> Result<link::Report> {
        let config_maps = self.sandbox.spoke(spoke)?.within(CONFIG_MAP, &self.control_plane);
        Ok(serde_json::from_str(text(&config_maps.get(link::REPORT).await?["data"][link::REPORT_KEY]))?)
    }

    /// Starts a stand-in istiod in this mesh's namespace on a spoke.
    pub async fn istiod(&self, spoke: &str) -> Result<Istiod> {
        Istiod::start(self.sandbox.spoke(spoke)?, &self.control_plane).await
    }

    /// Waits until `reader` has a secret for `id` that passes `check`.
    pub async fn delivered(&self, reader: &str, id: &str, check: impl Fn(&str) -> bool) -> Result<String> {
        until(&format!("the right secret for {id} on {reader}"), async || {
            self.held_by(reader)
                .await?
                .remove(id)
                .filter(|kubeconfig| check(kubeconfig))
                .context("it has none, or another")
        })
        .await
    }

    /// Waits until `reader` has the current tokens of exactly these sources.
    pub async fn reads(&self, reader: &str, sources: &[&str]) -> Result<()> {
        until(&format!("{reader} hold exactly {sources:?}"), async || {
            let held = self.held_by(reader).await?;
            ensure!(held.len() == sources.len(), "it has {:?}", held.keys());
            for source in sources {
                let accounts = self.accounts(source).await?;
                ensure!(accounts.len() == 1, "{source} has the identities {accounts:?}");
                let secret = self.sandbox.hub.within(SECRET, source).get(&accounts[0]).await?;
                let token = decode(&secret["data"]["token"])?;
                ensure!(
                    held.get(*source).is_some_and(|kubeconfig| kubeconfig.contains(&token)),
                    "{source} is missing or old"
                );
            }
            Ok(())
        })
        .await
    }

    /// Waits until each of these reads exactly the others.
    pub async fn links(&self, members: &[&str]) -> Result<()> {
        for reader in members {
            let others: Vec<_> = members.iter().copied().filter(|member| member != reader).collect();
            self.reads(reader, &others).await?;
        }
        Ok(())
    }

    /// Waits until the mesh is ready with this many members, and has no withdrawal, rollout or revocation pending.
    pub async fn steady(&self, members: usize) -> Result<()> {
        until(&format!("{members} clusters ready, with no revocation pending"), async || {
            let mut mesh = self.api().get(&self.key.name).await?;
            let status: MeshStatus = serde_json::from_value(mesh["status"].take())?;
            ensure!(status.observed_generation == mesh["metadata"]["generation"].as_i64(), "it is stale");
            let waiting = status.conditions.iter().find(|condition| {
                condition.status != ConditionStatus::True || condition.type_ == "Reconciling"
            });
            ensure!(waiting.is_none() && status.withdrawal.is_none(), "{waiting:?} {:?}", status.withdrawal);
            ensure!(status.cluster_status.len() == members, "a controller has other members");
            check!(status.ready_clusters == Some(format!("{members}/{members}")))
        })
        .await
    }

    /// Waits until exactly these are members, and all read each other.
    pub async fn converged(&self, members: &[&str]) -> Result<()> {
        self.steady(members.len()).await?;
        self.links(members).await?;
        self.steady(members.len()).await
    }

    /// Waits until the spoke has a CA that passes `check`, and returns it with its root.
    pub async fn ca_on(&self, spoke: &str, check: impl Fn(&Pair) -> bool) -> Result<(Pair, String)> {
        let secrets = self.sandbox.spoke(spoke)?.within(SECRET, &self.control_plane);
        until(&format!("the right CA on {spoke}"), async || {
            let secret = secrets.get("cacerts").await?;
            let ca = Pair::from_secret(&secret)?;
            ensure!(check(&ca), "it has another");
            Ok((ca, decode(&secret["data"]["ca.crt"])?))
        })
        .await
    }

    /// Has cert-manager issue the cluster's CA again.
    pub async fn renew_ca(&self, cluster: &str) -> Result<()> {
        let certificates = self.sandbox.hub.within(CERTIFICATE, &self.key.namespace);
        let name = self.key.name_for_cluster(&cluster.into(), "ca");
        certificates.annotate(&name, "renewal", fastrand::u64(..).to_string()).await.map(drop)
    }

    /// Names the root that the mesh is to have, with the shortest soak.
    pub async fn rotate_root_to(&self, root: &Pair) -> Result<()> {
        let trust =
            json!({"root": fingerprints(&root.certificate).concat(), "rootRotation": {"soak": "10s"}});
        self.edit(json!({"security": {"trust": trust}})).await
    }

    /// Waits for this phase of a root rotation, or for its end, and returns when that began.
    pub async fn reaches(&self, phase: Option<RootPhase>) -> Result<Timestamp> {
        until(&format!("the phase {phase:?}"), async || {
            let root = self.status().await?.root.context("no root")?;
            ensure!(
                root.phase == phase,
                "it is {:?}: {:?}",
                root.phase,
                self.condition("RootRotating").await
            );
            Ok(root.since)
        })
        .await
    }

    /// Waits until the spoke's istiod has published exactly these roots.
    pub async fn publishes(&self, spoke: &str, roots: &[&Pair]) -> Result<()> {
        let config_maps = self.sandbox.spoke(spoke)?.within(CONFIG_MAP, &self.control_plane);
        let wanted: Vec<_> = roots.iter().flat_map(|root| fingerprints(&root.certificate)).collect();
        until(&format!("the roots {wanted:?} published on {spoke}"), async || {
            let published =
                fingerprints(text(&config_maps.get("istio-ca-root-cert").await?["data"]["root-cert.pem"]));
            check!(published == wanted, "it has {published:?}")
        })
        .await
    }

    pub async fn accounts(&self, cluster: &str) -> Result<Vec<String>> {
        self.sandbox.hub.within(MSA, cluster).names(&self.selector()).await
    }

    pub async fn works(&self, cluster: &str, content: &str) -> Result<Vec<Value>> {
        let selector = format!("{},{}={content}", self.selector(), labels::CONTENT);
        self.sandbox.hub.within(WORK, cluster).list(&selector).await
    }

    pub async fn staged(&self, cluster: &str, content: &str) -> Result<Value> {
        let selector =
            format!("{},{}={cluster},{}={content}", self.selector(), labels::CLUSTER_NAME, labels::CONTENT);
        self.sandbox.hub.within(SECRET, NAMESPACE).list(&selector).await?.pop().context("nothing is staged")
    }

    /// Waits until the hub has objects of this mesh for these clusters only.
    pub async fn leaves_nothing_but_for(&self, clusters: &[&str]) -> Result<()> {
        until("the hub cleaned up", async || {
            for kind in [MSA, WORK, SECRET] {
                for object in self.sandbox.hub.all(kind).list(&self.selector()).await? {
                    let cluster = object["metadata"]["labels"][labels::CLUSTER_NAME].as_str();
                    let is_wanted =
                        cluster.map_or(!clusters.is_empty(), |cluster| clusters.contains(&cluster));
                    ensure!(is_wanted, "{} {}/{} is left", kind.name, namespace(&object), name(&object));
                }
            }
            Ok(())
        })
        .await
    }
}

/// Lists EndpointSlices with a remote secret, as istiod does, and checks which cluster answered.
pub async fn read_endpoints(kubeconfig: &str, cluster: &str) -> Result<()> {
    let slices = Objects::new(connect(kubeconfig).await?, ENDPOINT_SLICE.resource(), "").names("").await?;
    ensure!(slices.contains(&format!("on-{cluster}")), "it reached another cluster than {cluster}");
    Ok(())
}

/// Waits until the cluster no longer accepts the token at all.
pub async fn unauthorized(kubeconfig: &str, cluster: &str) -> Result<()> {
    until("a 401", async || {
        let answer = read_endpoints(kubeconfig, cluster).await;
        check!(answer.as_ref().is_err_and(|error| code(error) == Some(401)), "{answer:?}")
    })
    .await
}

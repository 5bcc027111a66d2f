//! Puts a sandbox in the state that `tests/format-1` or `tests/format-2` records. None of our controllers takes part.

use crate::prelude::*;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use kube::api::PatchParams;
use mesh_e2e::{
    kinds::resource,
    objects::{Objects, namespace},
    pki::Pair,
    server::ApiServer,
    tools::repository,
};
use sha2::{Digest, Sha256};
use std::{collections::BTreeMap, fs};

pub const CLUSTERS: &[&str] = &["east", "north", "west"];

/// Leaves the controllers stopped, and returns once the clusters have applied all works.
pub async fn format_1(sandbox: &Sandbox) -> Result<Mesh<'_>> {
    sandbox.kill_all();
    install_old_crd(sandbox).await?;
    sandbox.agents.start_issuer().await?;
    sandbox.bind("team", "fleet").await?;
    let root = repository().join("deploy/examples/cert-manager-root.yaml");
    sandbox.hub.kubectl(&["apply", "-f", &root.to_string_lossy()]).await?;

    let mut replay = Replay { sandbox, format: 1, values: BTreeMap::new() };
    replay.apply("mesh.yaml").await?;
    let stored = sandbox.hub.within(MESH, "team").get("prod").await?;
    ensure!(stored["spec"]["security"]["discovery"]["mode"].is_null(), "the mesh was stored with a mode");
    replay.set("mesh", "uid", text(&stored["metadata"]["uid"]));
    replay.apply("accounts.yaml").await?;
    replay.apply("certificates.yaml").await?;
    for cluster in CLUSTERS {
        replay.learn_cluster(cluster).await?;
        replay.learn_ca(cluster).await?;
    }
    for file in ["staged.yaml", "works.yaml", "status.yaml"] {
        replay.apply(file).await?;
    }
    until("the old works applied", async || {
        for work in sandbox.hub.all(WORK).list("").await? {
            let conditions = items(&work["status"]["conditions"]);
            for type_ in ["Applied", "Available"] {
                let holds = |condition: &Value| condition["type"] == type_ && condition["status"] == "True";
                ensure!(conditions.iter().any(holds), "{} is not {type_}", name(&work));
            }
        }
        Ok(())
    })
    .await?;
    sandbox.existing_mesh("team", "prod").await
}

/// Leaves the controllers stopped. The link agents are today's, on the links that those of format 2 had proved.
pub async fn format_2(sandbox: &Sandbox) -> Result<Mesh<'_>> {
    sandbox.kill_all();
    sandbox.bind("team", "fleet").await?;
    let mut replay = Replay { sandbox, format: 2, values: BTreeMap::new() };
    replay.apply("mesh.yaml").await?;
    replay.set("mesh", "uid", text(&sandbox.hub.within(MESH, "team").get("prod").await?["metadata"]["uid"]));
    replay.apply("accounts.yaml").await?;
    for spoke in &sandbox.spokes {
        replay.learn_cluster(&spoke.name).await?;
    }
    for file in ["staged.yaml", "works.yaml", "status.yaml"] {
        replay.apply(file).await?;
    }
    let mesh = sandbox.existing_mesh("team", "prod").await?;
    for (reader, source) in [("east", "west"), ("west", "east")] {
        replay.learn_agent(&mesh, reader, source).await?;
        sandbox.kubelet(reader)?.hold_down().await;
        replay.apply_to(sandbox.spoke(reader)?, &format!("on-{reader}.yaml")).await?;
        sandbox
            .spoke(reader)?
            .within(LEASE, &mesh.control_plane)
            .patch(link::AGENT, json!({"spec": {"holderIdentity": null}}))
            .await?;
        sandbox.kubelet(reader)?.release().await;
    }
    replay.apply("links.yaml").await?;
    Ok(mesh)
}

fn read(format: u8, file: &str) -> Result<Value> {
    let path = repository().join(format!("e2e/tests/format-{format}/{file}"));
    serde_saphyr::from_str(&fs::read_to_string(path)?).with_context(|| format!("cannot read {file}"))
}

async fn install_old_crd(sandbox: &Sandbox) -> Result<()> {
    let (crds, mut old) = (sandbox.hub.all(CRD), read(1, "crd.yaml")?);
    until("the old CRD stored", async || {
        let mut live = crds.get(&MESH.crd_name()).await?;
        old["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].take();
        crds.replace(&old).await
    })
    .await?;
    let spec = json!({"clusterSet": "fleet", "security": {"discovery": {}}});
    let probe = json!({"metadata": {"name": "probe"}, "spec": spec});
    let dry_run = PatchParams::apply("sandbox").dry_run();
    until("the old schema in force", async || {
        let defaulted = sandbox.hub.within(MESH, "default").apply_as(&dry_run, &probe).await?;
        check!(defaulted["spec"]["security"]["discovery"]["mode"].is_null())
    })
    .await
}

struct Replay<'a> {
    sandbox: &'a Sandbox,
    format: u8,
    /// By placeholder.
    values: BTreeMap<String, String>,
}

impl Replay<'_> {
    fn set(&mut self, owner: &str, field: &str, value: impl ToString) {
        self.values.insert(format!("${{{owner}.{field}}}"), value.to_string());
    }

    async fn learn_cluster(&mut self, cluster: &str) -> Result<()> {
        let sandbox = self.sandbox;
        let registered = sandbox.hub.all(CLUSTER).get(cluster).await?;
        self.set(cluster, "uid", &text(&registered["metadata"]["uid"])[..8]);
        self.set(cluster, "whole-uid", text(&registered["metadata"]["uid"]));
        self.set(cluster, "api-ca-der", encode(pem::parse(&sandbox.spoke(cluster)?.ca)?.contents()));
        self.set(cluster, "port", sandbox.spoke(cluster)?.port);
        self.set(cluster, "api-ca", encode(&sandbox.spoke(cluster)?.ca));

        let token = until("a token", async || sandbox.token(cluster).await).await?;
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).context("no JWT")?)?;
        let claims: Value = serde_json::from_slice(&claims)?;
        for (field, claim) in [("token-not-before", "nbf"), ("token-not-after", "exp")] {
            self.set(cluster, field, Timestamp::from_second(claims[claim].as_i64().context(claim)?)?);
        }
        self.set(cluster, "token-digest", mesh_api::Digest::of(&token).short());
        self.set(cluster, "token", token);
        Ok(())
    }

    async fn learn_agent(&mut self, mesh: &Mesh<'_>, reader: &str, source: &str) -> Result<()> {
        let (spoke, kubelet) = (self.sandbox.spoke(reader)?, self.sandbox.kubelet(reader)?);
        kubelet.ready_pods(2).await?;
        let settings = spoke.within(CONFIG_MAP, &mesh.control_plane).get(link::AGENT).await?;
        let identity =
            spoke.within(SECRET, &mesh.control_plane).get("multicluster-mesh-relay-identity").await?;
        let key = until("a sealing key", async || mesh.sealing_key(reader).await?.context("none")).await?;
        let (token_key, token) = (link::Link::token_key(source), self.sandbox.token(source).await?);
        let sealed =
            key.recipient.seal(&[(token_key.as_str(), token.as_str())].into()).context("cannot seal")?;
        self.set(reader, "settings-uid", text(&settings["metadata"]["uid"]));
        self.set(reader, "relay-url", kubelet.url(&mesh.control_plane).await?);
        self.set(reader, "relay-ca", text(&identity["data"]["tls.crt"]));
        self.set(reader, "relay-token", decode(&identity["data"]["token"])?);
        self.set(reader, "sealed", encode(sealed));
        self.set(reader, "sealed-to", encode(key.recipient.to_json().0));
        Ok(())
    }

    async fn learn_ca(&mut self, cluster: &str) -> Result<()> {
        let secrets = self.sandbox.hub.within(SECRET, "team");
        let selector = format!("{}={cluster}", labels::CLUSTER_NAME);
        let issued = until("a CA", async || secrets.list(&selector).await?.pop().context("none")).await?;
        let (ca, root) = (Pair::from_secret(&issued)?, decode(&issued["data"]["ca.crt"])?);
        let der = pem::parse(&ca.certificate)?.into_contents();
        let not_after = x509_parser::parse_x509_certificate(&der)?.1.validity().not_after.timestamp();
        self.set(cluster, "ca-not-after", Timestamp::from_second(not_after)?);
        self.set(cluster, "ca-certificate", ca.certificate);
        self.set(cluster, "ca-key", ca.key);
        self.set("root", "sha256", hex::encode(Sha256::digest(pem::parse(&root)?.contents())));
        self.set("root", "certificate", root);
        Ok(())
    }

    async fn apply(&self, file: &str) -> Result<()> {
        self.apply_to(&self.sandbox.hub, file).await
    }

    async fn apply_to(&self, server: &ApiServer, file: &str) -> Result<()> {
        for entry in items(&read(self.format, file)?) {
            let (manager, mut object) = (text(&entry["manager"]), entry["object"].clone());
            self.fill(&mut object)?;
            let kind = resource(text(&object["apiVersion"]), text(&object["kind"]));
            let objects = Objects::new(server.client.clone(), kind, namespace(&object));
            match object.get("status") {
                Some(status) => objects.apply_status_as(manager, name(&object), status.clone()).await?,
                None => objects.apply_as(&PatchParams::apply(manager), &object).await?,
            };
        }
        Ok(())
    }

    fn fill(&self, value: &mut Value) -> Result<()> {
        match value {
            Value::String(string) => {
                for (placeholder, replacement) in &self.values {
                    *string = string.replace(placeholder, replacement);
                }
                ensure!(!string.contains("${"), "a placeholder has no value yet");
            }
            Value::Array(list) => list.iter_mut().try_for_each(|item| self.fill(item))?,
            Value::Object(members) => {
                members.values_mut().try_for_each(|member| self.fill(member))?;
                if let Some(Value::Object(decoded)) = members.remove("decodedData") {
                    let data = members.entry("data").or_insert(json!({}));
                    decoded.into_iter().for_each(|(key, part)| data[key] = encode(text(&part)).into());
                }
            }
            _ => {}
        }
        Ok(())
    }
}

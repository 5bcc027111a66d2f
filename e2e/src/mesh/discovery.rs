//! The tokens that a mesh's clusters hold, and what those open.

use super::Mesh;
use crate::{
    check,
    kinds::{CONFIG_MAP, SECRET},
    links::{data_of, group_in, kubeconfig_of},
    objects::{code, decode, items, name, text},
    server::connect,
    standin::istiod::Istiod,
    until,
};
use anyhow::{Context, Result, ensure};
use http::Request;
use mesh_api::publisher::{TOKEN_HEADER, proxy_path};
use mesh_api::{
    labels,
    link::{self, SealingKey},
    spec::Mode,
};
use mesh_model::link_agent::secrets::SEALING_KEY_NAME;
use serde_json::Value;
use std::collections::BTreeMap;

impl Mesh<'_> {
    /// The name of the first of the works that carry tokens to a reader.
    pub async fn first_token_work(&self) -> Result<String> {
        let content = match self.mode().await? {
            Mode::Relayed => link::LINKS,
            Mode::Direct => "peers",
        };
        Ok(self.key.name_for(&format!("{content}-0")))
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
            .map(|credential| Ok((credential.id.clone(), kubeconfig_of(&credential, &self.control_plane)?)))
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
    pub async fn report_of(&self, spoke: &str) -> Result<link::AgentReport> {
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

    /// Waits until exactly these are members, and all read each other.
    pub async fn converged(&self, members: &[&str]) -> Result<()> {
        self.steady(members.len()).await?;
        self.links(members).await?;
        self.steady(members.len()).await
    }
}

/// Reads as istiod does with a remote secret, or as a link agent does with a kubeconfig from [`kubeconfig_of`].
pub async fn read(kubeconfig: &str, path: &str) -> Result<String> {
    let document: Value = serde_saphyr::from_str(kubeconfig)?;
    let request = match document["contexts"][0]["context"]["namespace"].as_str() {
        Some(namespace) => Request::get(proxy_path(namespace) + path)
            .header(TOKEN_HEADER, text(&document["users"][0]["user"]["token"])),
        None => Request::get(path),
    };
    Ok(connect(kubeconfig).await?.request_text(request.body(Vec::new())?).await?)
}

/// Lists EndpointSlices with a remote secret, as istiod does, and checks which cluster answered.
pub async fn read_endpoints(kubeconfig: &str, cluster: &str) -> Result<()> {
    let slices: Value = read(kubeconfig, "/apis/discovery.k8s.io/v1/endpointslices").await?.parse()?;
    ensure!(
        items(&slices["items"]).iter().any(|slice| name(slice) == format!("on-{cluster}")),
        "it reached another cluster than {cluster}"
    );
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

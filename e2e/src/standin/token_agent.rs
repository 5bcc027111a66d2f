//! Stands in for the managed-serviceaccount agent. On a spoke, tokens come from the TokenRequest API.

use super::{Agents, Behaviour, World, now};
use crate::{
    kinds::{MSA, SECRET, SERVICE_ACCOUNT},
    objects::encode,
    server::ApiServer,
};
use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use mesh_api::{
    duration::parse_duration, labels::MSA_TOKEN, names::ObjectKey, ocm::msa::ManagedServiceAccount,
};
use mesh_common::watch::{Cache, Filter};
use mesh_model::base::{Entry, SecretData, View};
use parking_lot::Mutex;
use serde_json::json;
use std::{collections::HashMap, sync::Arc, time::Duration};

/// The size of a real token.
const HUB_ONLY_TOKEN_BYTES: usize = 1100;

#[derive(PartialEq)]
struct Account {
    validity: String,
}

impl View for Account {
    type Object = ManagedServiceAccount;

    fn of(account: ManagedServiceAccount) -> Self {
        Self { validity: account.spec.rotation.validity }
    }
}

/// What a token was minted for. A changed validity is not part of that.
struct Occasion {
    account_uid: String,
    namespace: String,
    rotations: u32,
}

impl Occasion {
    fn needs_another_token_than(&self, last: &Self, behaviour: &Behaviour) -> bool {
        if self.account_uid != last.account_uid || self.rotations != last.rotations {
            return true;
        }
        behaviour.mints_after_move && self.namespace != last.namespace
    }
}

struct TokenAgent {
    world: Arc<World>,
    accounts: Arc<Cache<Account>>,
    secrets: Arc<Cache<SecretData>>,
    /// With the time of the next rotation.
    minted: Mutex<HashMap<ObjectKey, (Occasion, Timestamp)>>,
}

pub(super) fn start(agents: &Agents) {
    let (queue, cluster) = (&agents.token_queue, |key: &ObjectKey| ObjectKey::global(key.namespace()));
    let agent = Arc::new(TokenAgent {
        world: agents.world.clone(),
        accounts: agents.watch(Filter::default(), queue, cluster),
        secrets: agents.watch(Filter::labels(MSA_TOKEN), queue, cluster),
        minted: Mutex::default(),
    });
    agents.serve(queue, move |key| {
        let agent = agent.clone();
        async move { agent.pass(&key.name).await }
    });
}

impl TokenAgent {
    async fn pass(&self, name: &str) -> Result<Option<Duration>> {
        let Some(cluster) = self.world.cluster(name) else { return Ok(None) };
        let behaviour = cluster.behaviour.read().await;
        if !behaviour.token_agent {
            return Ok(None);
        }
        let accounts = self.accounts.in_namespace(name);
        if let Some(spoke) = &cluster.spoke {
            // Deleting the ServiceAccount is what revokes a token. One in a former namespace stays.
            let on_spoke = spoke.within(SERVICE_ACCOUNT, &behaviour.namespace);
            for account in on_spoke.names(MSA_TOKEN).await? {
                if !accounts.iter().any(|wanted| wanted.meta.key.name == account) {
                    on_spoke.delete(&account).await?;
                }
            }
        }
        let mut next = None;
        for account in &accounts {
            let due = self.keep_fresh(account, cluster.spoke.as_deref(), &behaviour).await?;
            next = Some(next.map_or(due, |next: Timestamp| next.min(due)));
        }
        if !behaviour.has_rotation_timer {
            return Ok(None);
        }
        Ok(next.map(|due| due.duration_since(Timestamp::now()).try_into().unwrap_or_default()))
    }

    /// Returns when the token is due for rotation.
    async fn keep_fresh(
        &self,
        account: &Entry<Account>,
        spoke: Option<&ApiServer>,
        behaviour: &Behaviour,
    ) -> Result<Timestamp> {
        let key = &account.meta.key;
        let occasion = Occasion {
            account_uid: account.meta.uid.clone(),
            namespace: behaviour.namespace.clone(),
            rotations: behaviour.rotations,
        };
        if let Some((last, due)) = self.minted.lock().get(key)
            && !occasion.needs_another_token_than(last, behaviour)
            && *due > Timestamp::now()
            && self.secrets.get(key).is_some()
        {
            return Ok(*due);
        }
        let validity = &account.view.as_ref().context("undecodable")?.validity;
        let Ok(asked) = parse_duration(validity) else {
            self.world.refusals.lock().push(format!("validity {validity} stalls the agent of {key}"));
            return Ok(Timestamp::MAX);
        };
        let life = asked.min(behaviour.token_cap.unwrap_or(asked));
        let issued = Timestamp::from_second(Timestamp::now().as_second())?;
        let token = match spoke {
            Some(spoke) => {
                let accounts = spoke.within(SERVICE_ACCOUNT, &behaviour.namespace);
                if accounts.find(&key.name).await?.is_none() {
                    accounts
                        .create(&json!({"metadata": {"name": key.name, "labels": {MSA_TOKEN: "true"}}}))
                        .await?;
                }
                spoke.token_for(&behaviour.namespace, &key.name, life.as_secs()).await?
            }
            None => hub_only_token(&behaviour.namespace, &key.name, issued, issued + life),
        };
        self.world.credentials.lock().push(token.clone());
        self.report(account, &token, &behaviour.ca, issued + life).await?;
        let due = issued + life.mul_f64(0.8) + Duration::from_secs(5);
        self.minted.lock().insert(key.clone(), (occasion, due));
        Ok(due)
    }

    /// The Secret gets none of the account's labels, and an owner that is not a controller.
    async fn report(
        &self,
        account: &Entry<Account>,
        token: &str,
        ca: &str,
        expires: Timestamp,
    ) -> Result<()> {
        let (hub, key) = (&self.world.hub, &account.meta.key);
        let uid = &account.meta.uid;
        let owner = json!({"apiVersion": MSA.api_version, "kind": MSA.name, "name": key.name, "uid": uid});
        let secret = json!({
            "metadata": {"name": key.name, "labels": {MSA_TOKEN: "true"}, "ownerReferences": [owner]},
            "data": {"token": encode(token), "ca.crt": encode(ca)},
        });
        let written = hub.within(SECRET, key.namespace()).apply(&secret).await?;
        self.secrets.record_write(self.secrets.decode(&written).context("no object")?);
        let conditions = ["SecretCreated", "TokenReported"].map(|type_| {
            json!({
                "type": type_,
                "status": "True",
                "reason": type_,
                "message": "",
                "lastTransitionTime": now(),
            })
        });
        let status = json!({
            "conditions": conditions,
            "expirationTimestamp": expires,
            "tokenSecretRef": {"name": key.name, "lastRefreshTimestamp": now()},
        });
        hub.within(MSA, key.namespace()).patch_status(&key.name, status).await.map(drop)
    }
}

/// Shaped like a real one. Its signature is a random marker, which the leak check looks for.
fn hub_only_token(namespace: &str, name: &str, issued: Timestamp, expires: Timestamp) -> String {
    let subject = format!("system:serviceaccount:{namespace}:{name}");
    let claims = json!({"sub": subject, "nbf": issued.as_second(), "exp": expires.as_second()});
    let mut token = format!("eyJhbGciOiJub25lIn0.{}.", BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()));
    let signature =
        std::iter::repeat_with(|| fastrand::u8(..)).take((HUB_ONLY_TOKEN_BYTES - token.len()) * 3 / 4);
    token.push_str(&BASE64_URL_SAFE_NO_PAD.encode(signature.collect::<Vec<_>>()));
    token
}

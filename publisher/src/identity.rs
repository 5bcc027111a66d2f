//! The certificate that both replicas serve with. The first to find the Secret empty fills it.

use crate::{server::Publisher, source::WATCH_PERIOD};
use anyhow::Context;
use k8s_openapi::{ByteString, api::core::v1::Secret};
use mesh_api::{
    ObjectKey,
    publisher::{CERTIFICATE, KEY, NAME},
};
use mesh_common::{
    client::{Client, requests},
    https::tls::{self, TlsAcceptor},
    watch::{Filter, Watch},
};
use mesh_model::base::{SecretData, refusal::Disclosure};
use std::{sync::Arc, time::Duration};
use tokio::{sync::Notify, time::sleep};

const RETRY: Duration = Duration::from_secs(2);

/// Runs for ever. A replica keeps the certificate that it has while the Secret is gone.
pub async fn keep(client: Client, namespace: String, publisher: Arc<Publisher>) {
    let changed = Arc::new(Notify::new());
    let notify = changed.clone();
    let watch =
        Watch::<SecretData>::new(Filter::named(NAME).within(&namespace), move |_, _| notify.notify_one());
    let (cache, key) = (watch.cache.clone(), ObjectKey::namespaced(&namespace, NAME));
    let load = async {
        loop {
            changed.notified().await;
            let Some(secret) = cache.get(&key) else { continue };
            if let Some(acceptor) = secret.view.as_deref().and_then(acceptor) {
                *publisher.acceptor.lock() = Some(acceptor);
            } else if let Err(error) = fill(&client, &key, secret.version).await {
                tracing::warn!(%error, "cannot store a certificate; retrying");
                sleep(RETRY).await;
                changed.notify_one();
            }
        }
    };
    tokio::join!(watch.follow(client.clone(), WATCH_PERIOD), load);
}

fn acceptor(secret: &SecretData) -> Option<TlsAcceptor> {
    tls::acceptor(secret.get(CERTIFICATE)?, secret.get(KEY)?)
}

/// Writes only over the version that was seen to be unusable.
async fn fill(client: &Client, key: &ObjectKey, version: u64) -> anyhow::Result<()> {
    let stored = client.get::<Secret>(key).await?.context("the Secret is gone")?;
    let mut secret: Secret = serde_json::from_value(stored).ok().context("the Secret cannot be decoded")?;
    let (certificate, private_key) = tls::self_signed(NAME)?;
    let parts = [(CERTIFICATE, certificate), (KEY, private_key)];
    secret.data = Some(parts.map(|(name, pem)| (name.into(), ByteString(pem.into_bytes()))).into());
    secret.metadata.resource_version = Some(version.to_string());
    let call = requests::<Secret>(key.namespace.as_deref()).replace(
        NAME,
        &Default::default(),
        serde_json::to_vec(&secret)?,
    );
    match client.send(call, Disclosure::Redacted).await {
        // The other replica was first, and the watch brings what it wrote.
        Err(error) if error.code() == Some(409) => Ok(()),
        outcome => Ok(outcome.map(drop)?),
    }
}

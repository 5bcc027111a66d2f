//! Makes the relay's certificate, key and token, and serves TLS with them.

use anyhow::anyhow;
use mesh_common::https::tls::{self, TlsAcceptor};
use mesh_model::link_agent::{RELAY_SERVER_NAME, secrets::RelayIdentity};

/// The identity never expires in use, since a new one means replacing every remote secret.
pub fn generate() -> anyhow::Result<RelayIdentity> {
    let (certificate, key) = tls::self_signed(RELAY_SERVER_NAME)?;
    let mut token = [0; 32];
    tls::provider().secure_random.fill(&mut token).map_err(|_| anyhow!("no random bytes"))?;
    Ok(RelayIdentity { certificate, key, token: hex::encode(token) })
}

pub fn acceptor(identity: &RelayIdentity) -> Option<TlsAcceptor> {
    tls::acceptor(identity.certificate.as_bytes(), identity.key.as_bytes())
}

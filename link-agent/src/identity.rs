//! Makes the relay's certificate, key and token, and serves TLS with them.

use crate::crypto;
use anyhow::anyhow;
use mesh_model::link_agent::{RELAY_SERVER_NAME, secrets::RelayIdentity};
use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use std::sync::Arc;
use tokio_rustls::TlsAcceptor;

/// The identity never expires in use, since a new one means replacing every remote secret.
pub fn generate() -> anyhow::Result<RelayIdentity> {
    let key = KeyPair::generate()?;
    let mut params = CertificateParams::new([RELAY_SERVER_NAME.to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, RELAY_SERVER_NAME);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.not_after = rcgen::date_time_ymd(9999, 1, 1);
    let mut token = [0; 32];
    crypto::provider().secure_random.fill(&mut token).map_err(|_| anyhow!("no random bytes"))?;
    Ok(RelayIdentity {
        certificate: params.self_signed(&key)?.pem(),
        key: key.serialize_pem(),
        token: hex::encode(token),
    })
}

/// The error is dropped, since a PEM parser quotes its input.
pub fn acceptor(identity: &RelayIdentity) -> Option<TlsAcceptor> {
    let certificate = CertificateDer::from_pem_slice(identity.certificate.as_bytes()).ok()?;
    let key = PrivateKeyDer::from_pem_slice(identity.key.as_bytes()).ok()?;
    let builder = ServerConfig::builder_with_provider(crypto::provider());
    let builder = builder.with_safe_default_protocol_versions().ok()?.with_no_client_auth();
    let mut config = builder.with_single_cert(vec![certificate], key).ok()?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Some(Arc::new(config).into())
}

//! The one provider of TLS and of random bytes, and the certificates that our servers make for themselves.

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, KeyPair};
use rustls::{
    ServerConfig,
    crypto::{CryptoProvider, ring},
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use std::sync::Arc;
pub use tokio_rustls::TlsAcceptor;

#[allow(deprecated, reason = "ring has no post-quantum algorithms, but kube and rcgen use it too")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

/// Returns a certificate and its key, in PEM. Callers trust this very certificate, so it never expires in use.
pub fn self_signed(name: &str) -> anyhow::Result<(String, String)> {
    let key = KeyPair::generate()?;
    let mut params = CertificateParams::new([name.to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, name);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.not_after = rcgen::date_time_ymd(9999, 1, 1);
    Ok((params.self_signed(&key)?.pem(), key.serialize_pem()))
}

/// The error is dropped, since a PEM parser quotes its input.
pub fn acceptor(certificate: &[u8], key: &[u8]) -> Option<TlsAcceptor> {
    let (certificate, key) =
        (CertificateDer::from_pem_slice(certificate).ok()?, PrivateKeyDer::from_pem_slice(key).ok()?);
    let builder = ServerConfig::builder_with_provider(provider());
    let builder = builder.with_safe_default_protocol_versions().ok()?.with_no_client_auth();
    let mut config = builder.with_single_cert(vec![certificate], key).ok()?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Some(Arc::new(config).into())
}

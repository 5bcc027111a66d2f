//! Which certificate of a server is trusted.

use super::tls;
use mesh_model::base::{Certificates, certificates::Validity, x509};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime},
    server::ParsedCertificate,
};
use std::sync::{Arc, LazyLock};

/// The image has no files but the binaries.
static PUBLIC_ROOTS: LazyLock<Arc<RootCertStore>> =
    LazyLock::new(|| Arc::new(RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() }));

/// Those of ring, and those that only Go has.
static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> = LazyLock::new(|| {
    static P521: [&dyn SignatureVerificationAlgorithm; 1] = [&x509::P521_WITH_SHA512];
    let ring = tls::provider().signature_verification_algorithms;
    WebPkiSupportedAlgorithms {
        all: [ring.all, &x509::BEYOND_RING].concat().leak(),
        mapping: [ring.mapping, &[(SignatureScheme::ECDSA_NISTP521_SHA512, &P521)]].concat().leak(),
    }
});

#[derive(Debug)]
pub enum Verifier {
    /// One certificate, under any name. A publisher makes its own before it knows its address, and a passthrough
    /// Route needs that address as the server name.
    Pinned(Vec<u8>),
    /// What client-go accepts with this CA bundle.
    Bundle { roots: Arc<RootCertStore>, certificates: Certificates },
}

impl Verifier {
    pub fn public() -> Self {
        Self::Bundle { roots: PUBLIC_ROOTS.clone(), certificates: Certificates::default() }
    }

    /// An empty bundle stands for the public CAs.
    pub fn of_bundle(der: &[u8]) -> Option<Self> {
        if der.is_empty() {
            return Some(Self::public());
        }
        let (certificates, mut roots) = (Certificates::from_der(der)?, RootCertStore::empty());
        roots.add_parsable_certificates(certificates.each().map(Into::into));
        Some(Self::Bundle { roots: roots.into(), certificates })
    }

    pub fn into_config(self) -> Result<ClientConfig, Error> {
        let builder =
            ClientConfig::builder_with_provider(tls::provider()).with_safe_default_protocol_versions()?;
        Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(self)).with_no_client_auth())
    }
}

/// Go also accepts a server's certificate that is in the bundle itself, or that is marked as a CA, as those of
/// `openssl req -x509` are. Returns when such a certificate is valid.
fn validity_for_go(
    presented: &[u8],
    intermediates: &[CertificateDer],
    bundle: &Certificates,
) -> Option<Validity> {
    if bundle.each().any(|trusted| trusted == presented) {
        return Certificates::from_der(presented)?.parsed().first().map(Validity::of);
    }
    let chain: Vec<u8> =
        presented.iter().chain(intermediates.iter().flat_map(|der| der.iter())).copied().collect();
    Some(x509::verify(&Certificates::from_der(&chain)?, bundle).ok()?.validity)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self {
            Self::Pinned(certificate) if **presented == **certificate => {}
            Self::Pinned(_) => return Err(CertificateError::UnknownIssuer.into()),
            Self::Bundle { roots, certificates } => {
                let parsed = ParsedCertificate::try_from(presented)?;
                let is_in_date = |validity: Validity| {
                    (validity.from.as_second()..=validity.until.as_second())
                        .contains(&now.as_secs().cast_signed())
                };
                match verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    roots,
                    intermediates,
                    now,
                    ALGORITHMS.all,
                ) {
                    Err(_)
                        if validity_for_go(presented, intermediates, certificates)
                            .is_some_and(is_in_date) => {}
                    verdict => verdict?,
                }
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &ALGORITHMS)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &ALGORITHMS)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn der(name: &str) -> Vec<u8> {
        let path = format!("{}/src/https/testdata/{name}.pem", env!("CARGO_MANIFEST_DIR"));
        Certificates::from_pem(&std::fs::read(path).unwrap()).unwrap().to_der()
    }

    #[test]
    fn what_kubectl_accepts_is_accepted_under_its_own_name_and_in_date() {
        for (bundle, server, is_trusted) in [
            ("p521-root", "leaf", true),
            ("p521-root", "leaf-marked-as-ca", true),
            ("leaf", "leaf", true),
            ("self-signed", "self-signed", true),
            ("self-signed", "leaf", false),
            ("self-signed", "leaf-marked-as-ca", false),
            ("p521-root", "self-signed", false),
            ("leaf", "leaf-marked-as-ca", false),
        ] {
            let verifier = Verifier::of_bundle(&der(bundle)).unwrap();
            let accepts = |name: &str, year: u64| {
                let now =
                    UnixTime::since_unix_epoch(std::time::Duration::from_secs((year - 1970) * 31_557_600));
                verifier
                    .verify_server_cert(&der(server).into(), &[], &name.try_into().unwrap(), &[], now)
                    .is_ok()
            };
            assert_eq!(accepts("api.test", 2030), is_trusted, "{server} under {bundle}");
            assert!(!accepts("other.test", 2030) && !accepts("api.test", 2020) && !accepts("api.test", 2050));
        }
    }
}

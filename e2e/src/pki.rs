//! Certificate authorities for the sandbox's servers and its stand-in issuer.

use crate::objects::{decode, encode};
use anyhow::{Context, Result};
use mesh_model::base::Certificates;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};
use rustls::{
    RootCertStore,
    crypto::ring,
    pki_types::{CertificateDer, UnixTime, pem::PemObject},
    server::WebPkiClientVerifier,
};
use serde_json::{Value, json};

/// An API server's CA of the usual size, for what measures bytes. The sandbox's own CAs have shorter keys.
pub const USUAL_CA: &str = include_str!("rsa-2048-ca.pem");

/// A certificate and its key, in PEM.
#[derive(Clone, PartialEq)]
pub struct Pair {
    pub certificate: String,
    pub key: String,
}

pub fn ca_params(common_name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    params.serial_number = Some(fastrand::u64(1..u64::MAX / 2).into());
    params
}

/// The SHA-256 of each certificate in a bundle.
pub fn fingerprints(pem: &str) -> Vec<String> {
    Certificates::from_pem(pem.as_bytes()).unwrap_or_default().fingerprints()
}

impl Pair {
    pub fn root(common_name: &str) -> Result<Self> {
        Self::self_signed(&ca_params(common_name), &KeyPair::generate()?)
    }

    pub fn self_signed(params: &CertificateParams, key: &KeyPair) -> Result<Self> {
        Ok(Self { certificate: params.self_signed(key)?.pem(), key: key.serialize_pem() })
    }

    pub fn from_secret(secret: &Value) -> Result<Self> {
        Ok(Self {
            certificate: decode(&secret["data"]["tls.crt"])?,
            key: decode(&secret["data"]["tls.key"])?,
        })
    }

    pub fn to_data(&self, root: &str) -> Value {
        json!({"tls.crt": encode(&self.certificate), "tls.key": encode(&self.key), "ca.crt": encode(root)})
    }

    /// Signs a workload's certificate as istiod would, and has rustls verify it against `root`.
    #[allow(deprecated, reason = "ring is the provider that kube uses")]
    pub fn signs_workloads_for(&self, root: &str) -> Result<()> {
        let leaf = self.issue(&CertificateParams::new(["workload.test".into()])?)?;
        let read = |pem: &str| CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(read(root)?);
        let leaf = read(&leaf.certificate)?.pop().context("no certificate")?;
        let verifier =
            WebPkiClientVerifier::builder_with_provider(roots.into(), ring::default_provider().into())
                .build()?;
        verifier.verify_client_cert(&leaf, &read(&self.certificate)?, UnixTime::now())?;
        Ok(())
    }

    /// Signs a certificate for a new key.
    pub fn issue(&self, params: &CertificateParams) -> Result<Self> {
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        let key = KeyPair::generate()?;
        Ok(Self { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
    }
}

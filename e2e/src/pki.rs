//! Certificate authorities for the sandbox's servers and its stand-in issuer.

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};

/// A certificate and its key, in PEM.
#[derive(Clone)]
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

impl Pair {
    pub fn root(common_name: &str) -> Result<Self> {
        Self::self_signed(&ca_params(common_name), &KeyPair::generate()?)
    }

    pub fn self_signed(params: &CertificateParams, key: &KeyPair) -> Result<Self> {
        Ok(Self { certificate: params.self_signed(key)?.pem(), key: key.serialize_pem() })
    }

    /// Signs a certificate for a new key.
    pub fn issue(&self, params: &CertificateParams) -> Result<Self> {
        let issuer = Issuer::from_ca_cert_pem(&self.certificate, KeyPair::from_pem(&self.key)?)?;
        let key = KeyPair::generate()?;
        Ok(Self { certificate: params.signed_by(&key, &issuer)?.pem(), key: key.serialize_pem() })
    }
}

//! A CA whose key matches, and that verifies under its roots. The hub and the link agent both check that.

use super::{
    Certificates,
    staged::Data,
    x509::{self, Path},
};
use mesh_api::Digest;
use mesh_api::staged::{CA_CHAIN, CA_KEY, CA_ROOT, MAX_CA_PART};
use pem::{EncodeConfig, LineEnding};
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{PrivateKeyDer, pem::PemObject};

#[derive(PartialEq)]
pub struct Authority {
    pub chain: Certificates,
    /// One PEM block, since istiod reads only the first.
    pub key: String,
    pub root: Certificates,
    /// The path from the chain to one of the roots.
    pub path: Path,
}

impl Authority {
    pub fn read(data: &Data) -> Result<Self, &'static str> {
        if [CA_CHAIN, CA_KEY, CA_ROOT]
            .iter()
            .any(|key| data.get(*key).is_some_and(|part| part.0.len() > MAX_CA_PART))
        {
            return Err("one of its keys has over 32,768 bytes");
        }
        let part = |key| data.get(key).map_or(&[][..], |value| &value.0);
        let chain = Certificates::from_pem(part(CA_CHAIN)).ok_or("its tls.crt is not a PEM certificate")?;
        let root =
            Certificates::from_pem(part(CA_ROOT)).ok_or("its ca.crt is missing or not a PEM certificate")?;
        let (key, public_key) =
            read_key(part(CA_KEY)).ok_or("its tls.key is not an unencrypted RSA or ECDSA key")?;
        if chain.parsed().first().is_none_or(|ca| ca.public_key().raw != public_key) {
            return Err("its key does not match its certificate");
        }
        Ok(Self { path: x509::verify(&chain, &root)?, chain, key, root })
    }

    /// A SelfSigned issuer makes each cluster's CA a root of its own.
    pub fn is_its_own_root(&self) -> bool {
        self.chain.each().next() == self.path.root.each().next()
    }

    /// The CA's path to one of these roots. A root that was renewed with the same key still signs it.
    pub fn path_to(&self, roots: &Certificates) -> Option<Path> {
        if self.root == *roots { Some(self.path.clone()) } else { x509::verify(&self.chain, roots).ok() }
    }
}

/// Tells one CA and its roots from another. It does not cover the key.
pub fn digest(ca: &Data) -> String {
    Digest::of(&[ca.get(CA_CHAIN), ca.get(CA_ROOT)]).short()
}

pub fn certificates_in(ca: &Data, part: &str) -> Certificates {
    ca.get(part).and_then(|pem| Certificates::from_pem(&pem.0)).unwrap_or_default()
}

/// The key as we write it, and its SubjectPublicKeyInfo.
fn read_key(text: &[u8]) -> Option<(String, Vec<u8>)> {
    let block = pem::parse_many(text).ok()?.into_iter().find(|block| block.tag().ends_with("PRIVATE KEY"))?;
    let key = pem::encode_config(&block, EncodeConfig::new().set_line_ending(LineEnding::LF));
    let signer = any_supported_type(&PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()?).ok()?;
    Some((key, signer.public_key()?.to_vec()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::certificates::Validity;
    use k8s_openapi::ByteString;
    use rcgen::{
        BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    };

    type Ca = CertifiedIssuer<'static, KeyPair>;

    fn ca(name: &str, issuer: Option<&Ca>, change: impl Fn(&mut CertificateParams)) -> Ca {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        change(&mut params);
        let key = KeyPair::generate().unwrap();
        issuer
            .map_or_else(
                || Ca::self_signed(params.clone(), KeyPair::generate().unwrap()),
                |issuer| Ca::signed_by(params.clone(), key, issuer),
            )
            .unwrap()
    }

    pub fn read(chain: &[&Ca], key: &Ca, root: &Ca) -> Result<Validity, &'static str> {
        let chain = chain.iter().map(|ca| ca.pem()).collect();
        let data = [(CA_CHAIN, chain), (CA_KEY, key.key().serialize_pem()), (CA_ROOT, root.pem())];
        Authority::read(&data.map(|(key, pem)| (key.into(), ByteString(pem.into()))).into())
            .map(|authority| authority.path.validity)
    }

    #[test]
    fn a_three_level_chain_lasts_as_long_as_its_shortest_link() {
        let root = ca("root", None, |_| {});
        let middle = ca("middle", Some(&root), |params| params.not_after = rcgen::date_time_ymd(2040, 1, 1));
        let ours = ca("ours", Some(&middle), |_| {});
        assert_eq!(read(&[&ours, &middle], &ours, &root).unwrap().until.to_string(), "2040-01-01T00:00:00Z");
        assert!(read(&[&ours, &middle, &root], &ours, &root).is_ok());
        assert!(read(&[&ours], &ours, &root).unwrap_err().contains("does not chain"));
    }

    #[test]
    fn material_that_istiod_or_its_workloads_would_refuse_is_refused() {
        let (root, namesake) = (ca("root", None, |_| {}), ca("root", None, |_| {}));
        let short = ca("short", None, |params| params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0)));
        let (good, too_deep) = (ca("ours", Some(&root), |_| {}), ca("ours", Some(&short), |_| {}));
        let leaf = ca("ours", Some(&root), |params| params.is_ca = IsCa::ExplicitNoCa);
        let server = ca("ours", Some(&root), |params| {
            params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth]
        });
        for (result, cause) in [
            (read(&[&good], &leaf, &root), "does not match"),
            (read(&[&good], &good, &namesake), "does not chain"),
            (read(&[&leaf], &leaf, &root), "not a CA"),
            (read(&[&too_deep], &too_deep, &short), "path length"),
            (read(&[&server], &server, &root), "extended key usage"),
            (read(&[], &good, &root), "tls.crt"),
        ] {
            assert!(result.is_err_and(|error| error.contains(cause)), "{cause}: {result:?}");
        }
    }
}

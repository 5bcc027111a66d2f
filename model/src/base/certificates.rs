//! Lists of certificates, read from PEM as people write it and written one way only.

use jiff::Timestamp;
use pem::{EncodeConfig, LineEnding, Pem};
use sha2::{Digest, Sha256};
use x509_parser::prelude::{FromDer, X509Certificate};

/// The common name of the root that a cluster makes for itself once the mesh no longer renews its CA.
pub const OWN_ROOT_NAME: &str = "Istio root of this cluster alone";

/// DER certificates in the order first seen, without repeats.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Certificates(Vec<Vec<u8>>);

/// The period in which all certificates on a path are in date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Validity {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    pub fn of(certificate: &X509Certificate) -> Self {
        let time = |seconds| Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
        let validity = certificate.validity();
        Self { from: time(validity.not_before.timestamp()), until: time(validity.not_after.timestamp()) }
    }

    pub fn and(self, other: Self) -> Self {
        Self { from: self.from.max(other.from), until: self.until.min(other.until) }
    }
}

impl Certificates {
    /// `None` unless there are certificates and all parse. Other blocks are dropped, so a pasted key goes nowhere.
    pub fn from_pem(text: &[u8]) -> Option<Self> {
        let mut certificates = Self::default();
        for block in pem::parse_many(text).ok()?.into_iter().filter(|block| block.tag() == "CERTIFICATE") {
            X509Certificate::from_der(block.contents()).ok()?;
            certificates.add(block.into_contents());
        }
        if certificates.is_empty() { None } else { Some(certificates) }
    }

    /// The reverse of [`Self::to_der`]. `None` unless all certificates parse.
    pub fn from_der(mut bytes: &[u8]) -> Option<Self> {
        let mut certificates = Self::default();
        while !bytes.is_empty() {
            let (rest, _) = X509Certificate::from_der(bytes).ok()?;
            certificates.add(bytes[..bytes.len() - rest.len()].to_vec());
            bytes = rest;
        }
        Some(certificates)
    }

    /// Whether the text has this list's SHA-256: as our messages give it, as `openssl x509 -fingerprint` prints it, or
    /// as `sha256sum` of the PEM.
    pub fn is_named_in(&self, text: &str) -> bool {
        let text = text.to_ascii_lowercase().replace(':', "");
        text.contains(&self.sha256()) || text.contains(&hex::encode(Sha256::digest(self.to_pem())))
    }

    pub fn to_der(&self) -> Vec<u8> {
        self.0.concat()
    }

    /// Each certificate in DER.
    pub fn each(&self) -> impl Iterator<Item = &[u8]> {
        self.0.iter().map(Vec::as_slice)
    }

    /// Each certificate as a list of its own.
    pub fn singles(&self) -> impl Iterator<Item = Self> {
        self.0.iter().map(|der| Self(vec![der.clone()]))
    }

    pub fn only(&self, fingerprints: &[String]) -> Self {
        Self(
            self.singles().filter(|one| fingerprints.contains(&one.sha256())).flat_map(|one| one.0).collect(),
        )
    }

    /// Leaves out a root that a cluster has made for itself, which is no root of the mesh.
    pub fn without_own_root(&self) -> Self {
        let is_own = |der: &[u8]| {
            let Ok((_, root)) = X509Certificate::from_der(der) else { return false };
            root.subject().iter_common_name().any(|name| name.as_slice() == OWN_ROOT_NAME.as_bytes())
        };
        Self(self.0.iter().filter(|der| !is_own(der)).cloned().collect())
    }

    pub fn has_all(&self, other: &Self) -> bool {
        other.0.iter().all(|der| self.0.contains(der))
    }

    pub fn has_any(&self, other: &Self) -> bool {
        other.0.iter().any(|der| self.0.contains(der))
    }

    /// When the last certificate expires.
    pub fn expiry(&self) -> Option<Timestamp> {
        self.parsed().iter().map(|certificate| Validity::of(certificate).until).max()
    }

    /// The SHA-256 fingerprint of each certificate.
    pub fn fingerprints(&self) -> Vec<String> {
        self.each().map(|der| hex::encode(Sha256::digest(der))).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn parsed(&self) -> Vec<X509Certificate<'_>> {
        self.0.iter().filter_map(|der| Some(X509Certificate::from_der(der).ok()?.1)).collect()
    }

    /// The digest of a list of one is that certificate's usual SHA-256 fingerprint.
    pub fn sha256(&self) -> String {
        hex::encode(Sha256::digest(self.0.concat()))
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|der| self.add(der.clone()));
    }

    pub fn to_pem(&self) -> String {
        let config = EncodeConfig::new().set_line_ending(LineEnding::LF).set_line_wrap(64);
        self.0
            .iter()
            .map(|der| pem::encode_config(&Pem::new("CERTIFICATE", der.as_slice()), config))
            .collect()
    }

    fn add(&mut self, der: Vec<u8>) {
        if !self.0.contains(&der) {
            self.0.push(der);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn certificate() -> String {
        rcgen::generate_simple_self_signed(["a".to_owned()]).unwrap().cert.pem()
    }

    #[test]
    fn untidy_pem_gives_the_same_bytes_as_clean_pem() {
        let (a, b) = (certificate(), certificate());
        let clean = format!("{a}{b}");
        let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
        for untidy in [
            clean.clone(),
            clean.replace('\n', "\r\n"),
            clean.trim_end().to_owned(),
            format!("\u{feff}# Root\n{a}\nsubject=CN = b\n\n{b}bye"),
            format!("{}{b}", a.trim_end()),
            clean.replace('\n', "\n    "),
            clean.replace('\n', " "),
            format!("{a}{key}{b}{a}"),
        ] {
            assert_eq!(
                Certificates::from_pem(untidy.as_bytes()).map(|read| read.to_pem()),
                Some(clean.clone()),
                "{untidy}"
            );
        }
    }

    #[test]
    fn what_is_no_certificate_is_refused() {
        let garbage = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        for text in ["", "hello", garbage, &format!("{}{garbage}", certificate()), &certificate()[..200]] {
            assert_eq!(Certificates::from_pem(text.as_bytes()), None, "{text}");
        }
    }
}

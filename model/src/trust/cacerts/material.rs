//! A member's staged CA, as far as it is delivered.

use crate::base::{
    Certificates, Entry, SecretData, authority,
    certificates::Validity,
    staged::{self, Data},
};
use jiff::Timestamp;
use mesh_api::link::{ROOT_REQUEST, RootRequest};
use mesh_api::staged::{CA_CHAIN, CA_KEY, CA_KEYS, CA_ROOT, MAX_CA_PART};
use mesh_api::{Finding, Reason};

pub struct Material {
    /// The three keys that istiod reads, and no other.
    pub data: Data,
    pub expiry: Option<Timestamp>,
    pub request: Option<RootRequest>,
}

impl Material {
    pub fn of(staged: Option<&Entry<SecretData>>) -> Result<Self, Finding> {
        let staged =
            staged.ok_or(Reason::CertificateMissing.because("it has no staged CA, and keeps what it has"))?;
        let part = |key: &str| {
            let value = staged
                .view
                .as_ref()?
                .data
                .get(key)
                .filter(|value| (1..=MAX_CA_PART).contains(&value.0.len()))?;
            Some((key.to_owned(), value.clone()))
        };
        let data = CA_KEYS.into_iter().map(part).collect::<Option<_>>().ok_or_else(|| {
            Reason::InvalidStagedSecret.because(format!(
                "Secret {} is not delivered: it needs {CA_CHAIN}, {CA_KEY} and {CA_ROOT}, of at most {MAX_CA_PART} bytes each",
                staged.meta.key
            ))
        })?;
        let request = staged.meta.annotation(ROOT_REQUEST).and_then(|text| serde_json::from_str(text).ok());
        Ok(Self { data, expiry: staged::not_after(staged), request })
    }

    /// A user who stages a CA has asked for its roots, at the time when it was issued.
    pub fn staged_by_a_user(self) -> Self {
        let issued = self.chain().and_then(|chain| Some(Validity::of(chain.parsed().first()?).from));
        Self { request: self.request.or(issued.map(|at| RootRequest { at, immediate: true })), ..self }
    }

    pub fn roots(&self) -> Option<Certificates> {
        Certificates::from_pem(&self.data.get(CA_ROOT)?.0)
    }

    pub fn chain(&self) -> Option<Certificates> {
        Certificates::from_pem(&self.data.get(CA_CHAIN)?.0)
    }

    pub fn digest(&self) -> String {
        authority::digest(&self.data)
    }
}

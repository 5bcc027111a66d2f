//! What the link agent keeps of the cluster's `cacerts`, which may be someone else's.

use crate::base::{Certificates, staged::Data};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use mesh_api::Digest;
use mesh_api::staged::{CA_KEYS, CA_ROOT};

#[derive(PartialEq)]
pub struct LocalCa {
    pub digest: Digest,
    /// The roots' fingerprints.
    pub roots: Vec<String>,
    pub owners: Vec<OwnerReference>,
}

impl LocalCa {
    pub fn new(data: &Data, owners: Vec<OwnerReference>) -> Self {
        Self { digest: Digest::of(&ca_in(data)), roots: roots_in(data), owners }
    }
}

/// The three keys that istiod reads, if all are there.
pub fn ca_in(data: &Data) -> Option<Data> {
    CA_KEYS.into_iter().map(|key| Some((key.to_owned(), data.get(key)?.clone()))).collect()
}

pub fn roots_in(data: &Data) -> Vec<String> {
    data.get(CA_ROOT).and_then(|pem| Certificates::from_pem(&pem.0)).unwrap_or_default().fingerprints()
}

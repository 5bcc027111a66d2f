//! What the link agent keeps of the cluster's `cacerts`, which may be someone else's.

use crate::base::{Certificates, authority::certificates_in, staged::Data};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use mesh_api::Digest;
use mesh_api::link::CaHistory;
use mesh_api::staged::{CA_CHAIN, CA_KEYS, CA_ROOT};

#[derive(PartialEq)]
pub struct LocalCa {
    pub digest: Digest,
    pub chain: Certificates,
    pub roots: Certificates,
    pub history: CaHistory,
    pub owners: Vec<OwnerReference>,
}

impl LocalCa {
    pub fn new(data: &Data, metadata: ObjectMeta) -> Self {
        Self {
            digest: Digest::of(&ca_in(data)),
            chain: certificates_in(data, CA_CHAIN),
            roots: certificates_in(data, CA_ROOT),
            history: CaHistory::of(&metadata),
            owners: metadata.owner_references.unwrap_or_default(),
        }
    }

    /// A root that the cluster has added for itself is no difference. Its CronJob takes that out again if need be.
    pub fn is(&self, ca: &Data) -> bool {
        let mesh_roots = self.roots.without_own_root();
        let has_own_root = mesh_roots != self.roots;
        Digest::of(ca) == self.digest
            || (has_own_root
                && self.chain == certificates_in(ca, CA_CHAIN)
                && mesh_roots == certificates_in(ca, CA_ROOT))
    }
}

/// The three keys that istiod reads, if all are there.
pub fn ca_in(data: &Data) -> Option<Data> {
    CA_KEYS.into_iter().map(|key| Some((key.to_owned(), data.get(key)?.clone()))).collect()
}

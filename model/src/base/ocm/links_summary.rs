//! What the cache keeps of a Secret of links: which sources it has, but no token or CA.

use crate::base::staged::Data;
use jiff::Timestamp;
use mesh_api::link::{LINKS, LinkGroup, Slot};
use mesh_api::ocm::work::{DataPart, Manifest};
use mesh_api::{ClusterName, Digest, labels};
use serde::Deserialize;
use std::collections::BTreeMap;

#[derive(PartialEq)]
pub struct LinksSummary {
    /// The sources' names, joined by spaces. A String for each would double the cache, which has N² of them.
    names: Box<str>,
    slots_and_digests: Box<[(Slot, Digest)]>,
    pub left: BTreeMap<ClusterName, Timestamp>,
}

#[derive(Clone, Copy)]
pub struct Listed<'a> {
    pub source: &'a str,
    pub slot: Slot,
    /// The digest of the source's keys in the Secret.
    pub digest: Digest,
}

impl LinksSummary {
    pub fn of(manifest: &Manifest) -> Option<Self> {
        if manifest.label(labels::CONTENT) != Some(LINKS) {
            return None;
        }
        let data: Data = Deserialize::deserialize(&manifest.object()["data"]).ok()?;
        let group = LinkGroup::from_data(&data);
        let names: Vec<&str> = group.links.keys().map(|source| &**source).collect();
        let keys_of = |source: &str| {
            let keys = data.range(format!("{source}.")..format!("{source}/"));
            DataPart::new(keys.map(|(key, value)| (key.clone(), value.clone())).collect())
        };
        let links = group.links.iter().map(|(source, link)| (link.slot, keys_of(source).digest()));
        Some(Self { names: names.join(" ").into(), slots_and_digests: links.collect(), left: group.left })
    }

    pub fn listed(&self) -> impl Iterator<Item = Listed<'_>> {
        let all = self.names.split(' ').zip(&self.slots_and_digests);
        all.map(|(source, &(slot, digest))| Listed { source, slot, digest })
    }
}

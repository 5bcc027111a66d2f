//! What all readers' works have in common in one pass.

use super::source::{self, Source};
use crate::base::{Live, Work};
use crate::discovery::pacing::Bursts;
use crate::members::Pass;
use k8s_openapi::{api::core::v1::Secret, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use mesh_api::link::LINKS;
use mesh_api::ocm::work::Manifest;
use mesh_api::{Controller, Digest, labels};
use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

pub struct Shared<'a> {
    pub pass: &'a Pass<'a>,
    pub live: &'a Live<Work>,
    pub sources: &'a [Source<'a>],
    pub bursts: Bursts,
    /// The sources, by digest, that are members or are known to have left.
    pub known_sources: HashSet<Digest>,
    /// Each group's Secret of links without its data is shared, since a new mesh of 500 clusters writes 21,000.
    secrets: RefCell<HashMap<u16, Manifest>>,
}

impl<'a> Shared<'a> {
    pub fn new(pass: &'a Pass<'a>, live: &'a Live<Work>, sources: &'a [Source<'a>]) -> Self {
        let (roster, excluded) = (pass.roster(), pass.membership.excluded.iter().map(|(name, _)| name));
        let known_sources =
            roster.clusters.keys().chain(roster.left.keys()).chain(excluded).map(Digest::of).collect();
        Self {
            pass,
            live,
            sources,
            bursts: source::bursts(sources, pass.now),
            known_sources,
            secrets: RefCell::default(),
        }
    }

    pub fn links_secret(&self, group: u16) -> Manifest {
        self.secrets.borrow_mut().entry(group).or_insert_with(|| empty_secret(self.pass, group)).clone()
    }
}

fn empty_secret(pass: &Pass, group: u16) -> Manifest {
    // The link agent ignores the links of another mesh, which may linger while a cluster changes meshes.
    let mut all_labels = labels::ownership(Controller::Manifestwork, &pass.mesh.key, None);
    all_labels.insert(labels::CONTENT.into(), LINKS.into());
    let metadata = ObjectMeta {
        name: Some(format!("multicluster-mesh-links-{group}")),
        namespace: Some(pass.mesh.spec.control_plane.namespace.clone()),
        labels: Some(all_labels),
        ..ObjectMeta::default()
    };
    Manifest::of(&Secret { metadata, type_: Some("Opaque".into()), ..Secret::default() })
}

//! Who reads whom, as two bit sets per member rather than N² pairs.

use mesh_api::Labels;
use mesh_api::records::Links;
use mesh_api::spec::Topology;

/// The links that a cluster with these labels is part of.
pub fn of(topology: Option<&Topology>, labels: &Labels) -> Links {
    let Some(topology) = topology else { return Links { reader_of: 1, source_of: 1 } };
    let mut links = Links::default();
    for (bit, link) in bits().zip(&topology.links) {
        if link.readers.matches(labels) {
            links.reader_of |= bit;
        }
        if link.sources.matches(labels) {
            links.source_of |= bit;
        }
    }
    links
}

/// The bit of each link, in order.
pub fn bits() -> impl Iterator<Item = u32> {
    (0..u32::BITS).map(|index| 1 << index)
}

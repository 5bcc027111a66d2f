//! Who reads whom, as two bit sets per member rather than N² pairs.

use super::member::Member;
use mesh_api::records::Links;
use mesh_api::spec::Topology;
use mesh_api::{Finding, Labels, Reason};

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

/// Marks the members that somebody reads, and reports the first link that joins no two of them.
pub fn connect(topology: &Topology, members: &mut [Member]) -> Option<Finding> {
    let mut first_empty = None;
    members.iter_mut().for_each(|member| member.is_source = false);
    for (index, bit) in bits().take(topology.links.len()).enumerate() {
        let is_reader = |member: &Member| member.terms.links.reader_of & bit != 0;
        let readers = members.iter().filter(|member| is_reader(member)).count();
        let mut is_used = false;
        for source in members.iter_mut().filter(|member| member.terms.links.source_of & bit != 0) {
            // A cluster does not read itself.
            let other_readers = readers - usize::from(is_reader(source));
            if other_readers > 0 {
                source.is_source = true;
                is_used = true;
            }
        }
        if !is_used {
            first_empty.get_or_insert_with(|| empty_link(index, readers));
        }
    }
    first_empty
}

/// The bit of each link, in order.
fn bits() -> impl Iterator<Item = u32> {
    (0..u32::BITS).map(|index| 1 << index)
}

fn empty_link(index: usize, readers: usize) -> Finding {
    let side = if readers == 0 { "readers select no member" } else { "sources select no other member" };
    Reason::EmptyLink
        .because(format!("in spec.topology.links[{index}], the {side}; check the clusters' labels"))
}

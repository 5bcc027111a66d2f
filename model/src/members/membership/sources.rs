//! Which members somebody reads under a topology.

use crate::members::{Member, links::bits};
use mesh_api::spec::Topology;
use mesh_api::{Finding, Reason};

/// Marks the members that somebody reads, and reports the first link that joins no two of them.
pub fn mark(topology: &Topology, members: &mut [Member]) -> Option<Finding> {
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

fn empty_link(index: usize, readers: usize) -> Finding {
    let side = if readers == 0 { "readers select no member" } else { "sources select no other member" };
    Reason::EmptyLink
        .because(format!("in spec.topology.links[{index}], the {side}; check the clusters' labels"))
}

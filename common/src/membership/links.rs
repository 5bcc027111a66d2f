//! Who reads whom, as two bit sets per member rather than N² pairs.

use super::Member;
use crate::{
    api::{Link, Topology},
    labels::Labels,
    status::{Finding, Reason},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The links that a cluster is part of, one bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Links {
    #[schemars(with = "i64")]
    pub reader_of: u32,
    #[schemars(with = "i64")]
    pub source_of: u32,
}

impl Links {
    pub(super) fn of(topology: Option<&Topology>, labels: &Labels) -> Self {
        let Some(topology) = topology else { return Self { reader_of: 1, source_of: 1 } };
        let bits = |selects: &dyn Fn(&Link) -> bool| {
            (0..u32::BITS)
                .zip(&topology.links)
                .filter(|(_, link)| selects(link))
                .map(|(bit, _)| 1 << bit)
                .sum()
        };
        Self {
            reader_of: bits(&|it| it.readers.matches(labels)),
            source_of: bits(&|it| it.sources.matches(labels)),
        }
    }

    /// Callers rule out that both are one cluster.
    pub fn reads(self, source: Self) -> bool {
        self.reader_of & source.source_of != 0
    }
}

/// Marks the members that somebody reads, and reports the first link that joins no two of them.
pub(super) fn connect(topology: &Topology, members: &mut [Member]) -> Option<Finding> {
    let (mut with_a_reader, mut with_two) = (0, 0);
    for member in members.iter() {
        with_two |= with_a_reader & member.links.reader_of;
        with_a_reader |= member.links.reader_of;
    }
    let mut in_use = 0;
    for member in members {
        let read_through = member.links.source_of & (with_two | with_a_reader & !member.links.reader_of);
        member.is_source = read_through != 0;
        in_use |= read_through;
    }
    let (empty, _) = (0..u32::BITS).zip(&topology.links).find(|(bit, _)| in_use & (1 << bit) == 0)?;
    let side = if with_a_reader & (1 << empty) == 0 {
        "readers select no member"
    } else {
        "sources select no other member"
    };
    Some(
        Reason::EmptyLink
            .because(format!("in spec.topology.links[{empty}], the {side}; check the clusters' labels")),
    )
}

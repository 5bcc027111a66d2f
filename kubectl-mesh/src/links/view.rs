//! Each link of a mesh, with what its reader reports of it.

use crate::members::MeshWithMembers;
use anyhow::{Result, ensure};
use mesh_api::ClusterName;
use mesh_api::link::Failure;
use mesh_api::member::MemberStatus;
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Links<'a> {
    pub mesh: String,
    /// Only the links from and to this cluster are listed.
    pub cluster: Option<&'a str>,
    pub clusters: Vec<&'a ClusterName>,
    pub working: usize,
    pub failing: usize,
    pub unknown: usize,
    /// Sorted by reader.
    pub links: Vec<LinkRow<'a>>,
    pub not_seen: &'a [String],
}

#[derive(Serialize)]
pub struct LinkRow<'a> {
    pub reader: &'a ClusterName,
    pub source: &'a ClusterName,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", tag = "state", content = "cause")]
pub enum State {
    Working,
    Failing(Failure),
    /// No link agent reports, or the reader has links that are neither proved nor listed as failing.
    Unknown,
    Drained,
}

impl<'a> Links<'a> {
    pub fn of(seen: &'a MeshWithMembers, cluster: Option<&'a str>) -> Result<Self> {
        let mesh = seen.mesh.key.to_string();
        if let Some(cluster) = cluster {
            ensure!(seen.members.contains_key(cluster), "mesh {mesh} has no cluster {cluster}");
        }
        let members = seen.members.iter().filter_map(|(name, member)| Some((name, member, member.topology?)));
        let members: Vec<_> = members.collect();
        let mut links = Vec::new();
        for &(reader, report, reads) in &members {
            let otherwise = if accounts_for_all(report) { State::Working } else { State::Unknown };
            for &(source, member, offers) in &members {
                let is_asked_for = cluster.is_none_or(|name| **reader == *name || **source == *name);
                if reader == source || !reads.reads(offers) || !is_asked_for {
                    continue;
                }
                let state = match report.failing_links.iter().find(|link| link.source == *source) {
                    _ if member.drained => State::Drained,
                    Some(link) => State::Failing(link.cause),
                    None => otherwise,
                };
                links.push(LinkRow { reader, source, state });
            }
        }
        let count = |applies: fn(State) -> bool| links.iter().filter(|link| applies(link.state)).count();
        let is_shown = |name: &&ClusterName| cluster.is_none_or(|cluster| ***name == *cluster);
        Ok(Self {
            mesh,
            cluster,
            clusters: members.iter().map(|(name, ..)| *name).filter(is_shown).collect(),
            working: count(|state| state == State::Working),
            failing: count(|state| matches!(state, State::Failing(_))),
            unknown: count(|state| state == State::Unknown),
            links,
            not_seen: &seen.not_seen,
        })
    }
}

/// A member counts the links that work without naming them, so they are known only if it names all the others.
pub fn accounts_for_all(member: &MemberStatus) -> bool {
    let counts = member.links.as_deref().and_then(|links| links.split_once('/'));
    let Some((Ok(working), Ok(total))) = counts.map(|(a, b)| (a.parse::<usize>(), b.parse::<usize>())) else {
        return false;
    };
    total.checked_sub(working) == Some(member.failing_links.len())
}

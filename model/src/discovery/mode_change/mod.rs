//! Moves a mesh between `Direct` and `Relayed`, and makes each link before it breaks the old one.
//!
//! A cluster changes twice: as a reader, in how its istiod gets to its sources, and as a source, in the role that
//! its identity has. A mesh that was stored without a mode starts in the first row of each table. The simulation in
//! [`revocation`](crate::discovery::revocation) changes the mode too.
//!
//! | [`ReaderPhase`] | manifestwork-controller delivers | It ends when |
//! |---|---|---|
//! | `Direct` | Direct secrets | The mode is `Relayed` |
//! | `Moving` | The link agent, its links, and each remaining direct secret whose link is not proved. The link agent makes its own secret the moment that the direct one is gone | No direct secret is left. The reader leaves `status.discovery.directReaders`, for good |
//! | `Relayed` | The link agent and its links | The mode is `Direct` |
//! | `Returning` | The link agent, its links, and direct secrets without Istio's label. The link agent deletes its own secret and adds the label | The link agent has no secret left, or does not run. Its work is deleted |
//! | `Returned` | Direct secrets without Istio's label | The link agent's work is gone |
//!
//! | [`Access`] | rbac-controller grants | It ends when | If another controller is off |
//! |---|---|---|---|
//! | `Direct` | Istio's reader role | No reader of the source is `Moving`, or at `identity.directUntil`: msa-controller sets that one revocation deadline after most have moved | Without msa-controller it waits for all |
//! | `Narrowing` | The Relayed role | The cluster has applied that. Its CA is then renewed, since peers could read the key | |
//! | `Relayed` | The Relayed role | The mode is `Direct` | Without manifestwork-controller the mode is `Direct` |
//! | `Widening` | Istio's reader role, once this is recorded | The cluster has applied that. Only then are its readers sent a direct secret | |
//!
//! The Relayed role allows only the publisher, once every reader has proved that. Until then it is the role of format 2,
//! under which a straggler still discovers.
//!
//! When no source is `Direct` any more, one round of revocation retires the identities that could read Secrets.

#[cfg(test)]
mod tests;

use crate::members::{Member, Pass};
use mesh_api::records::{Access, DiscoveryRecord};
use mesh_api::{ClusterName, Controller, Mode};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReaderPhase {
    Direct,
    Moving,
    Relayed,
    Returning,
    Returned,
}

/// What the hub has for one reader.
pub struct ReaderWorks {
    pub has_direct_secrets: bool,
    pub agent: AgentWork,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AgentWork {
    Absent,
    Live,
    Terminating,
}

impl ReaderPhase {
    pub fn of(pass: &Pass, reader: &Member, works: &ReaderWorks) -> Self {
        match (pass.mode(), works.agent) {
            (Mode::Direct, AgentWork::Absent) => Self::Direct,
            (Mode::Direct, AgentWork::Live) => Self::Returning,
            (Mode::Direct, AgentWork::Terminating) => Self::Returned,
            // A cluster can edit its works, so they only count until the record says that it has moved.
            (Mode::Relayed, _) if works.has_direct_secrets && !has_moved(pass, reader) => Self::Moving,
            (Mode::Relayed, _) => Self::Relayed,
        }
    }
}

/// The readers that still have direct secrets. `None` while that is all of them, or is not recorded yet.
pub fn direct_readers<'a>(pass: &Pass<'a>) -> Option<&'a [ClusterName]> {
    match (pass.mode(), &pass.mesh.status.discovery) {
        (Mode::Relayed, Some(DiscoveryRecord { mode: Mode::Relayed, direct_readers, .. })) => {
            Some(direct_readers)
        }
        _ => None,
    }
}

pub fn has_moved(pass: &Pass, reader: &Member) -> bool {
    direct_readers(pass).is_some_and(|readers| readers.binary_search(&reader.name).is_err())
}

/// How many of a source's readers have moved to the link agent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moved {
    All,
    Most,
    HalfOrFewer,
}

impl Moved {
    pub fn of_readers(pass: &Pass, source: &Member) -> Self {
        match direct_readers(pass) {
            None => return Self::HalfOrFewer,
            Some([]) => return Self::All,
            Some(_) => {}
        }
        let readers = || pass.members().iter().filter(|reader| reader.discovers(source));
        let stragglers = readers().filter(|reader| !has_moved(pass, reader)).count();
        match stragglers {
            0 => Self::All,
            _ if stragglers * 2 < readers().count() => Self::Most,
            _ => Self::HalfOrFewer,
        }
    }
}

/// The role that a source is to be given next. `before` is `None` for a source that has had no grant.
pub fn next_access(pass: &Pass, source: &Member, before: Option<Access>) -> Access {
    match (pass.mode(), before) {
        (Mode::Direct, None | Some(Access::Direct)) => Access::Direct,
        (Mode::Direct, Some(_)) => Access::Widening,
        (Mode::Relayed, None | Some(Access::Relayed)) => Access::Relayed,
        (Mode::Relayed, Some(Access::Narrowing)) => Access::Narrowing,
        (Mode::Relayed, Some(Access::Direct | Access::Widening)) if may_narrow(pass, source) => {
            Access::Narrowing
        }
        (Mode::Relayed, Some(Access::Direct | Access::Widening)) => Access::Direct,
    }
}

fn may_narrow(pass: &Pass, source: &Member) -> bool {
    let direct_until = pass.identity(source).and_then(|identity| identity.direct_until);
    // The hub's own Secrets are worth more than a straggler's link.
    source.is_hub()
        || direct_until.is_some_and(|time| time <= pass.now)
        || Moved::of_readers(pass, source) == Moved::All
}

/// Whether a source that has had a wider role can do with one that allows only its publisher.
pub fn has_proved_publisher(pass: &Pass, source: &Member) -> bool {
    pass.mesh.status.discovery.as_ref().is_some_and(|record| record.proved_publishers.contains(&source.name))
}

/// Whether any reader may come through a publisher. After a change to `Direct`, some do for a while.
pub fn has_publishers(pass: &Pass) -> bool {
    let record = pass.mesh.status.discovery.as_ref().filter(|_| pass.is_enabled(Controller::Manifestwork));
    pass.mode() == Mode::Relayed
        || record.is_some_and(|record| record.mode == Mode::Relayed || record.has_agents)
}

/// Whether we know that none of the member's identities can read a Secret there.
pub fn has_relayed_rights(pass: &Pass, member: &Member) -> bool {
    let is_relayed = pass.grant(member).is_some_and(|grant| grant.access == Access::Relayed && !grant.custom);
    is_relayed && !pass.user_grants(member)
}

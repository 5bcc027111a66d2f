//! Which identities are exposed by what has changed since msa-controller last wrote its records.

use crate::base::{Account, Entries};
use crate::members::{Member, Pass};
use mesh_api::records::{IdentityRecord, Links};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Exposure<'a> {
    pub all_sources: bool,
    /// Members whose token some cluster has, and is no longer allowed to have.
    pub members: BTreeSet<&'a str>,
    /// Other tokens are stored on the source of an exposed one, or will be. If it can read Secrets, it opens those.
    pub opens_other_tokens: bool,
    /// Something is exposed, if only the identity of a cluster that has left too.
    pub is_any: bool,
}

/// One cluster of the recorded ledger.
struct Recorded<'a> {
    name: &'a str,
    links: Links,
    /// `None` if the cluster has left since.
    member: Option<&'a Member>,
}

impl<'a> Exposure<'a> {
    /// `accounts` is all that the mesh has on the hub.
    pub fn find(pass: &Pass<'a>, accounts: &Entries<Account>) -> Self {
        let mut exposure = Self::default();
        exposure.add_lost_links(pass);
        if may_have_missed_a_departure(pass, accounts) {
            exposure.all_sources = true;
            exposure.is_any = true;
            let with_accounts =
                pass.members().iter().filter(|member| !accounts.in_namespace(&member.name).is_empty());
            exposure.members.extend(with_accounts.map(|member| &*member.name));
        }
        exposure
    }

    fn add_lost_links(&mut self, pass: &Pass<'a>) {
        let recorded = recorded_clusters(pass);
        for source in &recorded {
            let others = || recorded.iter().filter(|other| other.name != source.name);
            if !others().any(|reader| reader.has_lost(source)) {
                continue;
            }
            self.is_any = true;
            self.members.insert(source.name);
            // Deleting its identity is enough, unless it is still read or has tokens of its own.
            let is_still_read = source.member.is_some_and(|member| member.is_source);
            let has_tokens = others().any(|other| source.links.reads(other.links));
            self.opens_other_tokens |= is_still_read || has_tokens;
        }
    }
}

impl Recorded<'_> {
    fn has_lost(&self, source: &Self) -> bool {
        let still_reads = match (self.member, source.member) {
            (Some(reader), Some(source)) => reader.reads(source),
            _ => false,
        };
        self.links.reads(source.links) && !still_reads
    }
}

fn recorded_clusters<'a>(pass: &Pass<'a>) -> Vec<Recorded<'a>> {
    let mut recorded = Vec::new();
    for status in &pass.mesh.status.cluster_status {
        let Some(identity) = &status.identity else { continue };
        // A cluster that was registered again under its name may be another one.
        let member =
            pass.membership.member(&status.cluster_name).filter(|member| is_as_recorded(member, identity));
        recorded.push(Recorded { name: &status.cluster_name, links: identity.links, member });
    }
    recorded
}

/// A mesh that was recreated or restored finds accounts and no ledger. A leaver that was read shows by its
/// own account. Only the roster can tell that no other reader has lost a link, since the earlier mesh may have had any topology.
fn may_have_missed_a_departure(pass: &Pass, accounts: &Entries<Account>) -> bool {
    if pass.mesh.status.revocation.is_some() {
        return false;
    }
    accounts.iter().any(|account| {
        let is_a_leavers = pass.membership.member(account.meta.key.namespace()).is_none();
        let is_an_earlier_meshs = account.meta.created < pass.mesh.created;
        let roster = pass.roster();
        let roster_vouches = roster.began <= account.meta.created
            && roster.link_lost.is_none_or(|lost| lost.as_second() < account.meta.created.as_second());
        is_a_leavers || (is_an_earlier_meshs && !roster_vouches)
    })
}

/// The first identity of every mesh of this name has the same account name. A cluster that was offline while
/// that account was deleted and made again goes on honouring the old tokens, whoever has them.
pub fn reuses_an_old_account(pass: &Pass, member: &Member, record: &IdentityRecord) -> bool {
    record.serial.is_first() && member.is_offline() && !member.is_absent && has_old_grant(pass, member)
}

/// Whether the cluster has yet to remove the grant of an earlier membership, or of an earlier mesh of this
/// name. The identity that had it may have been exposed, and the ledger no longer knows.
pub fn has_old_grant(pass: &Pass, member: &Member) -> bool {
    pass.grant(member).is_some_and(|grant| grant.terminating)
}

/// What the ledger keeps of a ManagedCluster's UID. It is empty for an absent member.
pub fn short_uid(member: &Member) -> &str {
    member.meta().uid.get(..8).unwrap_or_default()
}

fn is_as_recorded(member: &Member, record: &IdentityRecord) -> bool {
    member.is_absent || record.uid.is_empty() || record.uid == short_uid(member)
}

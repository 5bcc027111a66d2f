//! What becomes of a mesh's objects once the mesh is gone.

use super::{Memberships, withdrawal::change};
use jiff::Timestamp;
use mesh_api::MeshKey;
use mesh_api::roster::{Cause, Ending, Roster};
use mesh_api::spec::DeletionPolicy;

/// How a controller removes what it made.
#[derive(Clone, Copy)]
pub enum Removal<'a> {
    Delete,
    /// What is on the clusters stays, and so do the accounts.
    Orphan(&'a Roster),
    /// No roster gives the policy, so only the marks on the objects do.
    Leftovers,
}

impl Removal<'_> {
    pub fn orphans(&self, cluster: &str) -> bool {
        matches!(self, Self::Orphan(roster) if roster.clusters.contains_key(cluster))
    }
}

pub enum Cleanup<'a> {
    /// The roster's next change wakes the mesh.
    AwaitRoster,
    /// The objects may be part of a restore. `None` waits for the hub to get a cluster.
    AwaitRestore(Option<Timestamp>),
    Remove(Removal<'a>),
}

/// `found` is when this process first found the mesh's objects with nothing to explain them.
pub fn cleanup<'a>(mesh: &MeshKey, memberships: &Memberships<'a>, found: Timestamp) -> Cleanup<'a> {
    let Ok(roster) = memberships.fleet.roster(mesh) else { return Cleanup::AwaitRoster };
    if let Some(roster) = roster {
        let Some(Ending { ended: Some(ended), policy, .. }) = roster.ending else {
            return Cleanup::AwaitRoster;
        };
        // An object that is newer than the end has been restored.
        let is_restored = memberships.own_objects.newest(mesh).is_some_and(|created| ended < created);
        match policy {
            DeletionPolicy::Orphan => return Cleanup::Remove(Removal::Orphan(roster)),
            DeletionPolicy::Delete if !is_restored => return Cleanup::Remove(Removal::Delete),
            DeletionPolicy::Delete => {}
        }
    }
    let due = memberships.delays.grace_ends(found);
    if memberships.fleet.is_passive() {
        Cleanup::AwaitRestore(None)
    } else if memberships.now < due {
        Cleanup::AwaitRestore(Some(due))
    } else {
        Cleanup::Remove(Removal::Leftovers)
    }
}

/// The roster to record next, or `None` to delete it, and when to look again.
pub fn next(
    mesh: &MeshKey,
    recorded: &Roster,
    memberships: &Memberships,
) -> (Option<Roster>, Option<Timestamp>) {
    let (delays, now) = (&memberships.delays, memberships.now);
    let mut roster = recorded.clone();
    let mut ending = recorded.ending.unwrap_or_else(|| begin(mesh, recorded, memberships));
    if let Some(ended) = ending.ended {
        // The other controllers get one grace to read the roster. After that they need it no more than after a restore.
        let forget_at = delays.grace_ends(ended);
        return match ending.policy {
            DeletionPolicy::Delete if now < forget_at => (Some(roster), Some(forget_at)),
            DeletionPolicy::Delete if memberships.own_objects.newest(mesh).is_none() => (None, None),
            DeletionPolicy::Delete | DeletionPolicy::Orphan => (Some(roster), None),
        };
    }

    let was_held = ending.held;
    let has_a_cluster = !memberships.fleet.is_passive()
        && roster.clusters.keys().any(|name| memberships.fleet.cluster(name).is_some());
    ending.held = !ending.witnessed && !has_a_cluster && !roster.clusters.is_empty();
    if was_held && !ending.held {
        ending.since = now;
    }
    let due = match ending.witnessed {
        true => delays.delay_ends(ending.since),
        false => delays.grace_ends(ending.since),
    };
    if !ending.held && due <= now {
        ending.ended = Some(now);
        end(&mut roster, ending.policy, now);
    }
    roster.ending = Some(ending);
    (Some(roster), Some(due).filter(|due| now < *due))
}

fn begin(mesh: &MeshKey, roster: &Roster, memberships: &Memberships) -> Ending {
    let deletion = memberships.fleet.deletions.of(&roster.mesh_uid);
    // The mesh's last state may be newer than the roster. It counts only while its namespace may use the set.
    let is_bound = memberships.fleet.binding(&mesh.namespace, &roster.spec.cluster_set).is_some();
    let asks_to_orphan = is_bound && deletion == Some(DeletionPolicy::Orphan);
    Ending {
        policy: if asks_to_orphan { DeletionPolicy::Orphan } else { roster.spec.deletion_policy },
        witnessed: deletion.is_some(),
        since: memberships.now,
        held: false,
        ended: None,
    }
}

fn end(roster: &mut Roster, policy: DeletionPolicy, now: Timestamp) {
    // No policy keeps a cluster that the hub's admin has taken out.
    for wait in std::mem::take(&mut roster.waiting) {
        let is_taken_out = matches!(wait.cause, Cause::LeftSet | Cause::NotAccepted | Cause::ClusterDeleted);
        let Some(cluster) = wait.cluster else { continue };
        if is_taken_out && !wait.held {
            change::remove(roster, &cluster, now);
            roster.link_lost = Some(now);
        }
    }
    roster.spec.deletion_policy = policy;
    roster.recent.clear();
    roster.id = None;
    match policy {
        DeletionPolicy::Delete => {
            for cluster in roster.clusters.clone().keys() {
                change::remove(roster, cluster, now);
            }
            roster.link_lost = Some(now);
        }
        // A new mesh of this name takes the clusters up, but only those that it selects itself.
        DeletionPolicy::Orphan => roster.clusters.values_mut().for_each(|enrolled| enrolled.uid = None),
    }
}

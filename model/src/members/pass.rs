//! What every plan starts from: one mesh and its members, at one moment.

use super::{Member, Membership, Memberships};
use crate::base::{Account, Changes, Entries, Entry, Live, Managed, Mesh, Meta, Owner};
use jiff::Timestamp;
use mesh_api::records::{DeliveryRecord, GrantRecord, IdentityRecord, PlatformRecord, StagedRecord};
use mesh_api::roster::Roster;
use mesh_api::status::ClusterStatus;
use mesh_api::{Controller, Finding, MeshKey, Mode, ObjectKey, Reason, Serial};

pub struct Pass<'a> {
    pub mesh: &'a Mesh,
    pub meta: &'a Meta,
    pub membership: &'a Membership,
    pub memberships: &'a Memberships<'a>,
    pub now: Timestamp,
}

/// What a controller can do about a mesh.
pub enum Subject<'a> {
    /// The mesh no longer exists, and [`deletion`](super::deletion) decides what becomes of its objects.
    Gone,
    /// Nothing may be changed: the mesh's members cannot be told, or it was created suspended.
    Unknown(&'a Finding),
    Known(Pass<'a>),
}

impl<'a> Subject<'a> {
    pub fn of(memberships: &'a Memberships<'a>, key: &MeshKey) -> Self {
        match (memberships.of(key), memberships.mesh(key)) {
            (Some(Err(cause)), _) => Self::Unknown(cause),
            (Some(Ok(membership)), Some(mesh)) => Self::Known(Pass {
                mesh,
                meta: &membership.meta,
                membership,
                memberships,
                now: memberships.now,
            }),
            _ => Self::Gone,
        }
    }
}

impl<'a> Pass<'a> {
    pub fn members(&self) -> &'a [Member] {
        &self.membership.members
    }

    pub fn is_enabled(&self, controller: Controller) -> bool {
        self.memberships.enabled.has(controller)
    }

    pub fn mode(&self) -> Mode {
        self.mesh.mode(self.memberships.enabled)
    }

    /// Whether the rights on this member are the user's to give, and so not ours to know.
    pub fn user_grants(&self, member: &Member) -> bool {
        !self.is_enabled(Controller::Rbac) || member.terms.own_rbac
    }

    /// How to keep this mesh from giving the member the part that `field` asks for. The opt-out `label` counts for
    /// every mesh on a cluster, so it is no safe advice where another mesh is.
    pub fn opt_out(&self, member: &Member, label: &str, field: &str) -> String {
        match self.memberships.meshes_on(&member.cluster).len() {
            0 | 1 => format!("label the ManagedCluster {label}=disabled"),
            _ => format!("leave it out of this mesh with spec.clusterSelector, or remove {field}"),
        }
    }

    pub fn changes<'l, V: Managed>(&self, controller: Controller, live: &'l Live<V>) -> Changes<'l, V> {
        let absent =
            self.members().iter().filter(|member| member.is_absent).map(|member| member.name.clone());
        Changes::new(Owner { controller, mesh: self.mesh.key.clone() }, live).sparing(absent.collect())
    }

    pub fn roster(&self) -> &'a Roster {
        &self.membership.in_force.roster
    }

    /// Until when more of the hub may be about to come back, if that is still ahead.
    pub fn restoring_until(&self) -> Option<Timestamp> {
        self.roster().restoring_until.filter(|time| self.now < *time)
    }

    /// Until when to keep what was found at `found` for a cluster that is no member, and is not known to have left.
    /// `None` once that wait is over. It never ends on a hub that has none of the mesh's clusters.
    pub fn awaits_restore(&self, found: Timestamp) -> Option<Timestamp> {
        let is_passive =
            self.memberships.fleet.is_passive() || self.members().iter().all(|member| member.is_absent);
        let until = if is_passive { Timestamp::MAX } else { self.memberships.delays.grace_ends(found) };
        Some(until).filter(|until| self.now < *until).max(self.restoring_until())
    }

    /// msa-controller's record of the member, as the mesh's status has it.
    pub fn identity(&self, member: &Member) -> Option<&'a IdentityRecord> {
        self.status_by(Controller::Msa, member)?.identity.as_ref()
    }

    /// rbac-controller's record of the member.
    pub fn grant(&self, member: &Member) -> Option<&'a GrantRecord> {
        self.status_by(Controller::Rbac, member)?.grant.as_ref()
    }

    /// secret-controller's record of the member.
    pub fn staged(&self, member: &Member) -> Option<&'a StagedRecord> {
        self.status_by(Controller::Secret, member)?.staged.as_ref()
    }

    /// manifestwork-controller's record of the member.
    pub fn delivery(&self, member: &Member) -> Option<DeliveryRecord> {
        self.status_by(Controller::Manifestwork, member)?.delivery
    }

    /// manifestwork-controller's record of the member's operator and Istio.
    pub fn platform(&self, member: &Member) -> PlatformRecord {
        self.status_by(Controller::Manifestwork, member)
            .and_then(|status| status.platform)
            .unwrap_or_default()
    }

    /// What a controller left behind when it was switched off does not count.
    fn status_by(&self, controller: Controller, member: &Member) -> Option<&'a ClusterStatus> {
        if !self.is_enabled(controller) {
            return None;
        }
        self.mesh.status.cluster(&member.name)
    }

    /// The member's account with this serial. Without msa-controller, the newest that a user has labelled with the
    /// mesh. `accounts` has only this mesh's.
    pub fn account<'l>(
        &self,
        accounts: &'l Entries<Account>,
        member: &Member,
        serial: Option<Serial>,
    ) -> Result<&'l Entry<Account>, Finding> {
        if self.is_enabled(Controller::Msa) {
            let key = serial.map(|serial| self.account_key(member, serial));
            let account = key.and_then(|key| accounts.get(&key)).map(AsRef::as_ref);
            return account.ok_or_else(|| Reason::Pending.because("waiting for its ManagedServiceAccount"));
        }
        let newest = accounts.in_namespace(&member.name).iter().max_by_key(|account| account.meta.created);
        newest.map(AsRef::as_ref).ok_or_else(|| {
            Reason::IdentityMissing.because(
                "msa-controller is off; create a ManagedServiceAccount with this mesh's mesh-name and \
                 mesh-namespace labels",
            )
        })
    }

    pub fn account_key(&self, member: &Member, serial: Serial) -> ObjectKey {
        ObjectKey::namespaced(&member.name, serial.account_name(&self.mesh.key))
    }
}

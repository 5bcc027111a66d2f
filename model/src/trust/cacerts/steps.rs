//! Which step a cluster's work takes next.
//!
//! | When | Steps |
//! |---|---|
//! | `Direct` | `Create`, then a `Write` step until `cacerts` is current, then a `Rest` step |
//! | `Relayed` | `KeepSealed`, then `SealedOwned`. The link agent writes `cacerts` |
//! | The cluster leaves, and its istiod uses the CA or the mesh installed Istio there | `cacerts` stays. The work lets go of it first if need be, in `Orphan` or `SealedOrphaned`. In `Relayed`, the CronJob of `trust::own_root` later replaces it |
//! | The cluster leaves, and nothing uses the CA | `cacerts` goes with the work, which in `Direct` takes it first, in `Adopt` |
//! | The mesh is deleted with `deletionPolicy: Orphan` | None. The work lets go of all that it has |
//!
//! A `cacerts` that is the user's always stays, and in `Relayed` its cluster is sent no key.

use super::{Cacerts, material::Material};
use crate::base::Work;
use crate::work::claim::{Claim, Content, Found};
use CacertsStep::*;
use mesh_api::ocm::work::Ownership;

/// An *owned* Secret goes with the work, and an *orphaned* one stays even if OCM removes the work. The step is stored
/// on the work, under the name given here.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum CacertsStep {
    /// Sees whose `cacerts` is there, and creates nothing.
    Look,
    /// Creates an empty `cacerts` if there is none. That does no harm, so it serves in place of a look.
    #[strum(to_string = "claim")]
    Create,
    #[strum(to_string = "own")]
    WriteOwned,
    #[strum(to_string = "lend")]
    WriteOrphaned,
    #[strum(to_string = "owned")]
    RestOwned,
    #[strum(to_string = "lent")]
    RestOrphaned,
    /// Like `Look`, but it keeps the sealed Secret of a work that the hub has lost, since `cacerts` may go with that.
    #[strum(to_string = "look-and-keep")]
    KeepSealed,
    /// Carries the CA to the link agent, in the sealed Secret.
    #[strum(to_string = "seal")]
    SealedOwned,
    /// The sealed Secret stays, since it owns a `cacerts` that must stay and no link agent is there to undo that.
    #[strum(to_string = "seal-and-lend")]
    SealedOrphaned,
    /// Carries no CA, and owns `cacerts`.
    Adopt,
    /// Carries no CA, and lets go of `cacerts`.
    #[strum(to_string = "leave")]
    Orphan,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    Go(CacertsStep),
    Keep,
    /// Only a work that is no longer wanted is deleted.
    Delete,
}

impl CacertsStep {
    /// How the work claims `cacerts` itself.
    pub fn claim(self) -> (Claim, Ownership) {
        match self {
            Look | KeepSealed | SealedOwned | SealedOrphaned => (Claim::Look, Ownership::Orphaned),
            Create => (Claim::Create, Ownership::Orphaned),
            WriteOwned => (Claim::Write, Ownership::Owned),
            WriteOrphaned => (Claim::Write, Ownership::Orphaned),
            RestOwned | Adopt => (Claim::Rest, Ownership::Owned),
            RestOrphaned | Orphan => (Claim::Rest, Ownership::Orphaned),
        }
    }

    pub fn delivers(self) -> bool {
        self.is_in_the_clear() || self.is_sealed()
    }

    pub fn is_in_the_clear(self) -> bool {
        matches!(self, WriteOwned | WriteOrphaned | RestOwned | RestOrphaned)
    }

    pub fn is_sealed(self) -> bool {
        matches!(self, SealedOwned | SealedOrphaned)
    }

    fn has_sealed_secret(self) -> bool {
        self.is_sealed() || self == KeepSealed
    }

    fn owns_cacerts(self) -> bool {
        self.claim().1 == Ownership::Owned
    }
}

impl Cacerts<'_> {
    /// `material` is the CA to deliver, if there is a good one.
    pub(super) fn next_direct(&self, material: Option<&Material>) -> Next {
        let step = self.step().unwrap_or(Look);
        let has_let_go = step == SealedOrphaned && self.is_applied();
        if step.has_sealed_secret() && self.sealed_secret_must_stay() && !has_let_go {
            return Next::Go(SealedOrphaned);
        }
        match (self.reported.found, material) {
            // The user has put their own in its place, and only orphaning keeps the work agent from deleting it.
            (Found::Foreign, _) if step.delivers() || step.owns_cacerts() => Next::Go(Create),
            // The work must not go on overwriting for as long as there is nothing new to send.
            (Found::Ours, None) if step == WriteOwned => Next::Go(Adopt),
            (Found::Ours, None) if step == WriteOrphaned => Next::Go(Orphan),
            (_, None) => Next::Keep,
            (Found::Unknown, _) if step.has_sealed_secret() => Next::Keep,
            (_, Some(material)) => Next::Go(self.next_claim(step, material)),
        }
    }

    fn next_claim(&self, step: CacertsStep, material: &Material) -> CacertsStep {
        let content = match self.reported.has(material) {
            true => Content::Current,
            false if self.carries(material) => Content::Outdated,
            false => Content::JustChanged,
        };
        // A work that was on its way out has no CA to put back.
        let claim = if step.is_in_the_clear() { step.claim().0 } else { Claim::Create };
        let was_orphaned = matches!(step, WriteOrphaned | RestOrphaned);
        let must_stay = match self.reported.found {
            Found::Ours => self.may_be_in_use().unwrap_or(was_orphaned),
            _ => was_orphaned,
        };
        match (claim.next(self.reported.found, content), must_stay) {
            (Claim::Look | Claim::Create, _) => Create,
            (Claim::Write, false) => WriteOwned,
            (Claim::Write, true) => WriteOrphaned,
            (Claim::Rest, false) => RestOwned,
            (Claim::Rest, true) => RestOrphaned,
        }
    }

    pub(super) fn next_relayed(&self, material: Option<&Material>, has_sealing_key: bool) -> Next {
        let can_seal = material.is_some() && has_sealing_key;
        let Some(step) = self.step() else {
            return if material.is_some() { Next::Go(KeepSealed) } else { Next::Keep };
        };
        // A cluster that has its CA from the time of Direct gets renewals that way until its link agent runs.
        if step.is_in_the_clear() && (!can_seal || self.reported.found == Found::Foreign) {
            return self.next_direct(material);
        }
        // `cacerts` must never be absent, so the work lets go of it before it stops delivering it.
        match step {
            WriteOwned | RestOwned => Next::Go(RestOrphaned),
            Adopt => Next::Go(Orphan),
            Create | WriteOrphaned | RestOrphaned | Orphan if !self.is_applied() => Next::Keep,
            _ => self.next_sealed(step, can_seal),
        }
    }

    /// The work must already have let go of `cacerts`.
    fn next_sealed(&self, step: CacertsStep, can_seal: bool) -> Next {
        if step.has_sealed_secret() && self.sealed_secret_must_stay() {
            return Next::Go(SealedOrphaned);
        }
        match self.reported.found {
            Found::Foreign => Next::Go(Look),
            _ if !can_seal => Next::Keep,
            Found::Ours | Found::Missing => Next::Go(SealedOwned),
            Found::Unknown if step.is_sealed() => Next::Go(step),
            Found::Unknown => Next::Keep,
        }
    }

    pub(super) fn next_on_the_way_out(&self) -> Next {
        // The work agent applies nothing before it has put its finalizer on.
        let was_ever_applied = self.live.is_some_and(|live| live.meta.has_finalizers);
        match self.step() {
            Some(step) if was_ever_applied && step.has_sealed_secret() => self.leave_sealed(step),
            Some(step) if was_ever_applied => self.leave_in_the_clear(step),
            _ => Next::Delete,
        }
    }

    /// An unused `cacerts` is owned by the sealed Secret, and goes with it. One in use may be owned too, if the link
    /// agent is behind or gone.
    fn leave_sealed(&self, step: CacertsStep) -> Next {
        match step {
            SealedOrphaned if self.is_applied() => Next::Delete,
            SealedOrphaned => Next::Go(SealedOrphaned),
            _ if self.reported.found == Found::Unknown => Next::Keep,
            _ if self.sealed_secret_must_stay() => Next::Go(SealedOrphaned),
            _ => Next::Delete,
        }
    }

    fn leave_in_the_clear(&self, step: CacertsStep) -> Next {
        match self.reported.found {
            // The user's Secret may have been adopted just now, and only orphaning undoes that.
            Found::Foreign if step.owns_cacerts() => Next::Go(Orphan),
            Found::Foreign => Next::Delete,
            Found::Ours => match self.may_be_in_use() {
                Some(true) if step == Orphan && self.is_applied() => Next::Delete,
                Some(true) => Next::Go(Orphan),
                Some(false) if step.owns_cacerts() && self.is_applied() => Next::Delete,
                Some(false) => Next::Go(Adopt),
                None => Next::Go(Look),
            },
            Found::Missing if step == Look => Next::Delete,
            Found::Unknown if matches!(step, Adopt | Orphan) => Next::Go(step),
            Found::Missing | Found::Unknown => Next::Go(Look),
        }
    }

    /// An Istio of ours may start its istiod at any time, so it counts as using the CA from the first.
    pub(super) fn may_be_in_use(&self) -> Option<bool> {
        let is_in_use = self.reported.is_in_use()?;
        Some(is_in_use || (self.runs_istio && self.reported.roots().is_some()))
    }

    fn sealed_secret_must_stay(&self) -> bool {
        let must_stay = self.reported.found == Found::Foreign || self.may_be_in_use() == Some(true);
        must_stay && self.reported.goes_with_sealed_secret()
    }

    fn is_applied(&self) -> bool {
        self.live.and_then(|live| live.view.as_deref()).is_some_and(Work::is_applied)
    }
}

//! Moves a mesh to another root with no failed call.
//!
//! At every moment, every CA that a workload may have a certificate from chains to a root that every workload
//! trusts. Workloads learn roots, and leave their old CA, only when they renew their certificate. So each phase
//! soaks for longer than that takes, counted from when every cluster has it.
//!
//! | [`RootPhase`] | secret-controller stages | It ends one soak after |
//! |---|---|---|
//! | `Adding` | Every root, and CAs under those that were trusted before. A cluster without such a CA waits | Every `cacerts` has those roots, and every istiod publishes them |
//! | `Signing` | Every root, and CAs under the new one | Every `cacerts` has those roots and such a CA, and every istiod publishes the roots |
//! | `Dropping` | The new root alone | No `cacerts` has another root, and no istiod publishes one |
//!
//! secret-controller records each phase in the status and in a Secret before it stages anything for it.
//! manifestwork-controller hears from the clusters, and records when the [`soak`] started. If that controller is
//! off, the soak starts when everything is staged. If secret-controller is off, the roots are the user's.
//!
//! Another root can be named at any time. A root that every workload still trusts needs no `Adding`.

#[cfg(test)]
mod admin;
pub mod progress;
#[cfg(test)]
mod simulation;
pub mod soak;
#[cfg(test)]
mod tests;

use crate::base::{Certificates, x509};
use crate::members::Pass;
use jiff::Timestamp;
use mesh_api::labels;
use mesh_api::records::{RootPhase, RootRecord};
use mesh_api::spec::RootStrategy;

/// Each rotation that is given up for another leaves a root behind, until one of them ends.
const MAX_ROOTS: usize = 6;

#[derive(Clone)]
pub struct Roots {
    pub record: RootRecord,
    /// The roots stay in the order of their adding, since up to Istio 1.29 istiod reloads only a bundle whose bytes
    /// contain its last one, or are contained in it.
    pub all: Certificates,
    /// The root that the mesh has, or is moving to. A mesh that started with a bundle has all of that.
    pub target: Certificates,
}

/// The text with which the user names the root that the mesh is to have.
pub fn named_root<'a>(pass: &Pass<'a>) -> Option<&'a str> {
    pass.mesh.spec.security.trust.root.as_deref().or(pass.meta.annotation(labels::ACCEPT_ROOT))
}

pub fn is_immediate(pass: &Pass) -> bool {
    pass.mesh.spec.security.trust.root_rotation.strategy == RootStrategy::Immediate
}

/// Whether this version of Istio gives sidecars only the last root of a bundle, so that an overlap would cut them off.
pub fn loses_roots(istio_version: &str) -> bool {
    matches!(istio_version.split('-').next(), Some("1.24.4" | "1.25.1"))
}

impl Roots {
    pub fn read(record: &RootRecord) -> Option<Self> {
        let all = Certificates::from_pem(record.certificate.as_bytes())?;
        let target = match record.phase {
            Some(_) => all.singles().find(|root| root.sha256() == record.sha256)?,
            None => all.clone(),
        };
        Some(Self { record: record.clone(), all, target })
    }

    pub fn of(pass: &Pass) -> Option<Self> {
        Self::read(pass.mesh.status.root.as_ref()?)
    }

    /// The roots of a mesh that is in no rotation.
    pub fn settled(root: &Certificates, now: Timestamp) -> Self {
        let record = RootRecord {
            certificate: root.to_pem(),
            sha256: root.sha256(),
            request: None,
            requested: None,
            immediate: None,
            since: now,
            phase: None,
            trusted: Vec::new(),
            staged: None,
        };
        Self { record, all: root.clone(), target: root.clone() }
    }

    /// The first phase of a rotation from the `trusted` roots to another.
    pub fn adding(trusted: &Certificates, root: &Certificates, now: Timestamp) -> Self {
        let mut all = trusted.clone();
        all.merge(root);
        Self::in_phase(RootPhase::Adding, all, root, trusted, now)
    }

    pub fn phase(&self) -> Option<RootPhase> {
        self.record.phase
    }

    /// What every cluster is given as `ca.crt`.
    pub fn bundle(&self) -> &Certificates {
        if self.phase() == Some(RootPhase::Dropping) { &self.target } else { &self.all }
    }

    /// The roots under which a cluster may be given a new CA.
    pub fn signers(&self) -> Certificates {
        if self.phase() == Some(RootPhase::Adding) { self.trusted() } else { self.target.clone() }
    }

    /// Whether all the roots are one root, renewed with its key. Each then verifies what the others do.
    pub fn have_one_key(&self) -> bool {
        let roots = self.all.parsed();
        roots.windows(2).all(|pair| {
            pair[0].subject() == pair[1].subject() && pair[0].public_key() == pair[1].public_key()
        })
    }

    /// Starts a rotation, or turns the one that runs. The error says why that has to wait.
    pub fn turn_to(&self, root: &Certificates, now: Timestamp) -> Result<Self, &'static str> {
        let trusted = self.trusted();
        let mut all = self.all.clone();
        all.merge(root);
        let phase = if trusted == *root {
            RootPhase::Dropping
        } else if trusted.has_all(root) {
            RootPhase::Signing
        } else if self.all.has_all(root) {
            RootPhase::Adding
        } else if self.phase() == Some(RootPhase::Dropping) {
            return Err("it is added once the old root is gone from every cluster");
        } else if all.each().count() > MAX_ROOTS {
            return Err("the clusters have too many roots already; name one of those in status.root first");
        } else {
            RootPhase::Adding
        };
        let next = Self::in_phase(phase, all, root, &trusted, now);
        // Calls fail already, and an overlap would only prolong that.
        let has_expired = trusted.expiry().is_some_and(|expiry| expiry <= now);
        Ok(if has_expired && !next.have_one_key() { Self::settled(root, now) } else { next })
    }

    /// What follows once the phase has soaked.
    pub fn advance(&self, now: Timestamp) -> Self {
        let (all, target) = (self.all.clone(), &self.target);
        match self.phase() {
            Some(RootPhase::Adding) => {
                let mut trusted = self.trusted();
                trusted.merge(target);
                Self::in_phase(RootPhase::Signing, all, target, &trusted, now)
            }
            Some(RootPhase::Signing) => Self::in_phase(RootPhase::Dropping, all, target, target, now),
            Some(RootPhase::Dropping) | None => Self::settled(target, now),
        }
    }

    /// Whether a `cacerts` or an istiod with these roots has what the phase wants. It may have others of its own.
    pub fn are_in(&self, roots: &Certificates) -> bool {
        let is_dropped = |root: &Certificates| !self.bundle().has_all(root);
        roots.has_all(self.bundle())
            && !self.all.singles().filter(is_dropped).any(|root| roots.has_all(&root))
    }

    /// Whether a cluster may sign with this CA for the rest of the phase.
    pub fn admit(&self, chain: &Certificates) -> bool {
        x509::verify(chain, &self.signers()).is_ok()
    }

    fn trusted(&self) -> Certificates {
        if self.phase().is_some() { self.all.only(&self.record.trusted) } else { self.all.clone() }
    }

    fn in_phase(
        phase: RootPhase,
        all: Certificates,
        target: &Certificates,
        trusted: &Certificates,
        now: Timestamp,
    ) -> Self {
        let record = RootRecord {
            certificate: all.to_pem(),
            phase: Some(phase),
            trusted: trusted.fingerprints(),
            ..Self::settled(target, now).record
        };
        Self { record, all, target: target.clone() }
    }
}

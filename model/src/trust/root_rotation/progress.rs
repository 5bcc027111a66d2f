//! Whether one cluster has the phase of a rotation, and if not, what to do about it.

use super::Roots;
use crate::base::{Certificates, Entry, SecretData, staged};
use mesh_api::records::RootPhase;
use mesh_api::staged::{CA_CHAIN, CA_ROOT};

/// What a cluster's work agent sees of its CA and its istiod.
pub struct ClusterTrust {
    /// `cacerts` is not ours to change.
    pub is_foreign: bool,
    /// `roots` and `chain` are empty without `cacerts`.
    pub roots: Certificates,
    pub chain: Certificates,
    pub published: Option<Certificates>,
    pub has_istiod: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ClusterProgress {
    Done,
    /// Nothing current is known of the cluster. The phase cannot end, but its soak goes on.
    Unknown(Blocker),
    /// The cluster is seen to lack the phase, so the soak starts again once the cluster has caught up.
    Behind(Blocker),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blocker {
    Offline,
    Unreported,
    NotStaged,
    NotDelivered,
    OwnCacerts,
    NotPublished,
    NothingPublished,
}

impl ClusterProgress {
    pub fn of(roots: &Roots, cluster: &ClusterTrust) -> Self {
        let publishes_one = cluster.published.as_ref().is_some_and(|published| published.has_any(&roots.all));
        // A cluster that trusts none of the mesh's roots has no calls to lose.
        if !cluster.roots.has_any(&roots.all) && !publishes_one {
            return Self::Done;
        }
        if !roots.are_in(&cluster.roots) || !roots.admit(&cluster.chain) {
            return Self::Behind(if cluster.is_foreign {
                Blocker::OwnCacerts
            } else {
                Blocker::NotDelivered
            });
        }
        match &cluster.published {
            Some(published) if !roots.are_in(published) => Self::Behind(Blocker::NotPublished),
            None if cluster.has_istiod => Self::Unknown(Blocker::NothingPublished),
            Some(_) | None => Self::Done,
        }
    }

    pub fn blocker(self) -> Option<Blocker> {
        match self {
            Self::Done => None,
            Self::Unknown(blocker) | Self::Behind(blocker) => Some(blocker),
        }
    }
}

impl Blocker {
    /// Whether waiting alone is unlikely to remove the blocker.
    pub fn needs_a_person(self) -> bool {
        matches!(self, Self::Offline | Self::OwnCacerts)
    }

    pub fn explain(self, phase: RootPhase, is_overdue: bool) -> &'static str {
        match (self, phase) {
            (Self::Offline, _) => "it is offline; bring it back, or take it out of the mesh",
            (Self::Unreported, _) => "its work agent has not reported",
            (Self::NotStaged, RootPhase::Adding) => {
                "its CA is being staged with both roots; only if that takes minutes has the hub lost its CA under the \
                 old root: then name that root again with its issuer, and start over"
            }
            (Self::NotStaged, _) => "it has no CA for this phase; see its CertificateIssued",
            (Self::NotDelivered, _) => "its cacerts is not as this phase wants it; see its TrustDelivered",
            (Self::OwnCacerts, RootPhase::Adding) => {
                "it has its own cacerts; append the new root from status.root to the roots there, and keep its CA"
            }
            (Self::OwnCacerts, RootPhase::Signing) => {
                "it has its own cacerts; give that a CA under the new root, and keep both roots"
            }
            (Self::OwnCacerts, RootPhase::Dropping) => {
                "it has its own cacerts; take the old root out of that"
            }
            (Self::NotPublished, _) if !is_overdue => {
                "its istiod loads the roots once the kubelet has refreshed them"
            }
            (Self::NotPublished, _) => {
                "its istiod has not loaded the roots; restart istiod there, or if Istio is gone, delete ConfigMap \
                 istio-ca-root-cert"
            }
            (Self::NothingPublished, _) => {
                "its istiod publishes no roots; check that it runs, and that its discoverySelectors cover its own \
                 namespace"
            }
        }
    }
}

pub fn is_staged(roots: &Roots, secret: &Entry<SecretData>) -> bool {
    staged::certificates(secret, CA_ROOT).as_ref() == Some(roots.bundle())
        && staged::certificates(secret, CA_CHAIN).is_some_and(|chain| roots.admit(&chain))
}

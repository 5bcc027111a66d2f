//! What one run of the CronJob does.
//!
//! | Phase | `cacerts` has | It ends |
//! |---|---|---|
//! | None | The mesh's CA | When there is time for three soaks before that expires: two that are needed, and one to spare |
//! | `Adding` | That, and both roots | One soak after istiod publishes both, or halfway to the expiry if that is sooner. In any case just before the expiry. A CA from the hub calls it off |
//! | `Signing` | The cluster's own CA, both roots, and no label of ours | One soak after istiod publishes both. Then the mesh's root is dropped |
//!
//! All state is in `cacerts`, so each step is one write.

use crate::base::{Certificates, authority::certificates_in, staged::Data, x509};
use crate::trust::root_rotation::Roots;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::{ByteString, api::core::v1::Secret};
use mesh_api::link::{CA_HISTORY, CaHistory, SEALED_CA};
use mesh_api::records::{RootPhase, RootRecord};
use mesh_api::staged::{CA_CHAIN, CA_KEY, CA_ROOT};
use mesh_api::{labels, spec::Trust};
use serde::{Deserialize, Serialize};

/// The key of `cacerts` that has the [`Move`] as JSON. istiod ignores it.
const MOVE: &str = "own-root.json";
/// By then the kubelet has shown istiod a changed `cacerts`.
const RELOAD: SignedDuration = SignedDuration::from_mins(2);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub soak: SignedDuration,
    /// The time between two runs.
    pub period: SignedDuration,
}

/// What the job reads on its cluster.
pub struct Seen {
    /// The hub's ConfigMap is there.
    pub hub_delivers: bool,
    pub cacerts: Option<Secret>,
    /// The roots that istiod has loaded.
    pub published: Certificates,
}

/// A self-signed CA with the name [`OWN_ROOT_NAME`](crate::base::certificates::OWN_ROOT_NAME).
pub struct OwnRoot {
    pub certificate: Certificates,
    /// In PEM.
    pub key: String,
}

pub enum Step {
    Wait,
    /// Replaces `cacerts`, for this reason. The job then looks again.
    Write(Box<Secret>, &'static str),
    /// istiod does not load the new root, as one without `ISTIO_MULTIROOT_MESH` does not.
    AskForRestart,
    RemoveItself,
}

#[derive(Serialize, Deserialize)]
struct Move {
    /// Its `staged` is when istiod was first seen to publish both roots.
    record: RootRecord,
    key: String,
    /// Of the mesh's CA.
    expiry: Timestamp,
}

impl Timing {
    /// A cluster may leave with a quarter of its CA's life left, and several runs must fit in that, and in a soak.
    pub fn of(trust: &Trust) -> Self {
        let soak = trust.root_rotation.soak.get();
        let longest = soak.min(trust.ca_validity.get() / 4) / 6;
        let mut periods = [60, 30, 15, 10, 5, 2].into_iter().map(SignedDuration::from_mins);
        Self {
            soak,
            period: periods.find(|period| *period <= longest).unwrap_or(SignedDuration::from_mins(1)),
        }
    }
}

/// `new_root` is used only if the move begins now.
pub fn next(seen: Seen, timing: Timing, new_root: &OwnRoot, now: Timestamp) -> Step {
    let nothing_to_do = if seen.hub_delivers { Step::Wait } else { Step::RemoveItself };
    let Some(secret) = seen.cacerts else { return nothing_to_do };
    let (cacerts, run) = (Cacerts(secret), Run { timing, published: seen.published, now });
    match cacerts.running_move() {
        Some((moving, roots)) if roots.phase() == Some(RootPhase::Signing) => {
            run.signing(cacerts, moving, &roots)
        }
        _ if !cacerts.is_the_link_agents() => nothing_to_do,
        Some((moving, roots)) if !seen.hub_delivers => run.adding(cacerts, moving, &roots),
        _ if cacerts.part(MOVE).is_some() => cacerts.call_off(),
        _ if seen.hub_delivers => Step::Wait,
        _ => run.begin_if_due(cacerts, new_root),
    }
}

struct Run {
    timing: Timing,
    published: Certificates,
    now: Timestamp,
}

impl Run {
    fn begin_if_due(&self, cacerts: Cacerts, new_root: &OwnRoot) -> Step {
        let mesh_roots = cacerts.certificates(CA_ROOT);
        let Ok(path) = x509::verify(&cacerts.certificates(CA_CHAIN), &mesh_roots) else { return Step::Wait };
        let expiry = path.validity.until;
        if expiry.duration_since(self.now) > (self.timing.soak + self.timing.period + RELOAD) * 3 {
            return Step::Wait;
        }
        let roots = Roots::adding(&mesh_roots, &new_root.certificate, self.now);
        let moving = Move { record: roots.record.clone(), key: new_root.key.clone(), expiry };
        cacerts.with_roots(roots.bundle()).recording(&moving, "added a root of this cluster's own")
    }

    fn adding(&self, cacerts: Cacerts, moving: Move, roots: &Roots) -> Step {
        let last_moment = moving.expiry - self.timing.period * 2 - RELOAD;
        let halfway = |from: Timestamp| from + moving.expiry.duration_since(from) / 2;
        let soaked =
            moving.record.staged.map(|published| (published + self.timing.soak).min(halfway(published)));
        if self.now < soaked.unwrap_or(last_moment).min(last_moment) {
            return self.await_istiod(cacerts, moving, roots);
        }
        let signing = Move { record: roots.advance(self.now).record, ..moving };
        cacerts
            .signing_with(&roots.target, &signing.key)
            .recording(&signing, "signs under that root; cacerts is now yours")
    }

    fn signing(&self, cacerts: Cacerts, moving: Move, roots: &Roots) -> Step {
        // An istiod that never shows the new root may be gone. After the expiry the old root serves nobody.
        let ends = match moving.record.staged {
            Some(published) => published + self.timing.soak,
            None => moving.expiry.max(moving.record.since + self.timing.soak),
        };
        if self.now < ends {
            return self.await_istiod(cacerts, moving, roots);
        }
        cacerts.with_roots(&roots.target).without_move("dropped the mesh's root")
    }

    fn await_istiod(&self, cacerts: Cacerts, mut moving: Move, roots: &Roots) -> Step {
        if moving.record.staged.is_some() {
            Step::Wait
        } else if roots.are_in(&self.published) {
            moving.record.staged = Some(self.now);
            cacerts.recording(&moving, "istiod has both roots, so the soak begins")
        } else if moving.record.since + RELOAD < self.now && !self.published.is_empty() {
            Step::AskForRestart
        } else {
            Step::Wait
        }
    }
}

struct Cacerts(Secret);

impl Cacerts {
    fn part(&self, key: &str) -> Option<&ByteString> {
        self.0.data.as_ref()?.get(key)
    }

    fn certificates(&self, key: &str) -> Certificates {
        self.0.data.as_ref().map(|data| certificates_in(data, key)).unwrap_or_default()
    }

    /// A user takes `cacerts` over by removing our label. A CA that no link agent wrote is renewed in some other way.
    fn is_the_link_agents(&self) -> bool {
        let has_label = self.0.metadata.labels.as_ref().is_some_and(|all| all.contains_key(labels::OWNER));
        has_label && CaHistory::of(&self.0.metadata).chain == self.certificates(CA_CHAIN).sha256()
    }

    /// Returns `None` if someone else has changed the certificates since.
    fn running_move(&self) -> Option<(Move, Roots)> {
        let moving: Move = serde_json::from_slice(&self.part(MOVE)?.0).ok()?;
        let roots = Roots::read(&moving.record)?;
        let is_intact = self.certificates(CA_ROOT) == *roots.bundle()
            && (roots.phase() == Some(RootPhase::Adding) || self.certificates(CA_CHAIN) == roots.target);
        is_intact.then_some((moving, roots))
    }

    fn data(&mut self) -> &mut Data {
        self.0.data.get_or_insert_default()
    }

    fn with_roots(mut self, roots: &Certificates) -> Self {
        self.data().insert(CA_ROOT.into(), ByteString(roots.to_pem().into_bytes()));
        self
    }

    fn signing_with(mut self, root: &Certificates, key: &str) -> Self {
        self.data().insert(CA_CHAIN.into(), ByteString(root.to_pem().into_bytes()));
        self.data().insert(CA_KEY.into(), ByteString(key.into()));
        let metadata = &mut self.0.metadata;
        metadata
            .labels
            .get_or_insert_default()
            .retain(|key, _| ![labels::OWNER, labels::MANAGED_BY].contains(&&**key));
        metadata.annotations.get_or_insert_default().remove(CA_HISTORY);
        metadata.owner_references.get_or_insert_default().retain(|owner| owner.name != SEALED_CA);
        self
    }

    fn call_off(self) -> Step {
        let (roots, why) =
            (self.certificates(CA_ROOT), "the hub delivers a CA again, so the move is called off");
        match roots.without_own_root() {
            mesh_roots if mesh_roots == roots => self.without_move(why),
            mesh_roots => self.with_roots(&mesh_roots).without_move(why),
        }
    }

    fn recording(mut self, moving: &Move, why: &'static str) -> Step {
        self.data().insert(MOVE.into(), ByteString(serde_json::to_vec(moving).unwrap_or_default()));
        Step::Write(self.0.into(), why)
    }

    fn without_move(mut self, why: &'static str) -> Step {
        self.data().remove(MOVE);
        Step::Write(self.0.into(), why)
    }
}

//! A cluster's CA, as the Secret `cacerts`.
//!
//! The name is claimed with an empty Secret, so the key never goes to a cluster without an owner
//! that takes it away again, and never to one that has a `cacerts` of its own.

use crate::{
    claim::{self, Found},
    content::WorkContent,
    wanted::{Check, Wanted, Works},
};
use k8s_openapi::api::core::v1::Secret;
use mesh_common::{
    apply::{Applier, Desired, Written},
    digest::Digest,
    labels,
    names::{ClusterName, MeshKey, ObjectKey},
    ocm::{
        work::{Hold, Strategy, WorkSpec},
        work_view::{Presence, Progress, Sighting, Work, check_applied},
    },
    runtime::Pass,
    staged::{self, CA_CHAIN, CA_KEY, CA_ROOT, Content, Data, MAX_CA_PART, SecretData},
    status::{ConditionType, Finding, Reason, Report},
    watch::Entry,
};
use std::sync::Arc;

const NAME: &str = "cacerts";
/// On the work, since it may outlive its mesh.
const NAMESPACE: &str = "mesh.open-cluster-management.io/namespace";
const STEP: &str = "mesh.open-cluster-management.io/step";
/// A changed label makes the agent apply now, rather than in five minutes.
const NUDGE: &str = "mesh.open-cluster-management.io/nudge";

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Step {
    /// Creates the empty Secret if there is none, and sees whose is there.
    Claim,
    Own,
    /// On the way out: sees whose is there, and creates nothing.
    Look,
    /// On the way out: takes our own Secret, so that it goes with the work.
    Adopt,
}

pub struct Cacerts<'a> {
    mesh: &'a MeshKey,
    cluster: ClusterName,
    namespace: &'a str,
    live: Option<&'a Entry<Work>>,
}

pub fn plan<'a>(
    pass: &Pass<'a>,
    applier: &Applier<Work>,
    staged: &[Arc<Entry<SecretData>>],
    wanted: &mut Wanted,
    report: &mut Report,
) -> Vec<Check<'a>> {
    if pass.mesh.spec.issuer().is_none() {
        return Vec::new();
    }
    let (mesh, namespace) = (&pass.mesh.key, &pass.mesh.spec.control_plane.namespace);
    let staged = staged::by_cluster(staged, Content::Cacerts);
    let mut checks: Vec<Check> = Vec::new();
    for member in pass.takers(labels::TRUST, ConditionType::TrustDelivered, report) {
        let key = ObjectKey::namespaced(&member.name, mesh.name_for(NAME));
        let (live, staged) = (applier.cache.get(&key), staged.get(&member.name).copied());
        let material = material(staged);
        let expired = staged.and_then(staged::not_after).filter(|expiry| !report.awaits(*expiry, pass.now));
        let unusable = (material.as_ref().err().cloned())
            .or(expired
                .map(|expiry| Reason::CertificateExpired.because(format!("its CA expired at {expiry}"))));
        match Cacerts::new(mesh, &member.name, namespace, live.as_deref()).deliver(material.ok()) {
            Some(work) => wanted.desired.push(work),
            None => wanted.untouched.extend(live.map(|live| (key.clone(), applier.as_it_is(live)))),
        }
        let check = move |works: &Works| {
            unusable
                .or_else(|| Cacerts::check(mesh, namespace, &works.get(&key)).err())
                .unwrap_or(Reason::Delivered.into())
        };
        checks.push((member, ConditionType::TrustDelivered, Box::new(check)));
    }
    checks
}

/// The three keys that istiod reads, and no other.
fn material(staged: Option<&Entry<SecretData>>) -> Result<Data, Finding> {
    let staged =
        staged.ok_or(Reason::CertificateMissing.because("it has no staged CA, and keeps what it has"))?;
    let part = |key: &str| {
        let value = staged.view.as_ref()?.0.get(key).filter(|it| (1..=MAX_CA_PART).contains(&it.0.len()))?;
        Some((key.to_owned(), value.clone()))
    };
    [CA_CHAIN, CA_KEY, CA_ROOT].into_iter().map(part).collect::<Option<_>>().ok_or_else(|| {
        Reason::InvalidStagedSecret.because(format!(
            "Secret {} is not delivered: it needs {CA_CHAIN}, {CA_KEY} and {CA_ROOT}, of at most {MAX_CA_PART} bytes each",
            staged.meta.key
        ))
    })
}

impl<'a> Cacerts<'a> {
    fn new(mesh: &'a MeshKey, cluster: &str, namespace: &'a str, live: Option<&'a Entry<Work>>) -> Self {
        Self { mesh, cluster: cluster.into(), namespace, live }
    }

    /// `None` leaves the work as it is.
    fn deliver(&self, material: Option<Data>) -> Option<Desired<Work>> {
        match (self.step(), self.found(), material) {
            (Some(Step::Own), Found::Foreign, _) => Some(self.work(Step::Claim, None)),
            (.., None) => None,
            (_, Found::Ours, material) | (Some(Step::Own), Found::Unknown, material) => {
                Some(self.work(Step::Own, material))
            }
            _ => Some(self.work(Step::Claim, None)),
        }
    }

    /// The next form of a work that is no longer wanted, or `None` once it can be deleted.
    pub fn release(mesh: &MeshKey, live: &Entry<Work>) -> Option<Desired<Work>> {
        let cacerts =
            Cacerts::new(mesh, live.meta.key.namespace(), live.meta.annotation(NAMESPACE)?, Some(live));
        let is_applied = live.view.as_ref().is_some_and(|work| work.progress == Progress::Applied);
        let next = match (cacerts.step()?, cacerts.found()) {
            // The agent applies nothing before it has put its finalizer on.
            _ if !live.meta.has_finalizers => return None,
            // It may have been adopted just now, and only orphaning undoes that.
            (Step::Own | Step::Adopt, Found::Foreign) => Step::Claim,
            (Step::Own | Step::Adopt, Found::Ours) if is_applied => return None,
            (Step::Adopt, Found::Unknown) | (_, Found::Ours) => Step::Adopt,
            (_, Found::Foreign) | (Step::Look, Found::Missing) => return None,
            (_, Found::Missing | Found::Unknown) => Step::Look,
        };
        Some(cacerts.work(next, None))
    }

    fn check(mesh: &MeshKey, namespace: &str, written: &Written<Work>) -> Result<(), Finding> {
        let live = written.as_ref()?;
        let now = Cacerts::new(mesh, live.meta.key.namespace(), namespace, Some(live));
        if now.found() == Found::Foreign {
            return Err(Reason::ForeignCACerts.because(format!(
                "it has its own Secret {}/{NAME}, which is left alone; delete that and restart istiod to use the mesh's CA, or label \
                 the ManagedCluster {}=disabled",
                namespace,
                labels::TRUST
            )));
        }
        match check_applied(written) {
            Err(fault) if fault.reason == Reason::ApplyFailed => Err(fault),
            _ if now.step() != Some(Step::Own) => {
                Err(Reason::Pending.because("waiting to claim the Secret cacerts"))
            }
            applied => applied,
        }
    }

    fn owner(&self) -> String {
        Digest::of(&[&self.mesh.namespace, &self.mesh.name]).short()
    }

    fn step(&self) -> Option<Step> {
        self.live?.meta.annotation(STEP)?.parse().ok()
    }

    fn sighting(&self) -> Option<&Sighting> {
        self.live?
            .view
            .as_ref()?
            .sightings
            .iter()
            .find(|it| it.id.name == NAME && it.id.namespace == self.namespace)
    }

    fn found(&self) -> Found {
        claim::found(self.sighting(), &self.owner())
    }

    fn work(&self, step: Step, data: Option<Data>) -> Desired<Work> {
        let metadata = claim::metadata(self.namespace, NAME, &self.owner());
        let secret = Secret { metadata, data, type_: Some("Opaque".into()), ..Secret::default() };
        let mut spec = WorkSpec::default();
        claim::ask_for_owner(match step {
            Step::Claim => spec.add(&secret, Strategy::CreateOnly, Hold::Orphaned),
            Step::Own => spec.add(&secret, Strategy::Update, Hold::Owned),
            Step::Look => spec.look_at::<Secret>(self.namespace, NAME),
            Step::Adopt => spec.add(&secret, Strategy::CreateOnly, Hold::Owned),
        });
        let work = (WorkContent::Cacerts.work(&self.cluster, self.mesh.name_for(NAME), spec))
            .annotation(NAMESPACE, self.namespace)
            .annotation(STEP, step);
        match self.sighting().map(|sighting| &sighting.presence) {
            Some(Presence::Missing { since }) if step == Step::Claim && self.step() == Some(step) => {
                work.label(NUDGE, Digest::of(since).short())
            }
            _ => work,
        }
    }
}

//! A cluster's CA, as the Secret `cacerts`.
//!
//! The name is claimed with an empty Secret, so the key never goes to a cluster without an owner
//! that takes it away again, and never to one that has a `cacerts` of its own.

use super::{
    claim::{self, Found},
    content::WorkContent,
};
use crate::{
    object::{Desired, Entries, Entry, Written},
    ocm::{
        work::{Observed, Progress, Work, check_applied},
        works::Works,
    },
    pass::Pass,
    staged::{self, Data, SecretData},
    status::Report,
};
use k8s_openapi::api::core::v1::Secret;
use mesh_api::{
    conditions::{ConditionType, Finding, Reason},
    digest::Digest,
    labels,
    names::{ClusterName, MeshKey, ObjectKey},
    ocm::work::{Ownership, Strategy, WorkSpec},
    staged::{CA_CHAIN, CA_KEY, CA_ROOT, Content, MAX_CA_PART},
};

const NAME: &str = "cacerts";
/// On the work, since it may outlive its mesh.
const NAMESPACE: &str = "mesh.open-cluster-management.io/namespace";
const STEP: &str = "mesh.open-cluster-management.io/step";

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

struct Cacerts<'a> {
    mesh: &'a MeshKey,
    cluster: ClusterName,
    namespace: &'a str,
    live: Option<&'a Entry<Work>>,
}

pub fn plan(pass: &Pass, staged: &Entries<SecretData>, works: &mut Works, report: &mut Report) {
    if pass.mesh.spec.issuer().is_none() {
        return;
    }
    let mesh = &pass.mesh.key;
    let namespace = &pass.mesh.spec.control_plane.namespace;
    let staged = staged::by_cluster(staged, Content::Cacerts);
    for member in pass.members() {
        if member.opts_out(labels::TRUST) {
            report.set(&member.name, ConditionType::TrustDelivered, Reason::Disabled.into());
            continue;
        }
        let key = ObjectKey::namespaced(&member.name, mesh.name_for(NAME));
        let cacerts = Cacerts::new(mesh, &member.name, namespace, works.live().get(&key).map(AsRef::as_ref));
        let staged = staged.get(&member.name).copied();
        let material = material(staged);
        let written = match cacerts.deliver(material.clone().ok()) {
            Some(work) => works.apply(work),
            None => works.keep(&key),
        };
        let expiry = staged.and_then(staged::not_after);
        report.requeue_at(expiry);
        let finding = match (material, expiry) {
            (Err(cause), _) => cause,
            (_, Some(expiry)) if expiry <= pass.now => {
                Reason::CertificateExpired.because(format!("its CA expired at {expiry}"))
            }
            _ => cacerts.check(&written).err().unwrap_or(Reason::Delivered.into()),
        };
        report.set(&member.name, ConditionType::TrustDelivered, member.unless_offline(finding));
    }
}

/// Takes a work that is no longer wanted one step further, until it can be deleted.
pub fn withdraw(mesh: &MeshKey, live: &Entry<Work>, works: &mut Works) {
    if let Some(next) = Cacerts::release(mesh, live) {
        let _ = works.apply(next);
    }
}

/// The three keys that istiod reads, and no other.
fn material(staged: Option<&Entry<SecretData>>) -> Result<Data, Finding> {
    let staged =
        staged.ok_or(Reason::CertificateMissing.because("it has no staged CA, and keeps what it has"))?;
    let part = |key: &str| {
        let value =
            staged.view.as_ref()?.data.get(key).filter(|value| (1..=MAX_CA_PART).contains(&value.0.len()))?;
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
            // The user has put their own in its place, and only orphaning keeps the agent from deleting it.
            (Some(Step::Own), Found::Foreign, _) => Some(self.work(Step::Claim, None)),
            (.., None) => None,
            (_, Found::Ours, material) | (Some(Step::Own), Found::Unknown, material) => {
                Some(self.work(Step::Own, material))
            }
            _ => Some(self.work(Step::Claim, None)),
        }
    }

    /// The next form of a work that is no longer wanted, or `None` once it can be deleted.
    fn release(mesh: &MeshKey, live: &Entry<Work>) -> Option<Desired<Work>> {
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

    fn check(&self, written: &Written<Work>) -> Result<(), Finding> {
        written.as_ref()?;
        if self.found() == Found::Foreign {
            return Err(Reason::ForeignCACerts.because(format!(
                "it has its own Secret {}/{NAME}, which is left alone; delete that and restart istiod to use the mesh's CA, or label \
                 the ManagedCluster {}=disabled",
                self.namespace,
                labels::TRUST
            )));
        }
        match check_applied(written) {
            Err(fault) if fault.reason == Reason::ApplyFailed => Err(fault),
            _ if self.step() != Some(Step::Own) => {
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

    fn observed(&self) -> Option<&Observed> {
        self.live?
            .view
            .as_ref()?
            .observed
            .iter()
            .find(|object| object.id.name == NAME && object.id.namespace == self.namespace)
    }

    fn found(&self) -> Found {
        claim::found(self.observed(), &self.owner())
    }

    fn work(&self, step: Step, data: Option<Data>) -> Desired<Work> {
        let metadata = claim::metadata(self.namespace, NAME, &self.owner());
        let secret = Secret { metadata, data, type_: Some("Opaque".into()), ..Secret::default() };
        let mut spec = WorkSpec::default();
        claim::ask_for_owner(match step {
            Step::Claim => spec.add(&secret, Strategy::CreateOnly, Ownership::Orphaned),
            Step::Own => spec.add(&secret, Strategy::Update, Ownership::Owned),
            Step::Look => spec.look_at::<Secret>(self.namespace, NAME),
            Step::Adopt => spec.add(&secret, Strategy::CreateOnly, Ownership::Owned),
        });
        (WorkContent::Cacerts.work(&self.cluster, self.mesh.name_for(NAME), spec))
            .annotation(NAMESPACE, self.namespace)
            .annotation(STEP, step)
    }
}

#[cfg(test)]
mod tests;

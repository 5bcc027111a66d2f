//! A cluster's CA, as the Secret `cacerts`.
//!
//! The name is claimed with an empty Secret, so the key never goes to a cluster without an owner
//! that takes it away again, and never to one that has a `cacerts` of its own.
//!
//! Once istiod signs with it, it is never taken away: after its next restart istiod would sign for itself, and
//! calls inside the cluster would fail. Deleting a key revokes nothing anyway.

mod usage;

use super::{
    claim::{self, Found},
    content::WorkContent,
};
use crate::{
    certificates::Certificates,
    object::{Desired, Entries, Entry, Written},
    ocm::{
        work::{Observed, Progress, Work, check_applied},
        works::Works,
    },
    pass::Pass,
    staged::{self, Data, SecretData},
    status::Report,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use mesh_api::{
    conditions::{ConditionType, Finding, Reason},
    controllers::Controller,
    digest::Digest,
    labels,
    names::{ClusterName, MeshKey, ObjectKey},
    ocm::work::{Ownership, Strategy, WorkSpec},
    staged::{CA_CHAIN, CA_KEY, CA_ROOT, Content, MAX_CA_PART, NOT_AFTER},
};

const NAME: &str = "cacerts";
/// On the work, since it may outlive its mesh.
const NAMESPACE: &str = "mesh.open-cluster-management.io/namespace";
const STEP: &str = "mesh.open-cluster-management.io/step";
/// The SHA-256 of the root that the work delivers.
const ROOT: &str = "mesh.open-cluster-management.io/root";

#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Step {
    /// Creates the empty Secret if there is none, and sees whose is there.
    Claim,
    Own,
    /// Delivers it without owning it, so that it stays even if OCM removes the work.
    Lend,
    /// On the way out: sees whose is there, and creates nothing.
    Look,
    /// On the way out: takes our own Secret, so that it goes with the work.
    Adopt,
    /// On the way out: lets go of the Secret, so that it stays.
    Leave,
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
        if member.share.own_trust {
            report.set(&member.name, ConditionType::TrustDelivered, Reason::Disabled.into());
            continue;
        }
        let key = ObjectKey::namespaced(&member.name, mesh.name_for(NAME));
        let cacerts = Cacerts::new(mesh, &member.name, namespace, works.live().get(&key).map(AsRef::as_ref));
        // What is known of the Secret in an earlier mesh's namespace says nothing of this one, so that work goes first.
        if cacerts
            .live
            .and_then(|live| live.meta.annotation(NAMESPACE))
            .is_some_and(|earlier| earlier != namespace)
        {
            let finding = Reason::Pending.because("removing the CA of an earlier mesh of this name");
            report.set(&member.name, ConditionType::TrustDelivered, member.unless_offline(finding));
            continue;
        }
        let staged = staged.get(&member.name).copied();
        let material = material(staged).and_then(|material| cacerts.check_root(pass, material));
        let expiry = staged.and_then(staged::not_after);
        let written = match cacerts.deliver(material.clone().ok()) {
            Some(work) => works.apply(with_expiry(work, expiry)),
            None => works.keep(&key),
        };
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

/// Takes a work that is no longer wanted one step further, until it can be deleted. Returns what to say of a CA
/// that stays behind.
pub fn withdraw(mesh: &MeshKey, live: &Entry<Work>, works: &mut Works) -> Option<Finding> {
    let cacerts = Cacerts::new(mesh, live.meta.key.namespace(), live.meta.annotation(NAMESPACE)?, Some(live));
    let expiry = live.meta.annotation(NOT_AFTER).and_then(|time| time.parse().ok());
    if let Some(next) = cacerts.release(live) {
        let _ = works.apply(with_expiry(cacerts.work(next, None), expiry));
        return None;
    }
    let expires = expiry.map_or("within 60 days".into(), |time| format!("at {time}"));
    (cacerts.step() == Some(Step::Leave) && cacerts.found() == Found::Ours).then(|| {
        Reason::CaLeft.because(format!(
            "cluster {} keeps Secret {}/{NAME}, since its istiod uses it; it is no longer renewed and expires \
             {expires}; give that istiod another CA before then",
            cacerts.cluster, cacerts.namespace
        ))
    })
}

fn with_expiry(work: Desired<Work>, expiry: Option<Timestamp>) -> Desired<Work> {
    match expiry {
        Some(expiry) => work.annotation(NOT_AFTER, expiry),
        None => work,
    }
}

fn root_in(material: &Data) -> Option<Certificates> {
    Certificates::from_pem(&material.get(CA_ROOT)?.0)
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

    /// A hub that has lost its record of the root must not give a cluster another one.
    fn check_root(&self, pass: &Pass, material: Data) -> Result<Data, Finding> {
        let reported = || usage::root_of(self.observed().filter(|_| self.found() == Found::Ours)?);
        let delivered = self.live.and_then(|live| live.meta.annotation(ROOT)).map(String::from);
        let Some((has, new)) = delivered.or_else(|| Some(reported()?.sha256())).zip(root_in(&material))
        else {
            return Ok(material);
        };
        let is_accepted = pass.meta.annotation(labels::ACCEPT_ROOT).is_some_and(|text| new.is_named_in(text));
        // A user who stages the CAs has chosen their root.
        if has == new.sha256() || is_accepted || !pass.is_enabled(Controller::Secret) {
            return Ok(material);
        }
        Err(Reason::RootChanged.because(format!(
            "it has a CA from another root, and keeps it; restore the earlier issuer and annotate the mesh with \
             {}={has}, or move it to the new root with {}",
            labels::ACCEPT_ROOT,
            new.sha256()
        )))
    }

    /// `None` leaves the work as it is.
    fn deliver(&self, material: Option<Data>) -> Option<Desired<Work>> {
        let delivering = self.step().filter(|step| matches!(step, Step::Own | Step::Lend));
        let next = match (delivering, self.found(), &material) {
            // The user has put their own in its place, and only orphaning keeps the agent from deleting it.
            (Some(_), Found::Foreign, _) => return Some(self.work(Step::Claim, None)),
            (.., None) => return None,
            (Some(step), Found::Unknown, _) => step,
            (_, Found::Ours, _) => match self.is_in_use() {
                Some(true) => Step::Lend,
                Some(false) => Step::Own,
                None => delivering.unwrap_or(Step::Own),
            },
            _ => return Some(self.work(Step::Claim, None)),
        };
        Some(self.work(next, material))
    }

    /// The next step of a work that is no longer wanted, or `None` once it can be deleted.
    fn release(&self, live: &Entry<Work>) -> Option<Step> {
        let is_applied = live.view.as_ref().is_some_and(|work| work.progress == Progress::Applied);
        match (self.step()?, self.found(), self.is_in_use()) {
            // The agent applies nothing before it has put its finalizer on.
            _ if !live.meta.has_finalizers => None,
            // It may have been adopted just now, and only orphaning undoes that.
            (Step::Own | Step::Adopt, Found::Foreign, _) => Some(Step::Leave),
            (Step::Leave, Found::Ours, Some(true)) if is_applied => None,
            (Step::Own | Step::Adopt, Found::Ours, Some(false)) if is_applied => None,
            (_, Found::Ours, Some(true)) => Some(Step::Leave),
            (_, Found::Ours, Some(false)) => Some(Step::Adopt),
            (step @ (Step::Adopt | Step::Leave), Found::Unknown, _) => Some(step),
            (_, Found::Foreign, _) | (Step::Look, Found::Missing, _) => None,
            (_, Found::Missing | Found::Unknown, _) | (_, Found::Ours, None) => Some(Step::Look),
        }
    }

    fn is_in_use(&self) -> Option<bool> {
        usage::is_in_use(self.live?.view.as_ref()?, self.observed()?)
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
            _ if !matches!(self.step(), Some(Step::Own | Step::Lend)) => {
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
        let root = data.as_ref().and_then(root_in);
        let secret = Secret { metadata, data, type_: Some("Opaque".into()), ..Secret::default() };
        let mut spec = WorkSpec::default();
        usage::ask_for_root(claim::ask_for_owner(match step {
            Step::Claim | Step::Leave => spec.add(&secret, Strategy::CreateOnly, Ownership::Orphaned),
            Step::Own => spec.add(&secret, Strategy::Update, Ownership::Owned),
            Step::Lend => spec.add(&secret, Strategy::Update, Ownership::Orphaned),
            Step::Look => spec.look_at::<Secret>(self.namespace, NAME),
            Step::Adopt => spec.add(&secret, Strategy::CreateOnly, Ownership::Owned),
        }));
        usage::look_at_istiod(&mut spec, self.namespace);
        let work = (WorkContent::Cacerts.work(&self.cluster, self.mesh.name_for(NAME), spec))
            .annotation(NAMESPACE, self.namespace)
            .annotation(STEP, step);
        match root {
            Some(root) => work.annotation(ROOT, root.sha256()),
            None => work,
        }
    }
}

#[cfg(test)]
mod tests;

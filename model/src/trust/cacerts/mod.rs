//! A cluster's CA, as the Secret `cacerts`.
//!
//! In `Relayed` the work carries the CA sealed, and the link agent writes `cacerts`. In `Direct` the work writes it.
//! Either way the key goes only to a cluster that has no `cacerts` of its own.
//!
//! Once istiod signs with the CA, the CA is never taken away: after its next restart istiod would sign for itself, and
//! calls inside the cluster would fail. Deleting a key revokes nothing anyway.

mod delivered;
mod guard;
mod manifests;
mod material;
mod reported;
mod rotation;
mod steps;

use super::own_root::{self, JobPods};
use super::root_rotation::Roots;
use crate::base::{Entries, Entry, SecretData, Work, staged};
use crate::discovery::agent::{self, AgentState};
use crate::members::{Member, Pass};
use crate::status::{Report, member_list, renewal::Renewal};
use crate::work::{Works, claim::Found};
use manifests::{CA_DIGEST, EXPOSED, NAMESPACE, STEP};
use material::Material;
use mesh_api::link::CACERTS;
use mesh_api::staged::{CA_ROOT, Content, NOT_AFTER};
use mesh_api::{ClusterName, ConditionType, Controller, Finding, MeshKey, Mode, ObjectKey, Reason, labels};
use reported::Reported;
use std::collections::BTreeMap;
use steps::{CacertsStep, Next};

/// One cluster's work, and what its work agent says of it.
struct Cacerts<'a> {
    mesh: &'a MeshKey,
    cluster: ClusterName,
    namespace: &'a str,
    live: Option<&'a Entry<Work>>,
    reported: Reported<'a>,
    /// The mesh installs Istio there, or did.
    runs_istio: bool,
}

#[derive(Default)]
pub struct Delivered {
    pub report: Report,
    /// The roots of each cluster that has its CA, as a MeshMember shows them.
    pub roots: BTreeMap<ClusterName, String>,
    /// The CAs whose key was once in a work unsealed, so that secret-controller has them issued again.
    pub exposed: BTreeMap<ClusterName, String>,
}

pub fn plan(pass: &Pass, staged: &Entries<SecretData>, job_pods: &JobPods, works: &mut Works) -> Delivered {
    let mut delivered = Delivered::default();
    if pass.mesh.spec.issuer().is_none() {
        return delivered;
    }
    let report = &mut delivered.report;
    let staged = staged::by_cluster(staged, Content::Cacerts);
    let roots = if pass.is_enabled(Controller::Secret) { Roots::of(pass) } else { None };
    for member in pass.members() {
        let staged = staged.get(&member.name).copied();
        report.requeue_at(staged.and_then(staged::not_after));
        let finding = match member.terms.own_trust {
            true => Reason::Disabled.into(),
            false => {
                let finding = deliver(pass, roots.as_ref(), member, staged, job_pods, works);
                let renewal = renewal(pass, roots.as_ref(), member, staged);
                let is_routine = renewal.is_some_and(|renewal| renewal.is_under_way(&finding, report));
                member.unless_offline(if is_routine { Reason::Delivered.into() } else { finding })
            }
        };
        if finding.reason == Reason::Delivered {
            let roots = staged.and_then(|secret| staged::certificates(secret, CA_ROOT)).unwrap_or_default();
            let shown = member_list::abbreviate(&roots.fingerprints());
            delivered.roots.extend(shown.map(|shown| (member.name.clone(), shown)));
        }
        report.set(&member.name, ConditionType::TrustDelivered, finding);
        if let Some(chain) = Cacerts::of(pass, member, works).annotation(EXPOSED) {
            delivered.exposed.insert(member.name.clone(), format!("{chain:.16}"));
        }
    }
    if let Some(roots) = roots.filter(|roots| roots.phase().is_some()) {
        report.merge(rotation::observe(pass, &roots, &staged, works));
    }
    delivered
}

fn renewal(
    pass: &Pass,
    roots: Option<&Roots>,
    member: &Member,
    staged: Option<&Entry<SecretData>>,
) -> Option<Renewal> {
    let renewal = Renewal::of_ca(pass, member, ConditionType::TrustDelivered, staged::life(staged?))?;
    // This controller may see new roots in the Secret before it sees them in the status.
    (staged::certificates(staged?, CA_ROOT)? == *roots?.bundle()).then_some(renewal)
}

fn deliver(
    pass: &Pass,
    roots: Option<&Roots>,
    member: &Member,
    staged: Option<&Entry<SecretData>>,
    job_pods: &JobPods,
    works: &mut Works,
) -> Finding {
    let cacerts = Cacerts::of(pass, member, works);
    // What is known of the Secret in an earlier mesh's namespace says nothing of this one, so that work goes first.
    if cacerts.annotation(NAMESPACE).is_some_and(|earlier| earlier != cacerts.namespace) {
        return Reason::Pending.because("removing the CA of an earlier mesh of this name");
    }
    let material = Material::of(staged).and_then(|material| guard::check(pass, roots, &cacerts, material));
    let agent = link_agent_of(pass, member, works);
    let mut recipient = None;
    let next = match pass.mode() {
        Mode::Direct => cacerts.next_direct(material.as_ref().ok()),
        Mode::Relayed => {
            recipient = agent.recipient(pass, member, cacerts.live);
            cacerts.next_relayed(material.as_ref().ok(), recipient.is_some())
        }
    };
    let written = match next {
        Next::Go(step) => works.apply(cacerts.work(step, material.as_ref().ok(), recipient)),
        Next::Keep | Next::Delete => works.keep(&cacerts.key()),
    };
    let step = if let Next::Go(step) = next { Some(step) } else { cacerts.step() };
    let is_foreign = cacerts.reported.found == Found::Foreign;
    let job = own_root::deliver(
        pass,
        member,
        step.is_some_and(CacertsStep::is_sealed),
        is_foreign,
        job_pods,
        works,
    );
    match material {
        Err(cause) => cause,
        Ok(Material { expiry: Some(expiry), .. }) if expiry <= pass.now => {
            Reason::CertificateExpired.because(format!("its CA expired at {expiry}"))
        }
        Ok(material) => delivered::check_not_refused(&agent, &material)
            .and_then(|()| cacerts.check(pass, member, &material, recipient, &written))
            .and_then(|()| delivered::check_names(pass, &agent, &material))
            .and(job)
            .err()
            .unwrap_or(Reason::Delivered.into()),
    }
}

fn link_agent_of(pass: &Pass, member: &Member, works: &Works) -> AgentState {
    AgentState::of(works.live().get(&agent::work_key(pass.mesh, member)).map(AsRef::as_ref))
}

/// Takes a work that is no longer wanted one step further, until it can be deleted. Returns what to say of a CA
/// that stays behind.
pub fn withdraw(mesh: &MeshKey, live: &Entry<Work>, works: &mut Works) -> Option<Finding> {
    let cacerts = Cacerts::new(mesh, live.meta.key.namespace(), live.meta.annotation(NAMESPACE)?, Some(live));
    let expiry = live.meta.annotation(NOT_AFTER);
    match cacerts.next_on_the_way_out() {
        // A work that is neither kept nor applied is deleted when the plan prunes.
        Next::Keep => drop(works.keep(&live.meta.key)),
        Next::Go(next) => {
            let work = cacerts.work(next, None, None);
            let _ = works.apply(expiry.iter().fold(work, |work, expiry| work.annotation(NOT_AFTER, expiry)));
        }
        Next::Delete if cacerts.reported.found == Found::Ours && cacerts.may_be_in_use() == Some(true) => {
            let expires = expiry.map_or("with its certificate".into(), |time| format!("at {time:.30}"));
            let then = match cacerts.step().is_some_and(CacertsStep::is_sealed) {
                true => format!("CronJob {} there moves it to a root of its own before then", own_root::NAME),
                false => "give that istiod another CA before then".into(),
            };
            return Some(Reason::CaLeft.because(format!(
                "cluster {} keeps Secret {}/{CACERTS}, since its istiod uses it; it is no longer renewed and expires \
                 {expires}; {then}",
                cacerts.cluster, cacerts.namespace
            )));
        }
        Next::Delete => {}
    }
    None
}

impl<'a> Cacerts<'a> {
    fn of(pass: &Pass<'a>, member: &Member, works: &Works<'a>) -> Self {
        let mesh = &pass.mesh.key;
        let live = works.live().get(&ObjectKey::namespaced(&member.name, mesh.name_for(CACERTS)));
        let control_plane = &pass.mesh.spec.control_plane;
        let mut cacerts = Self::new(mesh, &member.name, &control_plane.namespace, live.map(AsRef::as_ref));
        cacerts.runs_istio |= member.terms.gets_istio(&pass.mesh.spec);
        cacerts
    }

    fn new(mesh: &'a MeshKey, cluster: &str, namespace: &'a str, live: Option<&'a Entry<Work>>) -> Self {
        let runs_istio = live.is_some_and(|live| live.meta.annotation(labels::RUNS_ISTIO).is_some());
        Self {
            mesh,
            cluster: cluster.into(),
            namespace,
            live,
            reported: Reported::of(mesh, namespace, live),
            runs_istio,
        }
    }

    fn key(&self) -> ObjectKey {
        ObjectKey::namespaced(&self.cluster, self.mesh.name_for(CACERTS))
    }

    fn annotation(&self, key: &str) -> Option<&'a str> {
        self.live?.meta.annotation(key)
    }

    fn step(&self) -> Option<CacertsStep> {
        self.annotation(STEP)?.parse().ok()
    }

    fn carries(&self, material: &Material) -> bool {
        self.annotation(CA_DIGEST) == Some(&material.digest())
    }
}

#[cfg(test)]
mod tests;

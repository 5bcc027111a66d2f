//! Keeps a Certificate for each member, and removes what cert-manager leaves behind.

use super::{
    certificate::{self, Requested},
    issued::Issued,
    root::is_superseded,
};
use crate::base::{Changes, Entries, Entry, Managed, Writes};
use crate::members::{Member, Pass};
use crate::status::Report;
use jiff::{SignedDuration, Timestamp};
use mesh_api::{ConditionType, Controller, Finding, Reason, labels};

/// How often a mesh that wants trust looks for cert-manager's CRD.
const LOOK_AGAIN: SignedDuration = SignedDuration::from_secs(5);
/// After this, an issuer that has not answered needs a person.
const ISSUER_TIMEOUT: SignedDuration = SignedDuration::from_secs(120);

/// A member that wants a CA, and the Secret that was issued for it.
pub struct Answer<'a> {
    pub member: &'a Member,
    pub secret: Result<&'a Entry<Issued>, Finding>,
}

/// cert-manager, as the hub shows it.
pub struct Issuer<'a> {
    pub is_installed: bool,
    pub secrets: &'a Entries<Issued>,
}

impl<'a> Issuer<'a> {
    pub fn request(
        &self,
        pass: &Pass<'a>,
        certificates: &mut Changes<Requested>,
    ) -> (Vec<Answer<'a>>, Report) {
        let mut report = Report::default();
        for certificate in certificates.live().objects.iter() {
            if let Some(until) = awaits_cluster(pass, certificate) {
                report.requeue_at(until);
                let _ = certificates.keep(&certificate.meta.key);
            }
        }
        self.secrets.iter().for_each(|secret| report.requeue_at(awaits_cluster(pass, secret)));
        let Some(issuer) = pass.mesh.spec.issuer() else { return (Vec::new(), report) };
        if !self.is_installed {
            report.requeue_at(pass.now + LOOK_AGAIN);
        }
        let mut answers = Vec::new();
        for member in pass.members() {
            if member.terms.own_trust {
                report.set(&member.name, ConditionType::CertificateIssued, Reason::Disabled.into());
                continue;
            }
            let secret = self.check_usable(pass).and_then(|()| {
                let certificate = certificates.apply(certificate::desired(pass.mesh, &member.name, issuer));
                self.secret_for(certificate.as_ref()?, pass.now, &mut report)
            });
            answers.push(Answer { member, secret });
        }
        (answers, report)
    }

    /// Deletes the Secrets that have no Certificate and get none, and those that are to be issued again. `pass`
    /// is `None` for a mesh that is gone.
    pub fn clean_up(
        &self,
        writes: &Writes<Requested>,
        certificates: &Entries<Requested>,
        pass: Option<&Pass>,
    ) -> Writes<Issued> {
        let mut delete = Vec::new();
        for secret in self.secrets.iter().filter(|secret| !secret.meta.deleting) {
            // Labels alone would not do, since a cluster can put them on a Secret in its own namespace.
            let key = &secret.meta.key;
            let is_ours = Issued::is_named_for(&secret.meta, &writes.owner.mesh);
            let has_certificate =
                certificates.get(key).is_some() || writes.apply.iter().any(|desired| desired.key == *key);
            let is_wanted = match pass {
                Some(pass) if has_certificate => {
                    !is_superseded(pass, secret)
                        && !was_readable(pass, secret)
                        && !was_in_a_work(pass, secret)
                }
                Some(pass) => awaits_certificate(pass, secret) || awaits_cluster(pass, secret).is_some(),
                None => has_certificate,
            };
            if is_ours && !is_wanted {
                delete.push(secret.clone());
            }
        }
        Writes { delete, ..Writes::none(writes.owner.clone()) }
    }

    fn check_usable(&self, pass: &Pass) -> Result<(), Finding> {
        let namespace = &pass.mesh.key.namespace;
        if pass.memberships.fleet.cluster(namespace).is_some() {
            return Err(Reason::UnsafeNamespace.because(format!(
                "cluster {namespace} can read the Secrets in this namespace, and so every CA key; create the mesh in \
                 another"
            )));
        }
        if !self.is_installed {
            return Err(Reason::CertManagerMissing
                .because("the hub has no cert-manager; install it, or remove spec.security.trust"));
        }
        Ok(())
    }

    fn secret_for(
        &self,
        certificate: &Entry<Requested>,
        now: Timestamp,
        report: &mut Report,
    ) -> Result<&'a Entry<Issued>, Finding> {
        let key = &certificate.meta.key;
        let secret = self.secrets.get(key).map(AsRef::as_ref);
        let (waiting_since, usable) = match (certificate.view.as_deref(), secret) {
            (Some(Requested::Failed), _) => (Timestamp::UNIX_EPOCH, None),
            (Some(Requested::Unmet { since }), _) => (*since, None),
            (Some(Requested::Renewing { since }), secret) => (*since, secret),
            (_, Some(secret)) => return Ok(secret),
            (_, None) => (certificate.meta.created, None),
        };
        let message = format!(
            "cert-manager has not issued its CA; see `kubectl -n {} describe certificate {}`",
            key.namespace(),
            key.name
        );
        let overdue = waiting_since.checked_add(ISSUER_TIMEOUT).unwrap_or(Timestamp::MIN);
        if overdue <= now {
            return Err(Reason::NotIssued.because(message));
        }
        report.requeue_at(overdue);
        usable.ok_or(Reason::Pending.because(message))
    }
}

/// Until when to keep an object for a cluster that may be about to be restored.
fn awaits_cluster<V>(pass: &Pass, object: &Entry<V>) -> Option<Timestamp> {
    let cluster = object.meta.label(labels::CLUSTER_NAME)?;
    let is_unknown = pass.membership.member(cluster).is_none() && !pass.membership.has_left(cluster);
    if is_unknown { pass.awaits_restore(object.first_seen) } else { None }
}

/// A restored Secret can come before its cluster, and before cert-manager.
fn awaits_certificate(pass: &Pass, secret: &Entry<Issued>) -> bool {
    let is_safe_here = pass.memberships.fleet.cluster(&pass.mesh.key.namespace).is_none();
    let wants_a_ca = |member: &Member| pass.mesh.spec.issuer().is_some() && !member.terms.own_trust;
    is_safe_here && member_of(pass, secret).is_some_and(|member| member.is_absent || wants_a_ca(member))
}

/// Whether a CA dates from when its cluster's peers could read Secrets there.
fn was_readable(pass: &Pass, secret: &Entry<Issued>) -> bool {
    let narrowed = member_of(pass, secret).and_then(|member| pass.grant(member)?.narrowed);
    narrowed.is_some_and(|narrowed| secret.meta.created.as_second() < narrowed.as_second())
}

/// Whether a CA's key went to its cluster unsealed, before the link agent ran there.
fn was_in_a_work(pass: &Pass, secret: &Entry<Issued>) -> bool {
    if !pass.is_enabled(Controller::Manifestwork) {
        return false;
    }
    let exposed = (pass.mesh.status.discovery.as_ref().zip(member_of(pass, secret)))
        .and_then(|(record, member)| record.exposed_cas.get(&member.name));
    match (exposed, secret.view.as_deref()) {
        (Some(exposed), Some(Issued(Ok(authority)))) => authority.chain.sha256().starts_with(exposed),
        _ => false,
    }
}

fn member_of<'a>(pass: &Pass<'a>, secret: &Entry<Issued>) -> Option<&'a Member> {
    pass.membership.member(secret.meta.label(labels::CLUSTER_NAME)?)
}

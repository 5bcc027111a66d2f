//! Remote secrets: one kubeconfig per source, staged once and delivered to each of its readers.
//!
//! A source whose inputs are missing or bad keeps its last good secret.

mod claims;
mod endpoint;
mod handover;
mod kubeconfig;
mod source;
mod throttle;
mod token;

pub use source::{Credential, Source};
pub use throttle::Throttle;
pub use token::TokenSecret;

use mesh_common::{
    apply::{Body, Converged, Desired},
    controllers::Controller,
    membership::Member,
    names::ObjectKey,
    runtime::{Gauge, Pass},
    staged::{self, SecretData},
    status::{ConditionType, Finding, Reason, Report},
};

/// On a staged Secret: the endpoint that it holds, so that the incumbent of a URL is known.
const ADDRESS: &str = "mesh.open-cluster-management.io/address";

/// What became of one source in this pass.
pub struct Staging<'a> {
    source: Source<'a>,
    /// The namespace of the staged token's ServiceAccount, or why the last good secret stays.
    outcome: Result<Option<String>, Finding>,
}

/// Decides which secrets to stage, and puts each member's record in the report.
pub fn plan<'a>(
    pass: &Pass,
    mut sources: Vec<Source<'a>>,
    throttle: &mut Throttle,
    report: &mut Report,
) -> (Vec<Desired<SecretData>>, Vec<Staging<'a>>) {
    throttle.retain(|cluster| pass.membership.member(cluster).is_some_and(|member| member.is_source));
    claims::refuse_duplicates(pass.mesh, &mut sources);
    claims::assign_slots(&mut sources);
    handover::plan(pass, &mut sources, report);
    let (mut desired, mut stagings) = (Vec::new(), Vec::new());
    for mut source in sources {
        let name = &source.member.name;
        let outcome = source.secret(pass.now).and_then(|(secret, namespace)| {
            throttle.admit(name, secret.body.digest(), pass.now).map_err(|due| {
                report.wake_by(due);
                Reason::Pending.because("its secret changes very often, so changes are sent together")
            })?;
            desired.push(secret);
            source.record.serial = source.record.serial.max(source.serial);
            Ok(namespace)
        });
        report.records_of(name).staged = Some(source.record.clone());
        match source.member.is_source {
            true => stagings.push(Staging { source, outcome }),
            false => report.set(name, ConditionType::RemoteSecretReady, Reason::NotRead.into()),
        }
    }
    (desired, stagings)
}

impl Staging<'_> {
    pub fn key(&self) -> &ObjectKey {
        &self.source.key
    }

    pub fn report(self, pass: &Pass, secrets: &Converged<SecretData>, report: &mut Report) {
        let member = self.source.member;
        let written = secrets.get(&self.source.key);
        let staged = written.as_deref().ok().or(self.source.staged);
        if let Some(issued) = staged.and_then(staged::not_before) {
            report.measure(Gauge::TokenIssuedTimestampSeconds, Some(&member.name), issued.as_second());
        }
        if let Some(expiry) = staged.and_then(staged::not_after) {
            report.measure(Gauge::TokenExpiryTimestampSeconds, Some(&member.name), expiry.as_second());
            report.awaits(expiry, pass.now);
        }
        let checked = self.outcome.and_then(|namespace| {
            written.as_ref()?;
            check_granted(pass, member, namespace)
        });
        let worst = Finding::worst(checked.err().into_iter().chain(self.source.waits_for));
        let finding = worst.map_or(Reason::Staged.into(), |why| member.unless_offline(why));
        report.set(&member.name, ConditionType::RemoteSecretReady, finding);
    }
}

/// After the add-on moves, the old token is still valid but has lost its rights.
fn check_granted(pass: &Pass, member: &Member, token_namespace: Option<String>) -> Result<(), Finding> {
    let granted = member.grant(pass.mesh).and_then(|grant| grant.namespace.as_ref());
    match granted.filter(|_| pass.enabled.has(Controller::Rbac)).zip(token_namespace) {
        Some((granted, namespace)) if *granted != namespace => Err(Reason::AddonMoved.because(format!(
            "the add-on reports namespace {granted}, and the token is from another; check that its agent runs there"
        ))),
        _ => Ok(()),
    }
}

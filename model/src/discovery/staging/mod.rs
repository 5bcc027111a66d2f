//! Remote secrets: one kubeconfig per source, staged once and delivered to each of its readers.
//!
//! A source whose inputs are missing or bad keeps its last good secret.

pub(crate) mod endpoint;
mod kubeconfig;
mod source;
mod token;
mod unique;

pub use source::Credentials;
pub use token::TokenSecret;

use super::{
    pacing::{Delay, Throttle},
    revocation::handover::{self, Handover},
};
use crate::base::{Changes, SecretData, staged};
use crate::members::{Member, Pass};
use crate::status::{Gauge, Report, renewal::Renewal};
use mesh_api::records::StagedRecord;
use mesh_api::{ConditionType, Finding, Reason};
use source::{RemoteSecret, Source};

pub fn plan(
    pass: &Pass,
    credentials: &Credentials,
    namespace: &str,
    throttle: &mut Throttle,
    changes: &mut Changes<SecretData>,
) -> Report {
    let mut report = Report::default();
    throttle.retain(|cluster| pass.membership.member(cluster).is_some_and(|member| member.is_source));
    let staged = &changes.live().objects;
    let mut sources: Vec<_> = pass
        .members()
        .iter()
        .map(|member| Source::new(pass, member, namespace, staged, credentials))
        .collect();
    unique::refuse_duplicates(&mut sources);

    let mut handovers: Vec<_> = (sources.iter().zip(unique::slots(pass, &sources)))
        .map(|(source, slot)| Handover {
            member: source.member,
            record: StagedRecord {
                slot,
                serial: source.in_use,
                handover: None,
                duplicate: unique::is_duplicate(source),
            },
            successor: source.successor(),
            waits_for: None,
        })
        .collect();
    handover::plan(pass, &mut handovers).into_iter().for_each(|time| report.requeue_at(time));

    for (source, Handover { mut record, waits_for, .. }) in sources.iter().zip(handovers) {
        let member = source.member;
        let mut finding = member.not_read();
        if member.is_source {
            let staged = match admit(pass, source, record.slot, throttle, &mut report) {
                Ok(secret) => {
                    record.serial = record.serial.max(source.serial());
                    let renewal = Renewal::of(pass, member, ConditionType::RemoteSecretReady, secret.life);
                    match stage(pass, member, secret, changes) {
                        Err(cause)
                            if renewal.is_some_and(|renewal| renewal.is_under_way(&cause, &mut report)) =>
                        {
                            Ok(())
                        }
                        staged => staged,
                    }
                }
                Err(cause) => {
                    let _ = changes.keep(&source.key);
                    Err(cause)
                }
            };
            finding = match Finding::worst(staged.err().into_iter().chain(waits_for)) {
                Some(cause) => member.unless_offline(cause),
                None => Reason::Staged.because(
                    source
                        .endpoint
                        .iter()
                        .map(|endpoint| endpoint.describe_choice(pass.mode()))
                        .collect::<String>(),
                ),
            };
            measure(source, &mut report);
        }
        report.set(&member.name, ConditionType::RemoteSecretReady, finding);
        report.records_of(&member.name).staged = Some(record);
    }
    report
}

/// The secret to stage now, or why the last good one stays.
fn admit(
    pass: &Pass,
    source: &Source,
    slot: u16,
    throttle: &mut Throttle,
    report: &mut Report,
) -> Result<RemoteSecret, Finding> {
    let secret = source.remote_secret(slot)?;
    if let Err(due) = throttle.admit(&source.member.name, secret.content, pass.now) {
        report.requeue_at(due);
        return Err(Delay::ChangingOften.into());
    }
    Ok(secret)
}

fn stage(
    pass: &Pass,
    source: &Member,
    secret: RemoteSecret,
    changes: &mut Changes<SecretData>,
) -> Result<(), Finding> {
    changes.apply(secret.desired).as_ref()?;
    // After the add-on moves, the old token is still valid but has lost its rights.
    let granted = pass.grant(source).and_then(|grant| grant.namespace.as_ref());
    match granted.zip(secret.token_namespace) {
        Some((granted, namespace)) if *granted != namespace => Err(Reason::AddonMoved.because(format!(
            "the add-on reports namespace {granted}, and the token is from another; check that its agent runs there"
        ))),
        _ => Ok(()),
    }
}

fn measure(source: &Source, report: &mut Report) {
    let cluster = Some(&source.member.name);
    if let Some(issued) = source.staged.and_then(staged::not_before) {
        report.measure(Gauge::TokenIssuedTimestampSeconds, cluster, issued.as_second());
    }
    if let Some(expiry) = source.staged.and_then(staged::not_after) {
        report.measure(Gauge::TokenExpiryTimestampSeconds, cluster, expiry.as_second());
        report.requeue_at(expiry);
    }
}

#[cfg(test)]
mod tests;

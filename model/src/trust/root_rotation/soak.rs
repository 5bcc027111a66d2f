//! When a phase may end, and what the mesh says meanwhile.

use super::{
    Roots,
    progress::{Blocker, ClusterProgress},
};
use crate::base::{Entry, SecretData, staged, x509};
use crate::members::Pass;
use crate::status::{Gauge, Report};
use jiff::{SignedDuration, Timestamp};
use mesh_api::records::{RootPhase, SoakRecord};
use mesh_api::staged::CA_CHAIN;
use mesh_api::{ClusterName, ConditionType, Controller, Digest, Finding, Reason};
use std::collections::BTreeMap;

/// By then a cluster that is well has applied a phase, and said so.
const TIMEOUT: SignedDuration = SignedDuration::from_mins(10);
const CLUSTERS_NAMED: usize = 3;

/// Tells secret-controller when the soak ends. Returns `None` until everything is staged and applied.
pub fn ends(pass: &Pass, roots: &Roots) -> Option<Timestamp> {
    let mut started = roots.record.staged?;
    if pass.is_enabled(Controller::Manifestwork) {
        let soak = recorded(pass, roots)?;
        if soak.applied_by != Some(members_digest(pass)) {
            return None;
        }
        started = started.max(soak.started?);
    }
    started.checked_add(length(pass, roots)).ok()
}

/// Makes manifestwork-controller's report on the soak. `clusters` has every member.
pub fn report(
    pass: &Pass,
    roots: &Roots,
    clusters: &[(&ClusterName, ClusterProgress)],
    staged: &BTreeMap<ClusterName, &Entry<SecretData>>,
) -> Report {
    let mut report = Report::default();
    let Some(phase) = roots.phase() else { return report };
    let mut blockers: Vec<_> =
        clusters.iter().filter_map(|(name, progress)| Some((*name, progress.blocker()?))).collect();
    blockers.sort_by_key(|(_, blocker)| !blocker.needs_a_person());
    let started = match recorded(pass, roots).and_then(|soak| soak.started) {
        _ if clusters.iter().any(|(_, progress)| matches!(progress, ClusterProgress::Behind(_))) => None,
        None if blockers.is_empty() => Some(pass.now),
        started => started,
    };
    let applied_by = blockers.is_empty().then(|| members_digest(pass));
    report.records.root_soak = Some(SoakRecord { phase: phase_digest(roots), started, applied_by });
    report.measure(Gauge::RootRotationWaitingClusters, None, blockers.len());

    let overdue = roots.record.since + TIMEOUT;
    report.requeue_at(overdue);
    let progress = match started {
        Some(started) if blockers.is_empty() => soaking(roots, phase, started + length(pass, roots)),
        _ => waiting(phase, &blockers, overdue <= pass.now),
    };
    let expiry = check_expiry(pass, roots, started, staged, &mut report);
    // A cluster that is behind for a moment each day starts the soak again, and is hardly ever waited for.
    let late = roots.record.since + length(pass, roots) + SignedDuration::from_hours(1);
    report.requeue_at(late);
    report.measure(Gauge::RootRotationStuck, None, late <= pass.now || expiry.is_some());
    let finding = match expiry {
        Some(warning) => warning.and(&progress),
        None => progress,
    };
    if finding.is_warning() {
        report.warning = Some(finding.clone());
    }
    report.conditions.insert(ConditionType::RootRotating, finding);
    report
}

/// Workloads have nothing to learn of a root that was only renewed.
fn length(pass: &Pass, roots: &Roots) -> SignedDuration {
    if roots.have_one_key() {
        SignedDuration::ZERO
    } else {
        pass.mesh.spec.security.trust.root_rotation.soak.get()
    }
}

fn recorded<'a>(pass: &Pass<'a>, roots: &Roots) -> Option<&'a SoakRecord> {
    pass.mesh.status.root_soak.as_ref().filter(|soak| soak.phase == phase_digest(roots))
}

fn phase_digest(roots: &Roots) -> String {
    Digest::of(&(roots.phase(), &roots.record.sha256, roots.record.since)).short()
}

fn members_digest(pass: &Pass) -> String {
    Digest::of(&pass.members().iter().map(|member| &member.name).collect::<Vec<_>>()).short()
}

fn reason_of(phase: RootPhase) -> Reason {
    match phase {
        RootPhase::Adding => Reason::Adding,
        RootPhase::Signing => Reason::Signing,
        RootPhase::Dropping => Reason::Dropping,
    }
}

fn soaking(roots: &Roots, phase: RootPhase, ends: Timestamp) -> Finding {
    let root = &roots.record.sha256;
    reason_of(phase).because(match phase {
        RootPhase::Adding => format!("Every cluster has root {root}, and signs under it from {ends:.0}"),
        RootPhase::Signing => {
            format!("Every cluster signs under root {root}, and drops the old one at {ends:.0}")
        }
        RootPhase::Dropping => {
            format!("Every cluster has root {root} alone, and so has every workload by {ends:.0}")
        }
    })
}

fn waiting(phase: RootPhase, blockers: &[(&ClusterName, Blocker)], is_overdue: bool) -> Finding {
    let named = blockers
        .iter()
        .take(CLUSTERS_NAMED)
        .map(|(name, blocker)| format!("{name}: {}", blocker.explain(phase, is_overdue)));
    let is_held = is_overdue || blockers.iter().any(|(_, blocker)| blocker.needs_a_person());
    let reason = if is_held { Reason::RotationHeld } else { reason_of(phase) };
    let clusters = if blockers.len() == 1 { "cluster" } else { "clusters" };
    reason.because(format!(
        "Phase {} of the root rotation waits for {} {clusters}. {}",
        reason_of(phase),
        blockers.len(),
        named.collect::<Vec<_>>().join(". ")
    ))
}

/// An old CA is not renewed once the issuer has moved on, and is needed until `Signing` has soaked.
fn check_expiry(
    pass: &Pass,
    roots: &Roots,
    started: Option<Timestamp>,
    staged: &BTreeMap<ClusterName, &Entry<SecretData>>,
    report: &mut Report,
) -> Option<Finding> {
    let is_old = |secret: &Entry<SecretData>| {
        staged::certificates(secret, CA_CHAIN)
            .is_some_and(|chain| x509::verify(&chain, &roots.target).is_err())
    };
    let old = staged.iter().filter(|(_, secret)| is_old(secret));
    let (expiry, cluster) =
        old.filter_map(|(cluster, secret)| Some((staged::not_after(secret)?, cluster))).min()?;
    let soak = length(pass, roots);
    let last_end =
        if roots.phase() == Some(RootPhase::Adding) { expiry.checked_sub(soak).ok()? } else { expiry };
    let last_start = last_end.checked_sub(soak).ok()?;
    report.requeue_at(last_start);
    // A cluster can delay the phase after its soak is over.
    report.requeue_at(last_end);
    (last_start <= started.unwrap_or(pass.now) || last_end <= pass.now).then(|| {
        Reason::CaExpiresFirst.because(format!(
            "The old CA of {cluster} expires at {expiry}, before the rotation is done with it, and calls would then \
             fail. Shorten spec.security.trust.rootRotation.soak, or name the old root again and renew the CAs with \
             its issuer"
        ))
    })
}

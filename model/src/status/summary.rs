//! Many clusters' findings in one.

use crate::membership::Membership;
use mesh_api::{
    conditions::{Finding, Reason},
    names::ClusterName,
};

const CLUSTERS_NAMED: usize = 3;

pub struct Readiness {
    pub finding: Finding,
    pub ready: usize,
    pub total: usize,
}

/// `clusters` has each member's findings, causes before their effects.
pub fn summarize<'a>(
    membership: &'a Membership,
    clusters: impl Iterator<Item = (&'a ClusterName, Vec<Finding>)>,
    problem: Option<&Finding>,
    warning: Option<&Finding>,
) -> Readiness {
    let total = membership.members.len() + membership.excluded.len();
    let mut failing = Vec::new();
    let mut cluster_warning = None;
    for (name, mut findings) in clusters {
        match membership.member(name) {
            Some(member) if member.is_absent => findings = vec![not_found()],
            // It is in maintenance, and nobody depends on it.
            Some(member) if member.share.drained => continue,
            _ => {}
        }
        if let Some(warning) = findings.iter().find(|finding| finding.is_warning()) {
            cluster_warning
                .get_or_insert_with(|| warning.reason.because(format!("{name}: {}", warning.message)));
        }
        if let Some(worst) = Finding::worst(findings.into_iter().filter(|finding| !finding.is_ok())) {
            failing.push((name, worst));
        }
    }
    failing.extend(membership.excluded.iter().map(|(name, finding)| (name, finding.clone())));
    let ready = total.saturating_sub(failing.len());

    let finding = (membership.problem.clone())
        .or_else(|| describe_failures(failing, total))
        .or_else(|| problem.or(warning).or(membership.warning.as_ref()).cloned())
        .or(cluster_warning)
        .unwrap_or_else(|| Reason::Ready.because(format!("{total} of {total} clusters ready")));
    Readiness { finding, ready, total }
}

/// All that is said of an absent member.
pub fn not_found() -> Finding {
    Reason::ClusterNotFound
        .because("the hub does not have it in this mesh; its objects stay until it is back or withdrawn")
}

/// Names faults before waiting, and each reason once before any is repeated.
fn describe_failures(mut failing: Vec<(&ClusterName, Finding)>, total: usize) -> Option<Finding> {
    let mut seen = Vec::new();
    failing.sort_by_cached_key(|(_, finding)| {
        let is_repeated = seen.contains(&finding.reason);
        if !is_repeated {
            seen.push(finding.reason);
        }
        (!finding.is_fault(), is_repeated)
    });
    let (_, first) = failing.first()?;
    let named = failing.iter().take(CLUSTERS_NAMED).map(|(name, finding)| match finding.message.as_str() {
        "" => format!("{name} ({})", finding.reason),
        message => format!("{name} ({}): {message}", finding.reason),
    });
    let causes = named.collect::<Vec<_>>().join(". ");
    Some(first.reason.because(format!("{} of {total} clusters not ready. {causes}", failing.len())))
}

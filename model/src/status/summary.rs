//! Many clusters' findings in one.

use crate::members::{Member, Membership};
use mesh_api::{ClusterName, Finding, Reason};

const CLUSTERS_NAMED: usize = 3;

pub struct Readiness {
    pub finding: Finding,
    pub ready: usize,
    pub total: usize,
}

/// `clusters` has each member's [verdict](verdict_on).
pub fn summarize<'a>(
    membership: &'a Membership,
    clusters: impl Iterator<Item = (&'a ClusterName, Finding)>,
    problem: Option<&Finding>,
    warning: Option<&Finding>,
) -> Readiness {
    let total = membership.members.len() + membership.excluded.len();
    let mut failing = Vec::new();
    let mut cluster_warning = None;
    for (name, verdict) in clusters {
        if verdict.is_warning() {
            cluster_warning
                .get_or_insert_with(|| verdict.reason.because(format!("{name}: {}", verdict.message)));
        } else if !verdict.is_ok() {
            failing.push((name, verdict));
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

/// One cluster's findings in one: what keeps it from being ready, or else a warning. Causes outrank effects.
pub fn verdict_on(member: Option<&Member>, findings: Vec<Finding>) -> Finding {
    match member {
        Some(member) if member.is_absent => return not_found(),
        // A drained member is in maintenance, and nobody depends on it.
        Some(member) if member.terms.drained => return Reason::Drained.into(),
        _ => {}
    }
    let (fine, problems): (Vec<_>, Vec<_>) = findings.into_iter().partition(Finding::is_ok);
    Finding::worst(problems).or(fine.into_iter().find(Finding::is_warning)).unwrap_or(Reason::Ready.into())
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

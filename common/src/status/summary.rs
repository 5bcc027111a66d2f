//! Many clusters' findings in one.

use super::{Finding, Readiness, Reason};
use crate::{membership::Membership, names::ClusterName};

const CLUSTERS_NAMED: usize = 3;

/// `clusters` has each member's findings, causes before their effects.
pub fn summarize<'a>(
    membership: &'a Membership,
    clusters: impl Iterator<Item = (&'a ClusterName, Vec<Finding>)>,
    warning: Option<&Finding>,
) -> Readiness {
    let total = membership.members.len() + membership.excluded.len();
    let mut failing: Vec<(&ClusterName, Finding)> = clusters
        .filter_map(|(name, findings)| {
            Some((name, Finding::worst(findings.into_iter().filter(|it| !it.is_ok()))?))
        })
        .chain(membership.excluded.iter().map(|(name, finding)| (name, finding.clone())))
        .collect();
    let ready = total.saturating_sub(failing.len());

    // Faults before waiting, and each reason once before any is repeated.
    let mut seen = Vec::new();
    failing.sort_by_cached_key(|(_, finding)| {
        let repeated = seen.contains(&finding.reason);
        seen.extend((!repeated).then_some(finding.reason));
        (!finding.is_fault(), repeated)
    });
    let finding = match (&membership.problem, failing.first(), warning.or(membership.warning.as_ref())) {
        (Some(problem), ..) => problem.clone(),
        (None, Some((_, first)), _) => {
            let named =
                failing.iter().take(CLUSTERS_NAMED).map(|(name, finding)| match finding.message.as_str() {
                    "" => format!("{name} ({})", finding.reason),
                    message => format!("{name} ({}): {message}", finding.reason),
                });
            let causes = named.collect::<Vec<_>>().join(". ");
            first.reason.because(format!("{} of {total} clusters not ready. {causes}", failing.len()))
        }
        (None, None, Some(warning)) => warning.clone(),
        (None, None, None) => Reason::Ready.because(format!("{total} of {total} clusters ready")),
    };
    Readiness { finding, ready, total }
}

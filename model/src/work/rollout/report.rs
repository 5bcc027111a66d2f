//! The condition `Progressing`, which the three kinds of rollout share.

use super::{Component, Phase, step::Step};
use crate::status::Report;
use mesh_api::conditions::{ConditionType, Finding, Reason};

const CLUSTERS_NAMED: usize = 3;

impl Step<'_> {
    pub(super) fn report(&self, component: Component, phase: Phase, report: &mut Report) {
        self.updating
            .iter()
            .for_each(|(candidate, update)| report.requeue_at(self.next_change(candidate, update)));
        let Some(mut finding) = self.describe(component, phase) else { return };
        if finding.is_fault() {
            report.problem.get_or_insert(finding.clone());
        }
        if let Some(other) = report.conditions.remove(&ConditionType::Progressing) {
            let [first, second] = if finding.is_fault() { [finding, other] } else { [other, finding] };
            finding = first.reason.because(format!("{}. {}", first.message, second.message));
        }
        report.conditions.insert(ConditionType::Progressing, finding);
    }

    fn describe(&self, component: Component, phase: Phase) -> Option<Finding> {
        let total = self.behind.len() + self.updating.len() + self.updated.len();
        let progress = format!("{} of {total} clusters have the change of {component}", self.updated.len());
        let mut names: Vec<&str> =
            self.updating.iter().map(|(candidate, _)| &*candidate.member.name).collect();
        names.sort();
        let mut updating = names[..names.len().min(CLUSTERS_NAMED)].join(", ");
        if names.len() > CLUSTERS_NAMED {
            updating.push_str(&format!(" and {} more", names.len() - CLUSTERS_NAMED));
        }
        Some(match phase {
            Phase::Done => return None,
            Phase::Repairing => {
                Reason::RollingOut.because(format!("{progress}; the broken ones go first: {updating}"))
            }
            Phase::Canary => {
                Reason::RollingOut.because(format!("{progress}; the canaries go first: {updating}"))
            }
            Phase::Rest => Reason::RollingOut.because(format!("{progress}; updating {updating}")),
            Phase::Paused => {
                Reason::Suspended.because(format!("{progress}; no other gets it while the mesh is frozen"))
            }
            Phase::Stopped => {
                let failed = self.failed().min_by_key(|candidate| &candidate.member.name)?;
                let cause = failed
                    .health
                    .as_ref()
                    .err()
                    .map_or("it has not taken the change", |cause| &cause.message);
                Reason::RolloutStopped.because(format!(
                    "{progress}, and it has stopped at {}: {cause}. Fix that cluster, or undo the change",
                    failed.member.name
                ))
            }
        })
    }
}

//! The condition `Progressing`, which the three kinds of rollout share.

use super::{Component, Phase, turns::Turns};
use crate::base::wording::some_of;
use crate::status::Report;
use mesh_api::{ConditionType, Finding, Reason};

const CLUSTERS_NAMED: usize = 3;

impl Turns<'_> {
    pub(super) fn report(&self, component: Component, phase: Phase) -> Report {
        let mut report = Report::default();
        for (candidate, update) in &self.updating {
            report.requeue_at(self.next_change(candidate, update));
        }
        if let Some(finding) = self.describe(component, phase) {
            report.problem = Some(finding.clone()).filter(Finding::is_fault);
            report.conditions.insert(ConditionType::Progressing, finding);
        }
        report
    }

    fn describe(&self, component: Component, phase: Phase) -> Option<Finding> {
        let total = self.behind.len() + self.updating.len() + self.updated.len();
        let progress = format!("{} of {total} clusters have the change of {component}", self.updated.len());
        let mut names: Vec<&str> =
            self.updating.iter().map(|(candidate, _)| &*candidate.member.name).collect();
        names.sort();
        let updating = some_of(names, CLUSTERS_NAMED);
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

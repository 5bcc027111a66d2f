//! What `OperatorInstalled` says about an installation.

use super::{
    health::{self, Health},
    reported::Installation,
    state::OperatorStep,
    survey::Survey,
};
use crate::base::Progress;
use mesh_api::spec::Approval;
use mesh_api::{Finding, Reason};

impl Installation<'_> {
    /// Returns `None` while there is nothing to say but how the work is doing.
    pub fn finding(&self) -> Option<Finding> {
        match self.state.step {
            OperatorStep::Look => match self.survey() {
                Survey::DoNotInstall(finding) => Some(finding),
                _ => None,
            },
            OperatorStep::Own { group }
                if self.work.progress == Progress::Applied && self.has_its_settings() =>
            {
                self.judge_our_subscription(group)
            }
            _ => None,
        }
    }

    fn judge_our_subscription(&self, added_group: bool) -> Option<Finding> {
        let subscription = self.our_subscription()?;
        Some(match Health::of(subscription, self.csv_of(subscription)) {
            Health::Running { csv } => Reason::Installed.because(csv),
            Health::NothingInstalled => Reason::Pending.because(format!(
                "waiting for OLM to install {}; {}",
                health::describe(subscription),
                self.advice_while_waiting(added_group)
            )),
            Health::NotRunning(finding) => finding,
        })
    }

    fn advice_while_waiting(&self, added_group: bool) -> &'static str {
        if self.state.settings.install_plan_approval == Approval::Manual {
            "approve its InstallPlan there"
        } else if added_group {
            "if this lasts, check its channel and source there"
        } else {
            "that namespace existed, so no OperatorGroup was added; if this lasts, check that it has \
             one, and no ClusterServiceVersion from before"
        }
    }
}

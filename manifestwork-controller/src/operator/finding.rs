//! What `OperatorInstalled` says about an installation.

use super::{
    health::{self, Health},
    olm::ClusterServiceVersion,
    reported::is_a,
    state::Step,
    steps::Installation,
    survey::Survey,
};
use mesh_common::{
    api::Approval,
    ocm::work_view::{Presence, Progress},
    status::{Finding, Reason},
};

impl Installation<'_> {
    /// `None` while there is nothing to say but how the work is doing.
    pub fn finding(&self) -> Option<Finding> {
        match self.state.step {
            Step::Look => match self.survey() {
                Survey::DoNotInstall(finding) => Some(finding),
                _ => None,
            },
            Step::Own { group } if self.is_delivered() => self.judge_our_subscription(group),
            _ => None,
        }
    }

    /// A missing ClusterServiceVersion makes the work unavailable too, but we only look at that one.
    fn is_delivered(&self) -> bool {
        let objects = self.work.sightings.iter();
        let mut missing = objects.filter(|object| matches!(object.presence, Presence::Missing { .. }));
        match self.work.progress {
            Progress::Applied => true,
            Progress::Vanished => missing.all(is_a::<ClusterServiceVersion>),
            _ => false,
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

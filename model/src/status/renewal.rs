//! A token or a CA that is on its way to replace one that works is no reason for a cluster not to be ready.

use super::Report;
use crate::{membership::Member, pass::Pass};
use jiff::{SignedDuration, Timestamp};
use mesh_api::{
    conditions::{ConditionType, Finding, Reason},
    status::ConditionStatus,
};

/// Far longer than a delivery takes, and short enough that a stuck one shows while the old credential works.
const GRACE: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy)]
pub struct Renewal {
    grace_ends: Timestamp,
}

impl Renewal {
    /// For a credential that was issued just now, while the member's condition was true already.
    pub fn of(pass: &Pass, member: &Member, type_: ConditionType, issued: Option<Timestamp>) -> Option<Self> {
        let (issued, since) = (issued?, served_since(pass, member, type_)?);
        // The time may be a cluster's word, so one in the future earns no more.
        let is_recent = pass.now.duration_since(issued).abs() < GRACE;
        let grace_ends = issued.checked_add(GRACE).ok()?;
        (since < issued && is_recent).then_some(Self { grace_ends })
    }

    /// Whether the finding only says that the credential is on its way.
    pub fn excuses(self, finding: &Finding, report: &mut Report) -> bool {
        let is_on_its_way = finding.reason == Reason::Pending;
        if is_on_its_way {
            report.requeue_at(self.grace_ends);
        }
        is_on_its_way
    }
}

/// Since when the status has said that the member has what this condition is about.
pub fn served_since(pass: &Pass, member: &Member, type_: ConditionType) -> Option<Timestamp> {
    let condition = pass.mesh.status.cluster(&member.name)?.condition(type_)?;
    let gets_nothing = matches!(condition.reason.parse(), Ok(Reason::Disabled | Reason::NotRead));
    (condition.status == ConditionStatus::True && !gets_nothing).then_some(condition.last_transition_time)
}

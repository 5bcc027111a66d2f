//! A token or a CA that is on its way to replace one that works is no reason for a cluster not to be ready.

use super::Report;
use crate::members::{Member, Pass};
use jiff::{SignedDuration, Timestamp};
use mesh_api::status::ConditionStatus;
use mesh_api::{ConditionType, Finding, Reason};

/// Far longer than a delivery takes.
const LONGEST_GRACE: SignedDuration = SignedDuration::from_mins(5);
/// The grace is at most this part of a credential's life. Then the graces of one work's twelve tokens leave a gap,
/// in which a work that is stuck shows.
const GRACES_PER_LIFE: i32 = 20;

#[derive(Clone, Copy)]
pub struct Renewal {
    grace_ends: Timestamp,
}

impl Renewal {
    /// The renewal of a credential that was issued just now, while the member's condition was true already.
    pub fn of(
        pass: &Pass,
        member: &Member,
        type_: ConditionType,
        life: Option<(Timestamp, Timestamp)>,
    ) -> Option<Self> {
        let (life, since) = (life?, served_since(pass, member, type_)?);
        let grace_ends = life.0.checked_add(grace(life, pass.now)?).ok()?;
        (since < life.0 && is_at_rest(pass)).then_some(Self { grace_ends })
    }

    /// A CA that comes with other roots is no renewal: people restart istiod once that is said to be delivered.
    pub fn of_ca(
        pass: &Pass,
        member: &Member,
        type_: ConditionType,
        life: Option<(Timestamp, Timestamp)>,
    ) -> Option<Self> {
        let has_same_roots = pass.mesh.status.root.as_ref()?.since <= served_since(pass, member, type_)?;
        if has_same_roots { Self::of(pass, member, type_, life) } else { None }
    }

    /// Whether the finding only says that the credential is on its way.
    pub fn is_under_way(self, finding: &Finding, report: &mut Report) -> bool {
        let is_on_its_way = finding.reason == Reason::Pending;
        if is_on_its_way {
            report.requeue_at(self.grace_ends);
        }
        is_on_its_way
    }
}

/// Until when a credential that was issued just now may wait for others. That leaves half its grace for the delivery.
pub fn must_go_out(life: (Timestamp, Timestamp), now: Timestamp) -> Option<Timestamp> {
    life.0.checked_add(grace(life, now)? / 2).ok()
}

/// `None` for a credential that was not issued just now.
fn grace((issued, expires): (Timestamp, Timestamp), now: Timestamp) -> Option<SignedDuration> {
    let grace = LONGEST_GRACE.min(expires.duration_since(issued) / GRACES_PER_LIFE);
    // The time may be a cluster's word, so one in the future earns no more.
    (now.duration_since(issued).abs() < grace).then_some(grace)
}

/// During an edit, a join or a withdrawal, a work that is pending may carry more than a renewal.
fn is_at_rest(pass: &Pass) -> bool {
    let status = &pass.mesh.status;
    let reconciling = status.condition(ConditionType::Reconciling).map(Finding::from);
    status.observed_generation == Some(pass.mesh.generation)
        && reconciling.is_none_or(|finding| finding.reason == Reason::RollingOut)
}

/// Since when the status has said that the member has what this condition is about.
pub fn served_since(pass: &Pass, member: &Member, type_: ConditionType) -> Option<Timestamp> {
    let condition = pass.mesh.status.cluster(&member.name)?.condition(type_)?;
    let gets_nothing = matches!(condition.reason.parse(), Ok(Reason::Disabled | Reason::NotRead));
    (condition.status == ConditionStatus::True && !gets_nothing).then_some(condition.last_transition_time)
}

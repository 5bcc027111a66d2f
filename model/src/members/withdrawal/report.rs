//! Tells the user what is about to go.

use super::{
    Delays,
    change::applied,
    decision::Decision,
    loss::Loss,
    wording::{count, explain},
};
use mesh_api::roster::Amount;
use mesh_api::status::Withdrawal;
use mesh_api::{Finding, MeshKey, Reason, labels};

const CLUSTERS_LISTED: usize = 50;
const CAUSES_NAMED: usize = 3;

pub struct PendingWithdrawal {
    pub withdrawal: Withdrawal,
    /// The condition `Withdrawing`.
    pub finding: Finding,
}

impl PendingWithdrawal {
    /// `unwritten` is why the roster is not recorded yet.
    pub fn of(
        mesh: &MeshKey,
        decision: &Decision,
        delays: &Delays,
        unwritten: Option<Finding>,
    ) -> Option<Self> {
        let roster = &decision.roster;
        let withdrawal = Withdrawal {
            id: roster.id.clone().unwrap_or_default(),
            amount: Loss::between(roster, &applied(roster, decision.waiting.iter().copied())).amount,
            causes: decision
                .waiting
                .iter()
                .take(CAUSES_NAMED)
                .map(|change| explain(change, roster))
                .collect(),
            clusters: roster
                .waiting
                .iter()
                .flat_map(|wait| wait.cluster.iter().chain(&wait.clusters).cloned())
                .take(CLUSTERS_LISTED)
                .collect(),
            due: decision.due(delays),
        };
        let has_changes = !decision.waiting.is_empty() || !decision.taken.is_empty();
        if let Some(fault) = unwritten.filter(|finding| finding.is_fault() && has_changes) {
            // Neither the ID nor the time has been recorded, and both would differ in each pass.
            let finding =
                Reason::NeedsConfirmation.because(format!("nothing can be withdrawn: {}", fault.message));
            return Some(Self {
                withdrawal: Withdrawal { id: String::new(), due: None, ..withdrawal },
                finding,
            });
        }
        if decision.waiting.is_empty() {
            return None;
        }

        let mut causes = withdrawal.causes.join("; ");
        if roster.waiting.len() > CAUSES_NAMED {
            causes.push_str(&format!("; and {} more", roster.waiting.len() - CAUSES_NAMED));
        }
        let confirm = format!(
            "`kubectl -n {} annotate --overwrite mcm {} {}={}`",
            mesh.namespace,
            mesh.name,
            labels::CONFIRM_WITHDRAWAL,
            withdrawal.id
        );
        let amount = count(withdrawal.amount);
        let finding = match withdrawal.due {
            Some(due)
                if withdrawal.amount == Amount::default() && roster.waiting.iter().all(|wait| !wait.held) =>
            {
                Reason::Delayed.because(format!(
                    "a change waits until {due:.0}: {causes}. Undo that, or go ahead now with {confirm}"
                ))
            }
            Some(due) if roster.waiting.iter().all(|wait| !wait.held) => Reason::Delayed.because(format!(
                "{amount} will go from {due:.0} on: {causes}. Undo that, or go ahead now with {confirm}"
            )),
            _ if withdrawal.amount == Amount::default() => Reason::NeedsConfirmation
                .because(format!("a change waits: {causes}. Undo that, or confirm with {confirm}")),
            _ => Reason::NeedsConfirmation
                .because(format!("{amount} would go: {causes}. Undo that, or confirm with {confirm}")),
        };
        Some(Self { withdrawal, finding })
    }
}

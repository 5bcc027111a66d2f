//! Tells the user what is about to go, and what has gone.

use super::{
    Delays,
    change::{Change, applied},
    decision::Decision,
    loss::Loss,
};
use crate::members::terms;
use mesh_api::roster::{Amount, Cause, Roster};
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
            clusters: roster
                .waiting
                .iter()
                .filter_map(|wait| wait.cluster.clone())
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

        let causes = decision.waiting.iter().take(CAUSES_NAMED).map(|change| explain(change, roster));
        let mut causes = causes.collect::<Vec<_>>().join("; ");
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

pub fn taken(change: &Change, before: &Roster, loss: Amount) -> Finding {
    Reason::Withdrawn.because(format!("{}; withdrawn: {}", explain(change, before), count(loss)))
}

pub(crate) fn explain(change: &Change, before: &Roster) -> String {
    let cluster = change.cluster().map(|name| format!("cluster {name}")).unwrap_or_default();
    let restart = match change.restarts_workloads(before) {
        true => ", and once that applies, calls to and from its workloads fail until you restart them",
        false => "",
    };
    match change.cause() {
        Cause::ClusterDeleted => format!("{cluster} was deleted"),
        Cause::ClusterNotFound => format!("{cluster} has objects of this mesh and was not found in it"),
        Cause::NotAccepted => format!("{cluster} is no longer accepted by the hub"),
        Cause::LeftSet => format!("{cluster} left the ManagedClusterSet"),
        Cause::Deselected => format!("{cluster} no longer matches spec.clusterSelector"),
        Cause::SetUnusable => format!("{cluster} is in a set that this mesh can no longer use"),
        Cause::MeshReplaced => format!("{cluster} was in an earlier mesh of this name"),
        Cause::Drained => format!("{cluster} is labelled for draining"),
        Cause::Relabelled => format!("{cluster} has {}", changed_labels(change, before)),
        Cause::NetworkChanged => format!("{cluster} is labelled with another network{restart}"),
        Cause::IdChanged => format!("{cluster} is annotated with another cluster-id{restart}"),
        Cause::IstioRemoved => "spec.controlPlane.istio was removed".into(),
        Cause::TopologyChanged => "spec.topology was changed".into(),
        Cause::IssuerRemoved => "spec.security.trust was removed".into(),
        Cause::OperatorRemoved => "spec.operator was removed".into(),
    }
}

fn changed_labels(change: &Change, before: &Roster) -> String {
    let Change::Terms(cluster, _, after) = change else { return String::new() };
    terms::changed_labels(
        before.clusters.get(cluster).map(|enrolled| enrolled.terms).unwrap_or_default(),
        *after,
    )
}

/// The amount in words, as in "1 cluster, 4 links".
pub fn count(amount: Amount) -> String {
    let kinds = [
        (amount.clusters, "cluster"),
        (amount.links, "link"),
        (amount.cas, "CA"),
        (amount.operators, "operator"),
        (amount.gateways, "gateway"),
    ];
    let parts = kinds.into_iter().filter_map(|(number, kind)| match number {
        0 => None,
        1 => Some(format!("1 {kind}")),
        _ => Some(format!("{number} {kind}s")),
    });
    Some(parts.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty()).unwrap_or("nothing".into())
}

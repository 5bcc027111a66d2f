//! Changes and their amounts, in the words that users read.

use super::change::Change;
use crate::base::wording::{counted, some_of};
use crate::members::terms;
use mesh_api::roster::{Amount, Cause, Roster};
use mesh_api::{Finding, Reason};

const NAMESPACES_NAMED: usize = 5;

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
        Cause::ShareNarrowed => format!("{} {}", setting("share", change, before), unshared(change, before)),
        Cause::ShareWidened => {
            format!("{} lists more, since labels have changed", setting("share", change, before))
        }
        Cause::IssuerRemoved => "spec.security.trust was removed".into(),
        Cause::OperatorRemoved => format!("{} was removed", setting("operator", change, before)),
    }
}

/// Names the spec's field, or else the clusters whose setting this is.
fn setting(field: &str, change: &Change, before: &Roster) -> String {
    let (Change::Share(clusters, ..) | Change::OperatorRemoved(clusters)) = change else {
        return String::new();
    };
    if clusters.is_empty() || clusters.len() >= before.clusters.len() {
        return format!("spec.{field}");
    }
    format!("the {field} of cluster {}", some_of(clusters, 1))
}

fn unshared(change: &Change, before: &Roster) -> String {
    let Change::Share(clusters, _, Some(after)) = change else { return String::new() };
    let Some(before) = clusters.first().and_then(|cluster| before.share_of(cluster)) else {
        return "hides every namespace that it does not list".into();
    };
    format!("no longer lists {}", some_of(before.namespaces.difference(&after.namespaces), NAMESPACES_NAMED))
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
    let mut parts: Vec<_> = kinds
        .into_iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, kind)| counted(number, kind))
        .collect();
    if amount.shares > 0 {
        parts.push(format!("namespaces of {}", counted(amount.shares, "cluster")));
    }
    if parts.is_empty() { "nothing".into() } else { parts.join(", ") }
}

//! Changes and their amounts, in the words that users read.

use super::change::Change;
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
    match &clusters[..] {
        [only] if before.clusters.len() > 1 => format!("the {field} of cluster {only}"),
        [first, others @ ..] if clusters.len() < before.clusters.len() => {
            format!("the {field} of cluster {first} and {} more", others.len())
        }
        _ => format!("spec.{field}"),
    }
}

fn unshared(change: &Change, before: &Roster) -> String {
    let Change::Share(clusters, _, Some(after)) = change else { return String::new() };
    let Some(before) = clusters.first().and_then(|cluster| before.share_of(cluster)) else {
        return "hides every namespace that it does not list".into();
    };
    let mut gone = before.namespaces.difference(&after.namespaces).map(String::as_str);
    let named = gone.by_ref().take(NAMESPACES_NAMED).collect::<Vec<_>>().join(", ");
    match gone.count() {
        0 => format!("no longer lists {named}"),
        more => format!("no longer lists {named} and {more} more"),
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
    let counted = |(number, kind)| match number {
        0 => None,
        1 => Some(format!("1 {kind}")),
        _ => Some(format!("{number} {kind}s")),
    };
    let shares = counted((amount.shares, "cluster")).map(|clusters| format!("namespaces of {clusters}"));
    let parts: Vec<_> = kinds.into_iter().filter_map(counted).chain(shares).collect();
    if parts.is_empty() { "nothing".into() } else { parts.join(", ") }
}

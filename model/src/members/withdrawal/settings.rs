//! The two settings whose change may have to wait: what a cluster shares, and its operator.
//!
//! | The cluster is to | Because of an edit | Because of its labels |
//! |---|---|---|
//! | Share more | At once | It waits |
//! | Share less, or lose its operator or move it | It waits | It waits |
//! | Have other settings for its operator | At once, and the rollout paces that | The same |

use super::change::Change;
use crate::members::fleet::Fleet;
use mesh_api::grouped::ByCluster;
use mesh_api::roster::{Cause, Roster};
use mesh_api::spec::{Operator, Share};
use mesh_api::{ClusterName, Labels};

/// `None` if the cluster's settings cannot be told, since the hub lacks its labels.
fn labels_of<'a>(roster: &Roster, name: &ClusterName, fleet: &'a Fleet) -> Option<&'a Labels> {
    static NONE: Labels = Labels::new();
    let uid = roster.clusters.get(name)?.uid.as_ref();
    let cluster = fleet.cluster(name).filter(|cluster| Some(&cluster.meta.uid) == uid);
    cluster.map(|cluster| &cluster.meta.labels).or(roster.spec.overrides.is_empty().then_some(&NONE))
}

/// Gives each cluster of `roster` what it had `before`, and what it may have at once.
pub fn carry_over(before: &Roster, roster: &mut Roster, fleet: &Fleet, is_frozen: bool) {
    let (mut shares, mut operators) = (ByCluster::default(), ByCluster::default());
    let spec = &roster.spec;
    for (name, enrolled) in &roster.clusters {
        let (had_share, had_operator) = (before.share_of(name), before.operator_of(name));
        // Without a roster, a cluster that is only known by its objects was given nothing that is on record.
        let is_new = before.clusters.get(name).is_none_or(|it| it.uid.is_none() && enrolled.uid.is_some());
        let (share, operator) = match labels_of(roster, name, fleet).filter(|_| is_new || !is_frozen) {
            None => (had_share.cloned(), had_operator.cloned()),
            Some(labels) => {
                let overrides = spec.overrides_for(labels);
                let (share, operator) = (spec.share_under(&overrides), spec.operator_under(&overrides));
                let unedited = before.spec.share_under(&before.spec.overrides_for(labels));
                let share = match () {
                    _ if is_new => share.cloned(),
                    _ if Share::covers(had_share, unedited) => Share::union(had_share, share),
                    _ => had_share.cloned(),
                };
                let waits = !is_new && is_removed(had_operator, operator.as_ref());
                (share, if waits { had_operator.cloned() } else { operator })
            }
        };
        shares.set(name, share, &spec.share);
        operators.set(name, operator, &spec.operator);
    }
    (roster.shares, roster.operators) = (shares, operators);
}

/// What is left to do. Clusters that are to have the same share a change.
pub fn changes(roster: &Roster, fleet: &Fleet) -> Vec<Change> {
    let (mut shares, mut without_operator) = (ByCluster::default(), Vec::new());
    for name in roster.clusters.keys() {
        let Some(labels) = labels_of(roster, name, fleet) else { continue };
        let overrides = roster.spec.overrides_for(labels);
        let (has, wanted) = (roster.share_of(name), roster.spec.share_under(&overrides));
        if has != wanted {
            let cause = if Share::covers(wanted, has) { Cause::ShareWidened } else { Cause::ShareNarrowed };
            shares.0.insert(name.clone(), (cause, wanted));
        }
        if is_removed(roster.operator_of(name), roster.spec.operator_under(&overrides).as_ref()) {
            without_operator.push(name.clone());
        }
    }
    let removal = (!without_operator.is_empty()).then_some(Change::OperatorRemoved(without_operator));
    let shares = shares.groups().into_iter();
    let shares = shares.map(|group| Change::Share(group.clusters, group.value.0, group.value.1.cloned()));
    removal.into_iter().chain(shares).collect()
}

/// An operator cannot move to another namespace, so that takes the old one away first.
fn is_removed(had: Option<&Operator>, wanted: Option<&Operator>) -> bool {
    had.is_some_and(|had| wanted.is_none_or(|wanted| wanted.namespace != had.namespace))
}

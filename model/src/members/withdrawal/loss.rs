//! How much one roster gives that another does not.

use mesh_api::ClusterName;
use mesh_api::roster::{Amount, Roster, Terms};
use mesh_api::spec::Share;
use std::collections::BTreeSet;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loss {
    pub amount: Amount,
    /// The clusters that the whole loss belongs to. `None` while nothing but shared namespaces is lost.
    pub owners: Option<BTreeSet<ClusterName>>,
}

/// One cluster, in both rosters.
struct Compared<'a> {
    name: &'a ClusterName,
    before: Terms,
    after: Option<Terms>,
}

impl Loss {
    pub fn between(before: &Roster, after: &Roster) -> Self {
        let compare =
            |name| Some(Compared { name, before: before.terms_of(name)?, after: after.terms_of(name) });
        let clusters: Vec<_> = before.clusters.keys().filter_map(compare).collect();
        let mut loss = Self::default();
        for cluster in &clusters {
            let name = cluster.name;
            let shares_less = !Share::covers(after.share_of(name), before.share_of(name));
            let own = Amount {
                clusters: cluster.after.is_none().into(),
                links: 0,
                cas: (has_ca(before, name) && !has_ca(after, name)).into(),
                operators: (before.has_operator(name) && !after.has_operator(name)).into(),
                gateways: 0,
                shares: (shares_less && cluster.after.is_some()).into(),
            };
            loss.add(own, &[cluster.name]);
            loss.compare_gateway(before, after, cluster.name);
        }

        // Only a pair with a changed end can lose its link, which spares the N² others.
        let (same, changed): (Vec<_>, Vec<_>) =
            clusters.iter().partition(|cluster| cluster.after == Some(cluster.before));
        for cluster in &changed {
            clusters.iter().for_each(|source| loss.compare_link(cluster, source));
            same.iter().for_each(|reader| loss.compare_link(reader, cluster));
        }
        loss
    }

    /// All that a roster gives.
    pub fn of_everything(roster: &Roster) -> Self {
        Self::between(roster, &Roster { clusters: Default::default(), ..roster.clone() })
    }

    pub fn is_nothing(&self) -> bool {
        self.amount == Amount::default()
    }

    pub fn is_one_clusters(&self) -> bool {
        self.owners.as_ref().is_none_or(|owners| !owners.is_empty())
    }

    pub fn add(&mut self, amount: Amount, owners: &[&ClusterName]) {
        // Sharing less is never bulk, so it must not make one cluster's loss look like that of several.
        self.amount.shares += amount.shares;
        if (Amount { shares: 0, ..amount }) == Amount::default() {
            return;
        }
        self.amount.clusters += amount.clusters;
        self.amount.links += amount.links;
        self.amount.cas += amount.cas;
        self.amount.operators += amount.operators;
        self.amount.gateways += amount.gateways;
        match &mut self.owners {
            Some(so_far) => so_far.retain(|owner| owners.contains(&owner)),
            None => self.owners = Some(owners.iter().copied().cloned().collect()),
        }
    }

    /// A gateway that serves a single reader belongs to that one too.
    fn compare_gateway(&mut self, before: &Roster, after: &Roster, source: &ClusterName) {
        let users: Vec<_> = before.gateway_users(source).take(2).collect();
        if users.is_empty() || after.gateway_users(source).next().is_some() {
            return;
        }
        let amount = Amount { gateways: 1, ..Amount::default() };
        match users[..] {
            [only] => self.add(amount, &[source, only]),
            _ => self.add(amount, &[source]),
        }
    }

    fn compare_link(&mut self, reader: &Compared, source: &Compared) {
        if reader.name == source.name || !has_link(reader.before, source.before) {
            return;
        }
        let stays = reader.after.zip(source.after).is_some_and(|(reader, after)| {
            let loses_its_grant = after.own_rbac && !source.before.own_rbac;
            has_link(reader, after) && !loses_its_grant
        });
        if !stays {
            self.add(Amount { links: 1, ..Amount::default() }, &[reader.name, source.name]);
        }
    }
}

fn has_link(reader: Terms, source: Terms) -> bool {
    reader.links.reads(source.links) && !source.drained
}

fn has_ca(roster: &Roster, cluster: &ClusterName) -> bool {
    roster.spec.issuer().is_some() && roster.clusters.get(cluster).is_some_and(|it| !it.terms.own_trust)
}

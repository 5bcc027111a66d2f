//! The part of the mesh that a cluster's labels give it.

use super::links;
use crate::base::Meta;
use mesh_api::labels;
use mesh_api::roster::Terms;
use mesh_api::spec::Topology;

pub fn of(topology: Option<&Topology>, cluster: &Meta) -> Terms {
    let opts_out = |label| cluster.label(label) == Some(labels::DISABLED);
    Terms {
        links: links::of(topology, &cluster.labels),
        drained: cluster.label(labels::DRAIN) == Some("true"),
        own_rbac: opts_out(labels::RBAC),
        own_trust: opts_out(labels::TRUST),
        own_operator: opts_out(labels::OPERATOR),
        own_control_plane: opts_out(labels::CONTROL_PLANE),
    }
}

pub fn network(cluster: &Meta) -> Option<String> {
    cluster.label(labels::ISTIO_NETWORK).filter(|network| !network.is_empty()).map(Into::into)
}

pub fn cluster_id(cluster: &Meta) -> &str {
    cluster.annotation(labels::CLUSTER_ID).unwrap_or(&cluster.key.name)
}

/// The labels that make the difference, for a person.
pub fn changed_labels(before: Terms, after: Terms) -> String {
    let opt_outs = [
        (labels::DRAIN, before.drained != after.drained),
        (labels::RBAC, before.own_rbac != after.own_rbac),
        (labels::TRUST, before.own_trust != after.own_trust),
        (labels::OPERATOR, before.own_operator != after.own_operator),
        (labels::CONTROL_PLANE, before.own_control_plane != after.own_control_plane),
    ];
    let changed = opt_outs.into_iter().filter(|(_, is_changed)| *is_changed);
    let mut parts: Vec<_> = changed.map(|(label, _)| format!("the label {label}")).collect();
    if before.links != after.links {
        parts.push("labels that fewer of spec.topology's links select".into());
    }
    parts.join(" and ")
}

/// All that either of two terms give.
pub fn larger(a: Terms, b: Terms) -> Terms {
    Terms {
        links: a.links.union(b.links),
        drained: a.drained && b.drained,
        own_rbac: a.own_rbac && b.own_rbac,
        own_trust: a.own_trust && b.own_trust,
        own_operator: a.own_operator && b.own_operator,
        own_control_plane: a.own_control_plane && b.own_control_plane,
    }
}

//! The ManagedClusterSet that a mesh names.

use super::fleet::Fleet;
use crate::base::Mesh;
use mesh_api::names::is_dns_subdomain;
use mesh_api::ocm::cluster::{SelectorType, SetSelector};
use mesh_api::{Finding, Labels, MeshSpec, Reason, labels};

/// The mesh's set, if its namespace may use it and clusters cannot let themselves in.
pub fn usable_by<'a>(fleet: &'a Fleet, mesh: &Mesh) -> Result<&'a SetSelector, Finding> {
    let name = &mesh.spec.cluster_set;
    // The CRD refuses such a name, but a mesh may have been stored with one. It must not reach a command.
    if !is_dns_subdomain(name) {
        return Err(Reason::InvalidClusterSet.because(
            "no ManagedClusterSet can have the name in spec.clusterSet, since names are in lower case and end \
             in a letter or digit; delete this mesh and create it with the right name",
        ));
    }
    check_bound(fleet, &mesh.key.namespace, name)?;
    let set = fleet.set(name).ok_or_else(|| {
        Reason::ClusterSetNotFound.because(format!(
            "ManagedClusterSet {name} does not exist; run `clusteradm create clusterset {name}`"
        ))
    })?;
    let selector = set.view.as_deref().ok_or_else(|| undecodable("ManagedClusterSet", name))?;
    let selects_by_labels = selector.selector_type == SelectorType::LabelSelector
        && selector.label_selector.as_ref().is_some_and(|selector| !selector.selects_all());
    if selects_by_labels && set.meta.annotation(labels::TRUST_LABELS) != Some("true") {
        return Err(Reason::ClusterSetNotExclusive.because(format!(
            "any cluster can label itself into ManagedClusterSet {name}; use an exclusive set, or have a hub admin \
             run `kubectl annotate --overwrite managedclusterset {name} {}=true`",
            labels::TRUST_LABELS
        )));
    }
    Ok(selector)
}

/// Whether a mesh with this spec and set asks for a cluster with these labels.
pub fn selects(spec: &MeshSpec, set: &SetSelector, cluster: &Labels) -> bool {
    contains(&spec.cluster_set, set, cluster)
        && spec.cluster_selector.as_ref().is_none_or(|selector| selector.matches(cluster))
}

pub fn contains(name: &str, set: &SetSelector, cluster: &Labels) -> bool {
    match set.selector_type {
        SelectorType::ExclusiveClusterSetLabel => {
            cluster.get(labels::CLUSTER_SET).is_some_and(|set| set == name)
        }
        SelectorType::LabelSelector => {
            set.label_selector.as_ref().is_some_and(|selector| selector.matches(cluster))
        }
    }
}

fn check_bound(fleet: &Fleet, namespace: &str, name: &str) -> Result<(), Finding> {
    match fleet.binding(namespace, name).map(|binding| &binding.view) {
        Some(Some(binding)) if binding.cluster_set == name => Ok(()),
        Some(None) => Err(undecodable("ManagedClusterSetBinding", name)),
        _ => Err(Reason::ClusterSetNotBound.because(format!(
            "ManagedClusterSet {name} is not bound to this namespace; have a hub admin run `clusteradm clusterset \
             bind {name} --namespace {namespace}`"
        ))),
    }
}

fn undecodable(kind: &str, name: &str) -> Finding {
    Reason::Undecodable.because(format!("{kind} {name} cannot be decoded; nothing changes until it is fixed"))
}

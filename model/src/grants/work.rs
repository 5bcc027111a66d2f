//! The ManifestWork that gives an identity its rights on its own cluster.

use super::reader_role::{self, RoleSettings};
use crate::{
    mesh::Mesh,
    object::{Desired, Written},
    ocm::work::{Presence, Work, WorkBody, check_applied, waiting_for_agent},
};
use k8s_openapi::{
    api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, RoleRef, Subject},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use mesh_api::{
    conditions::{Finding, Reason},
    controllers::Controller,
    labels,
    names::ClusterName,
    ocm::work::{Manifest, WorkSpec},
};

pub struct Grant {
    /// Where the add-on creates its ServiceAccounts.
    pub namespace: String,
    pub account: String,
    /// Exposed accounts. They go on serving discovery, but must not read their successors' tokens.
    pub retiring: Vec<String>,
}

pub fn work_name(mesh: &Mesh) -> String {
    mesh.key.name_for("rbac")
}

impl Grant {
    pub fn work(&self, mesh: &Mesh, cluster: &ClusterName, settings: &RoleSettings) -> Desired<Work> {
        // Neither part of a mesh's key can hold a colon, so these names are unique.
        let own_role = format!("multicluster-mesh:{}:{}", mesh.key.namespace, mesh.key.name);
        let mut spec = WorkSpec::default();
        let mut manifests = Vec::new();
        // First, since the agent applies in order and the old account must never be without rights.
        if !self.retiring.is_empty() {
            let name = format!("{own_role}:retiring");
            manifests.push(role(mesh, &name, reader_role::retiring_rules(settings)));
            manifests.push(self.binding(mesh, &name, &name, &self.retiring));
        }
        match &settings.existing_cluster_role {
            Some(existing) => {
                // A binding to a missing role applies without complaint, so the role is looked for.
                spec.look_at::<ClusterRole>("", existing);
                // The agent cannot change a roleRef, so another role means another binding.
                let name = format!("{own_role}:role:{existing}");
                manifests.push(self.binding(mesh, &name, existing, [&self.account]));
            }
            None => {
                let mut rules = reader_role::rules(mesh.spec.security.discovery.read_secrets);
                rules.extend(settings.extra_rules.0.iter().cloned());
                manifests.push(role(mesh, &own_role, rules));
                manifests.push(self.binding(mesh, &own_role, &own_role, [&self.account]));
            }
        }
        spec.workload.manifests.extend(manifests);
        Desired::on(cluster, work_name(mesh), WorkBody { spec })
    }

    fn binding<'a>(
        &self,
        mesh: &Mesh,
        name: &str,
        role: &str,
        accounts: impl IntoIterator<Item = &'a String>,
    ) -> Manifest {
        let subjects = accounts.into_iter().map(|account| Subject {
            kind: "ServiceAccount".into(),
            namespace: Some(self.namespace.clone()),
            name: account.clone(),
            api_group: None,
        });
        Manifest::of(&ClusterRoleBinding {
            metadata: metadata(mesh, name),
            role_ref: RoleRef {
                api_group: "rbac.authorization.k8s.io".into(),
                kind: "ClusterRole".into(),
                name: role.into(),
            },
            subjects: Some(subjects.collect()),
        })
    }
}

fn role(mesh: &Mesh, name: &str, rules: Vec<PolicyRule>) -> Manifest {
    Manifest::of(&ClusterRole { metadata: metadata(mesh, name), rules: Some(rules), aggregation_rule: None })
}

fn metadata(mesh: &Mesh, name: &str) -> ObjectMeta {
    let labels = labels::ownership(Controller::Rbac, &mesh.key, None);
    ObjectMeta { name: Some(name.into()), labels: Some(labels), ..ObjectMeta::default() }
}

/// Whether the grant is in force on the cluster.
pub fn check(written: &Written<Work>, settings: &RoleSettings) -> Result<(), Finding> {
    if let (Some(role), Ok(work)) = (&settings.existing_cluster_role, written) {
        match work.view.as_ref().and_then(|work| work.observed.first()).map(|role| &role.presence) {
            Some(Presence::Present { .. }) => {}
            Some(Presence::Missing { .. }) => {
                return Err(Reason::ClusterRoleMissing.because(format!(
                    "the hub binds ClusterRole {role}, which the cluster lacks; create it there"
                )));
            }
            _ => return Err(waiting_for_agent()),
        }
    }
    check_applied(written)
}

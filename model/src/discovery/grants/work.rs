//! The ManifestWork that gives an identity its rights on its own cluster.

use super::reader_role::{self, RoleSettings};
use crate::base::{
    Desired, Entry, Mesh, Presence, Work, Written, check_applied, ocm::work::WorkBody, waiting_for_agent,
};
use crate::work::rbac::{role_ref, service_account};
use k8s_openapi::{
    api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, Subject},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use mesh_api::ocm::work::{Manifest, WorkSpec};
use mesh_api::records::Access;
use mesh_api::{ClusterName, Controller, Finding, Mode, Reason, labels};

/// This annotation is on the work, where it outlives a lost status. It is absent for `Direct`.
const ACCESS: &str = "mesh.open-cluster-management.io/access";
/// This annotation is on a work whose role allows only the publisher.
const PUBLISHED: &str = "mesh.open-cluster-management.io/published";

pub struct Grant<'a> {
    pub mesh: &'a Mesh,
    pub mode: Mode,
    pub settings: &'a RoleSettings,
    pub access: Access,
    /// The Relayed role allows nothing but the publisher.
    pub is_published: bool,
    /// Some readers come through the publisher.
    pub allows_publisher: bool,
    /// Where the add-on creates its ServiceAccounts.
    pub namespace: String,
    pub account: String,
    /// Exposed accounts go on serving discovery, but must not read their successors' tokens.
    pub retiring: Vec<String>,
}

pub fn work_name(mesh: &Mesh) -> String {
    mesh.key.name_for("rbac")
}

pub fn access_of(work: &Entry<Work>) -> Access {
    work.meta.annotation(ACCESS).and_then(|access| access.parse().ok()).unwrap_or_default()
}

pub fn is_published(work: &Entry<Work>) -> bool {
    work.meta.annotation(PUBLISHED).is_some()
}

impl Grant<'_> {
    pub fn work(&self, cluster: &ClusterName) -> Desired<Work> {
        let mut spec = WorkSpec::default();
        if let Some(existing) = &self.settings.existing_cluster_role {
            // A binding to a missing role applies without complaint, so the role is looked for.
            spec.look_at::<ClusterRole>("", existing);
        }
        // The work agent applies in order, and no account must be without rights in between.
        let manifests = [self.in_control_plane(), self.for_retiring(), self.for_newest()];
        spec.workload.manifests.extend(manifests.into_iter().flatten());
        let work = Desired::on(cluster, work_name(self.mesh), WorkBody { spec });
        match self.access {
            Access::Direct => work,
            access if self.is_published => work.annotation(ACCESS, access).annotation(PUBLISHED, true),
            access => work.annotation(ACCESS, access),
        }
    }

    fn is_narrow(&self) -> bool {
        matches!(self.access, Access::Narrowing | Access::Relayed)
    }

    /// Neither part of a mesh's key can contain a colon, so this name is unique.
    fn name(&self) -> String {
        format!("multicluster-mesh:{}:{}", self.mesh.key.namespace, self.mesh.key.name)
    }

    fn for_newest(&self) -> Vec<Manifest> {
        let name = self.name();
        if let Some(existing) = &self.settings.existing_cluster_role {
            // The work agent cannot change a roleRef, so another role means another binding.
            return vec![self.binding(&format!("{name}:role:{existing}"), existing, [&self.account])];
        }
        let mut rules =
            self.cluster_rules(reader_role::direct_rules(self.mesh.spec.security.discovery.read_secrets));
        rules.extend(self.settings.extra_rules.0.iter().cloned());
        self.cluster_role(&name, rules, [&self.account])
    }

    fn for_retiring(&self) -> Vec<Manifest> {
        if self.retiring.is_empty() {
            return Vec::new();
        }
        let rules = self.cluster_rules(reader_role::retiring_rules(self.settings));
        self.cluster_role(&format!("{}:retiring", self.name()), rules, &self.retiring)
    }

    fn cluster_rules(&self, mut direct_rules: Vec<PolicyRule>) -> Vec<PolicyRule> {
        if self.is_narrow() {
            return if self.is_published { Vec::new() } else { reader_role::format_2_rules() };
        }
        // While the mode changes, a link agent of format 2 may list the API server.
        if self.mode == Mode::Relayed || self.access == Access::Widening {
            direct_rules.extend(reader_role::empty_list_rules());
        }
        direct_rules
    }

    fn cluster_role<'a>(
        &self,
        name: &str,
        rules: Vec<PolicyRule>,
        accounts: impl IntoIterator<Item = &'a String>,
    ) -> Vec<Manifest> {
        if rules.is_empty() {
            return Vec::new();
        }
        let role =
            ClusterRole { metadata: metadata(self.mesh, name), rules: Some(rules), aggregation_rule: None };
        vec![Manifest::of(&role), self.binding(name, name, accounts)]
    }

    fn in_control_plane(&self) -> Vec<Manifest> {
        let has_own_role = self.settings.existing_cluster_role.is_none();
        let accounts: Vec<_> = self.retiring.iter().chain(has_own_role.then_some(&self.account)).collect();
        if !self.allows_publisher || accounts.is_empty() {
            return Vec::new();
        }
        let name = self.name();
        let namespace = Some(self.mesh.spec.control_plane.namespace.clone());
        let metadata = ObjectMeta { namespace, ..metadata(self.mesh, &name) };
        let mut rules = vec![reader_role::publisher_rule()];
        if self.is_narrow() && !self.is_published {
            rules.extend(reader_role::format_2_control_plane_rules());
        }
        let role = Role { metadata: metadata.clone(), rules: Some(rules) };
        let binding =
            RoleBinding { metadata, role_ref: role_ref("Role", &name), subjects: self.subjects(accounts) };
        vec![Manifest::of(&role), Manifest::of(&binding)]
    }

    fn binding<'a>(
        &self,
        name: &str,
        role: &str,
        accounts: impl IntoIterator<Item = &'a String>,
    ) -> Manifest {
        Manifest::of(&ClusterRoleBinding {
            metadata: metadata(self.mesh, name),
            role_ref: role_ref("ClusterRole", role),
            subjects: self.subjects(accounts),
        })
    }

    fn subjects<'a>(&self, accounts: impl IntoIterator<Item = &'a String>) -> Option<Vec<Subject>> {
        Some(accounts.into_iter().map(|account| service_account(&self.namespace, account)).collect())
    }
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

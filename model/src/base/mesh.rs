//! A MultiClusterMesh as the controllers see it.

use super::{object::View, unknown_fields::UnknownFields};
use jiff::Timestamp;
use kube::ResourceExt;
use mesh_api::spec::{ControlPlane, MultiClusterMesh};
use mesh_api::status::{ClusterStatus, Condition, MeshStatus, find_condition};
use mesh_api::{ClusterName, ConditionType, Controller, Enabled, Finding, MeshKey, MeshSpec, Mode, Reason};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeSet;

#[derive(PartialEq)]
pub enum StoredMesh {
    Decoded(Box<Mesh>),
    Undecodable(UndecodableMesh),
}

#[derive(Clone, PartialEq)]
pub struct Mesh {
    pub key: MeshKey,
    pub uid: String,
    pub generation: i64,
    pub created: Timestamp,
    pub spec: MeshSpec,
    /// The clusters in the status are sorted by name.
    pub status: MeshStatus,
    pub unknown_fields: UnknownFields,
}

/// As much as can be read of a mesh that does not fit our types. Such a mesh keeps its clusters.
#[derive(PartialEq)]
pub struct UndecodableMesh {
    pub cause: Finding,
    /// `None` if not even the namespace can be read.
    pub control_plane_namespace: Option<String>,
    pub members: BTreeSet<ClusterName>,
    /// The conditions are kept as stored, since a newer release may have written them.
    conditions: Vec<Value>,
}

impl View for StoredMesh {
    type Object = MultiClusterMesh;
    /// A mesh can be a megabyte.
    const PAGE: u32 = 8;

    fn of(mesh: MultiClusterMesh) -> Self {
        Self::Decoded(Box::new(Mesh::new(mesh, UnknownFields::default())))
    }

    fn decode(object: &Value) -> Option<Self> {
        Some(match serde_path_to_error::deserialize(object) {
            Ok(mesh) => Self::Decoded(Box::new(Mesh::new(mesh, UnknownFields::of(object)))),
            Err(error) => Self::Undecodable(UndecodableMesh::new(object, &error.to_string())),
        })
    }
}

impl StoredMesh {
    pub fn decoded(&self) -> Option<&Mesh> {
        match self {
            Self::Decoded(mesh) => Some(mesh),
            Self::Undecodable(_) => None,
        }
    }

    /// The conditions that can be read.
    pub fn conditions(&self) -> Vec<Condition> {
        self.stored_conditions().iter().flat_map(Condition::deserialize).collect()
    }

    /// The stored conditions, with `new` in place of those of the same types. `Stalled` also replaces `Reconciling`.
    pub fn conditions_with(&self, new: &[Condition]) -> Vec<Value> {
        let mut all = match find_condition(new, ConditionType::Stalled) {
            Some(_) => self.conditions_without(ConditionType::Reconciling),
            None => self.stored_conditions(),
        };
        all.retain(|stored| new.iter().all(|condition| stored["type"] != *condition.type_));
        all.extend(new.iter().map(|condition| json!(condition)));
        all
    }

    pub fn conditions_without(&self, type_: ConditionType) -> Vec<Value> {
        let mut all = self.stored_conditions();
        all.retain(|stored| stored["type"] != type_.as_ref());
        all
    }

    fn stored_conditions(&self) -> Vec<Value> {
        match self {
            Self::Decoded(mesh) => {
                let mut status = json!({"conditions": mesh.status.conditions});
                mesh.unknown_fields.restore_all(&mut status);
                items(&status["conditions"]).to_vec()
            }
            Self::Undecodable(mesh) => mesh.conditions.clone(),
        }
    }
}

impl Mesh {
    fn new(mesh: MultiClusterMesh, unknown_fields: UnknownFields) -> Self {
        let key = MeshKey::new(&mesh.namespace().unwrap_or_default(), &mesh.name_any());
        let mut status = mesh.status.unwrap_or_default();
        status.cluster_status.sort_by(|a, b| a.cluster_name.cmp(&b.cluster_name));
        Self {
            key,
            uid: mesh.metadata.uid.unwrap_or_default(),
            generation: mesh.metadata.generation.unwrap_or_default(),
            created: mesh.metadata.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            spec: mesh.spec,
            status,
            unknown_fields,
        }
    }

    /// Without manifestwork-controller, nobody would deliver a link agent.
    pub fn mode(&self, enabled: &Enabled) -> Mode {
        if enabled.has(Controller::Manifestwork) { self.spec.security.discovery.mode } else { Mode::Direct }
    }

    /// How many controllers last treated the cluster as a member of this mesh.
    pub fn votes_for(&self, cluster: &str, enabled: &Enabled) -> usize {
        self.status.cluster(cluster).map_or(0, |status| votes(status, enabled))
    }
}

/// Three controllers keep a record for each member, and for no other cluster. manifestwork-controller does
/// not, so where it runs alone it goes by its own condition.
fn votes(status: &ClusterStatus, enabled: &Enabled) -> usize {
    let votes_for_it = |controller: &Controller| match controller {
        Controller::Msa => status.identity.is_some(),
        Controller::Rbac => status.grant.is_some(),
        Controller::Secret => status.staged.is_some(),
        Controller::Manifestwork => {
            let condition = status.condition(controller.lead_condition());
            enabled.iter().count() == 1 && condition.is_some_and(|condition| !is_exclusion(&condition.reason))
        }
    };
    enabled.iter().filter(votes_for_it).count()
}

/// Whether a cluster with this reason is listed without being a member.
fn is_exclusion(reason: &str) -> bool {
    matches!(
        reason.parse(),
        Ok(Reason::NamespaceConflict | Reason::NameConflict | Reason::InvalidClusterName)
    )
}

impl UndecodableMesh {
    fn new(object: &Value, error: &str) -> Self {
        let control_plane_namespace = match &object["spec"]["controlPlane"] {
            Value::Null if object["spec"].is_object() => Some(ControlPlane::default().namespace),
            control_plane => control_plane["namespace"].as_str().map(Into::into),
        };
        // The mesh's records may be the very thing that cannot be read, so every listed cluster counts.
        let is_excluded = |cluster: &Value| {
            items(&cluster["conditions"])
                .iter()
                .all(|condition| condition["reason"].as_str().is_some_and(is_exclusion))
                && !items(&cluster["conditions"]).is_empty()
        };
        let members = (items(&object["status"]["clusterStatus"]).iter())
            .filter(|cluster| !is_excluded(cluster))
            .filter_map(|cluster| cluster["clusterName"].as_str().map(ClusterName::from));
        Self {
            cause: Reason::Undecodable.because(format!(
                "the mesh cannot be decoded ({error:.300}); its clusters keep what they have and nothing is renewed; \
                 fix that field, or run the release that wrote it"
            )),
            control_plane_namespace,
            members: members.collect(),
            conditions: items(&object["status"]["conditions"]).to_vec(),
        }
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

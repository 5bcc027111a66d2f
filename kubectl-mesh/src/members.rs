//! A mesh with what is known of each of its clusters.

use crate::hub::Hub;
use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use mesh_api::member::{MemberStatus, MeshMember};
use mesh_api::status::ClusterStatus;
use mesh_api::{ClusterName, Controller, Finding, MeshKey, Reason, labels};
use mesh_model::base::{Entry, Mesh, StoredMesh};
use mesh_model::status::{member_list::note_verdict, verdict_on};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

pub type Members = BTreeMap<ClusterName, MemberStatus>;

pub struct MeshWithMembers {
    pub mesh: Mesh,
    pub members: Members,
    pub not_seen: Vec<String>,
}

impl MeshWithMembers {
    pub async fn fetch(hub: &Hub, key: &MeshKey) -> Result<Self> {
        let query = format!("labelSelector={}%3D{}", labels::MESH_NAME, key.name);
        let (mesh, listed) =
            futures::try_join!(hub.mesh(key), hub.list::<MeshMember>(Some(&key.namespace), &query))?;
        Ok(Self::new(decode(&mesh)?, listed.as_deref()))
    }

    /// The mesh's own status has messages for the first clusters only, so it fills in where no MeshMember is.
    pub fn new(mesh: Mesh, listed: Option<&[Value]>) -> Self {
        let statuses = mesh.status.cluster_status.iter();
        let mut members: Members =
            statuses.map(|status| (status.cluster_name.clone(), from_status(status))).collect();
        // The MeshMembers that manifestwork-controller left when it was switched off would stay as they are for ever.
        let are_kept = mesh.status.has_report_of(Controller::Manifestwork);
        let kept: &[Value] = if are_kept { listed.unwrap_or_default() } else { &[] };
        let decoded = kept.iter().flat_map(MeshMember::deserialize);
        members.extend(decoded.filter_map(|member| Some((member.spec.cluster, member.status?))));
        let not_seen = match listed {
            Some(_) if kept.is_empty() && !members.is_empty() => {
                vec!["The mesh has no MeshMembers, so drains and the state of links are unknown.".into()]
            }
            Some(_) => Vec::new(),
            None => {
                vec!["You may not list MeshMembers, so drains and the state of links are unknown.".into()]
            }
        };
        Self { mesh, members, not_seen }
    }

    /// Only MeshMembers have a cluster's drain and overrides.
    pub fn has_mesh_members(&self) -> bool {
        self.not_seen.is_empty()
    }
}

pub fn decode(object: &Value) -> Result<Mesh> {
    let entry = Entry::<StoredMesh>::decode(object, Timestamp::UNIX_EPOCH);
    match entry.and_then(|entry| entry.view).as_deref().context("the hub's answer is no mesh")? {
        StoredMesh::Decoded(mesh) => Ok((**mesh).clone()),
        StoredMesh::Undecodable(mesh) => bail!("{}", mesh.cause.message),
    }
}

fn from_status(status: &ClusterStatus) -> MemberStatus {
    let types = Controller::ALL.into_iter().flat_map(Controller::cluster_conditions);
    let findings: Vec<_> = types.filter_map(|type_| status.condition(*type_)).map(Finding::from).collect();
    let verdict =
        if findings.is_empty() { Reason::Pending.into() } else { verdict_on(None, findings.clone()) };
    let topology = status.identity.as_ref().map(|identity| identity.links);
    let mut member = MemberStatus { topology, ..MemberStatus::default() };
    note_verdict(&mut member, &verdict, &findings);
    member
}

#[cfg(test)]
mod tests {
    use crate::samples;
    use serde_json::json;

    #[test]
    fn members_count_only_while_their_controller_is_switched_on() {
        let mut mesh = samples::mesh(&["a"], &[]);
        let listed = [samples::member("a", json!({}))];
        assert_eq!(samples::with_members(&mesh, Some(&listed)).members["a"].reason, "Ready");
        mesh["status"]["conditions"] = json!([]);
        assert_eq!(samples::with_members(&mesh, Some(&listed)).members["a"].reason, "Pending");
    }
}

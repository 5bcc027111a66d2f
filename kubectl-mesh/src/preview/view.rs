//! What an edit does to each mesh, as far as the user's rights can tell.

use crate::fleet::VisibleFleet;
use crate::members::Members;
use jiff::Timestamp;
use mesh_api::roster::Amount;
use mesh_api::{ClusterName, Finding, MeshKey};
use mesh_model::members::{
    Fleet,
    preview::{Effect, FieldChange, assume, changed_fields, overlay},
};
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub differs: bool,
    /// The edit withdraws something, or its effect is unknown.
    pub may_withdraw: bool,
    pub meshes: Vec<MeshPreview>,
    pub skipped: Vec<String>,
    pub not_seen: Vec<String>,
}

#[derive(Serialize)]
pub struct MeshPreview {
    pub mesh: String,
    pub new: bool,
    pub differs: bool,
    pub fields: Vec<FieldChange>,
    /// `None` where the effect depends on clusters that the user may not list.
    pub effect: Option<Outcome>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub added: Amount,
    pub joining: Vec<ClusterName>,
    pub withdrawn: Amount,
    pub withdrawals: Vec<Withdrawal>,
    pub held: bool,
    pub called_off: usize,
    pub excluded: Vec<Remark>,
    pub findings: Vec<Remark>,
    pub consequences: Vec<String>,
}

#[derive(Serialize)]
pub struct Withdrawal {
    pub cluster: Option<ClusterName>,
    pub cause: String,
    pub held: bool,
}

#[derive(Serialize)]
pub struct Remark {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterName>,
    pub reason: String,
    pub message: String,
}

impl Preview {
    /// `members` stand in for the clusters where those are hidden.
    pub fn of(
        visible: &VisibleFleet,
        edit: &Fleet,
        members: &BTreeMap<MeshKey, Members>,
        skipped: Vec<String>,
        now: Timestamp,
    ) -> Self {
        let before = &visible.fleet;
        let mut after = overlay(before, edit);
        if visible.hidden.bindings {
            after.bindings = assume::bindings(&after);
        }
        let mut meshes = Vec::new();
        // A mesh that the user cannot see may have these clusters too.
        let is_partial = visible.hidden.clusters || visible.hidden.other_namespaces;
        let mut may_withdraw = is_partial && !(edit.clusters.is_empty() && edit.sets.is_empty());
        // A cluster, a set or a binding can change meshes that no file has.
        let concerns_others = !(edit.clusters.is_empty() && edit.sets.is_empty() && edit.bindings.is_empty());
        let candidates =
            if concerns_others && !visible.hidden.clusters { &after.meshes } else { &edit.meshes };
        for new in candidates.iter() {
            let key = MeshKey::from(&new.meta.key);
            let old = before.mesh(&key);
            let (effect, unedited) = match visible.hidden.clusters {
                false => {
                    (Some(Effect::of(&key, before, &after, now)), Some(Effect::of(&key, before, before, now)))
                }
                true => {
                    let known = old.zip(members.get(&key));
                    let fleets = known.and_then(|(old, members)| assume::fleets(old, new, members));
                    (fleets.map(|(before, after)| Effect::of(&key, &before, &after, now)), None)
                }
            };
            let fields = old.map(|old| changed_fields(old, new)).unwrap_or_default();
            let differs = old.is_none() || !fields.is_empty() || (unedited.is_some() && effect != unedited);
            let waiting = unedited.as_ref().map_or(&[][..], |unedited| &unedited.withdrawals);
            let withdraws = |effect: &Effect| effect.withdrawals.iter().any(|one| !waiting.contains(one));
            may_withdraw |= differs && effect.as_ref().map_or(old.is_some(), withdraws);
            if !differs && edit.meshes.get(&new.meta.key).is_none() {
                continue;
            }
            let (mesh, effect) = (key.to_string(), effect.map(Outcome::from));
            meshes.push(MeshPreview { mesh, new: old.is_none(), differs, fields, effect });
        }
        let differs = meshes.iter().any(|mesh| mesh.differs);
        Self { differs, may_withdraw, meshes, skipped, not_seen: visible.hidden.notes() }
    }

    pub fn note_missing_issuer(&mut self, key: &MeshKey, issuer: &str) {
        let mesh = self.meshes.iter_mut().find(|mesh| mesh.mesh == key.to_string());
        if let Some(effect) = mesh.and_then(|mesh| mesh.effect.as_mut()) {
            effect
                .consequences
                .push(format!("The hub has no {issuer}, so no CA is issued or renewed until it is there"));
        }
    }
}

impl From<Effect> for Outcome {
    fn from(effect: Effect) -> Self {
        let remark = |cluster, finding: Finding| Remark {
            cluster,
            reason: finding.reason.to_string(),
            message: finding.message,
        };
        Self {
            held: effect.is_held(),
            added: effect.added,
            joining: effect.joining,
            withdrawn: effect.withdrawn,
            withdrawals: (effect.withdrawals.into_iter())
                .map(|one| Withdrawal { cluster: one.cluster, cause: one.cause, held: one.is_held })
                .collect(),
            called_off: effect.called_off,
            consequences: effect.consequences,
            excluded: effect
                .excluded
                .into_iter()
                .map(|(name, finding)| remark(Some(name), finding))
                .collect(),
            findings: effect.findings.into_iter().map(|finding| remark(None, finding)).collect(),
        }
    }
}

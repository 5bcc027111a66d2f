//! What each action would write, and what follows from that.

use crate::fleet::{VisibleFleet, entries};
use crate::hub::{global_path, mesh_path};
use crate::output::some_of;
use crate::preview::render::lines;
use anyhow::{Context, Result, bail, ensure};
use jiff::{SignedDuration, Timestamp};
use mesh_api::ocm::cluster::ManagedCluster;
use mesh_api::roster::Amount;
use mesh_api::spec::RootStrategy;
use mesh_api::{ConditionType, Controller, Finding, Reason, labels};
use mesh_model::base::Mesh;
use mesh_model::base::wording::counted;
use mesh_model::members::{
    Fleet,
    preview::{Effect, assume::meshes, membership, overlay},
    withdrawal::count,
};
use serde::Serialize;
use serde_json::{Value, json};

/// A workload's certificate lasts this long by Istio's default.
const WORKLOAD_CERTIFICATE_LIFE: SignedDuration = SignedDuration::from_hours(24);

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub summary: String,
    pub consequences: Vec<String>,
    /// `None` where there is nothing to do.
    pub write: Option<Write>,
    pub not_seen: Vec<String>,
    /// The controllers that are down.
    pub down: Vec<&'static str>,
    /// The meshes whose status shows which controllers should be running.
    #[serde(skip)]
    pub meshes: Vec<Mesh>,
}

/// A JSON merge patch.
#[derive(Serialize)]
pub struct Write {
    pub path: String,
    pub patch: Value,
}

impl Plan {
    fn nothing(summary: String) -> Self {
        Self { summary, ..Self::default() }
    }

    /// The hub refuses another UID, so a mesh that was replaced while the user thought about it is safe.
    fn annotate(mesh: &Mesh, key: &str, value: &str, summary: String, consequences: Vec<String>) -> Self {
        let patch = json!({"metadata": {"uid": mesh.uid, "annotations": {key: value}}});
        let write = Some(Write { path: mesh_path(&mesh.key), patch });
        Self { summary, consequences, write, meshes: vec![mesh.clone()], ..Self::default() }
    }
}

/// Whether the status is about the mesh's last edit and, as far as the user may see them, the clusters' labels.
pub fn shows_its_withdrawal(mesh: &Mesh, visible: &VisibleFleet, now: Timestamp) -> bool {
    let mut summaries = mesh.status.summaries();
    let is_current = summaries.any(|summary| summary.observed_generation == Some(mesh.generation));
    let has_changes =
        membership(&mesh.key, &visible.fleet, now).is_some_and(|it| !it.in_force.changes.is_empty());
    let is_missing = has_changes
        && !visible.hidden.clusters
        && !visible.hidden.rosters
        && mesh.status.withdrawal.is_none();
    is_current && !is_missing
}

/// A withdrawal that grows gets a new ID, so this confirms no more than it shows.
pub fn confirm(mesh: &Mesh, expected: Option<&str>) -> Result<Plan> {
    let waiting = mesh.status.withdrawal.as_ref();
    if let Some(expected) = expected {
        let is_waiting = waiting.is_some_and(|withdrawal| withdrawal.id == expected);
        ensure!(is_waiting, "no withdrawal with the ID {expected} is waiting in mesh {}", mesh.key);
    }
    let Some(withdrawal) = waiting else {
        return Ok(Plan::nothing(format!("No withdrawal is waiting in mesh {}.", mesh.key)));
    };
    let condition = mesh.status.condition(ConditionType::Withdrawing);
    let message = condition.map(|condition| condition.message.as_str()).unwrap_or_default();
    ensure!(!withdrawal.id.is_empty(), "there is no ID to confirm: {message}");

    let mut consequences = vec![format!("Because: {}", withdrawal.causes.join("; "))];
    if !withdrawal.clusters.is_empty() {
        consequences.push(format!("Clusters: {}", some_of(&withdrawal.clusters)));
    }
    if withdrawal.amount.links > 0 {
        consequences.push("Calls over those links stop.".into());
    }
    if withdrawal.amount.clusters > 0 {
        consequences.push(match mesh.spec.security.discovery.revoke_on_leave {
            _ if !mesh.status.has_report_of(Controller::Msa)
                || !mesh.status.has_report_of(Controller::Secret) =>
            {
                "The tokens that leaving clusters held stay valid, since msa- or secret-controller is off."
                    .into()
            }
            true => "The tokens that leaving clusters held are then revoked.".into(),
            false => "The tokens that leaving clusters held stay valid, until `kubectl mesh revoke`.".into(),
        });
    }
    let summary = match withdrawal.amount == Amount::default() {
        true => format!("Make the change that waits in mesh {} now (ID {}).", mesh.key, withdrawal.id),
        false => format!(
            "Withdraw {} from mesh {} now (ID {}).",
            count(withdrawal.amount),
            mesh.key,
            withdrawal.id
        ),
    };
    Ok(Plan::annotate(mesh, labels::CONFIRM_WITHDRAWAL, &withdrawal.id, summary, consequences))
}

pub fn revoke(mesh: &Mesh, now: Timestamp) -> Result<Plan> {
    ensure_edits_count(mesh)?;
    ensure!(
        mesh.status.revocation.is_some() && mesh.status.has_report_of(Controller::Msa),
        "msa-controller has not reported on mesh {}, so this would not count; if it is switched off, delete your \
         ManagedServiceAccounts yourself",
        mesh.key
    );
    ensure_staging_runs(mesh)?;
    let clusters = mesh.status.cluster_status.iter().filter(|status| status.identity.is_some()).count();
    let summary = format!("Replace the identities of {} in mesh {}.", counted(clusters, "cluster"), mesh.key);
    let consequences = vec![
        "Each present token stops working once its readers have the new one, or at the deadline.".into(),
        "A reader that is offline until then loses its links until it is back.".into(),
        "CAs stay as they are; `kubectl mesh accept-root` replaces those.".into(),
    ];
    Ok(Plan::annotate(mesh, labels::ROTATE_IDENTITIES, &now.to_string(), summary, consequences))
}

pub fn accept_root(mesh: &Mesh, fingerprint: &str, now: Timestamp) -> Result<Plan> {
    let root = sha256_in(fingerprint)
        .context("that is no SHA-256 fingerprint; `openssl x509 -noout -fingerprint -sha256` prints one")?;
    let trust = &mesh.spec.security.trust;
    ensure!(mesh.spec.issuer().is_some(), "mesh {} has no spec.security.trust, and so no root", mesh.key);
    ensure!(trust.root.is_none(), "spec.security.trust.root is set and would win; put the fingerprint there");
    ensure_edits_count(mesh)?;
    ensure_staging_runs(mesh)?;
    let present = mesh.status.root.as_ref().map(|root| root.sha256.as_str());
    let how = match trust.root_rotation.strategy {
        _ if present == Some(&root) => "It has that root or is moving to it, and will keep to it.".into(),
        RootStrategy::Immediate => {
            "The strategy is Immediate: calls between clusters fail until every workload has a new certificate.".into()
        }
        _ => format!(
            "Clusters trust both roots, then sign under the new one, then drop the old one; each phase soaks for {}.",
            trust.root_rotation.soak.as_str()
        ),
    };
    let mut consequences = vec![
        format!("Present root: {}", present.unwrap_or("none yet")),
        how,
        "The issuer must already sign with that root, or the mesh reports RootNotOffered.".into(),
    ];
    let rotation = &trust.root_rotation;
    if rotation.strategy == RootStrategy::Overlap && rotation.soak.get() <= WORKLOAD_CERTIFICATE_LIFE {
        consequences.push(
            "Calls will fail if a workload's certificate outlasts that soak; by default it lasts 24h.".into(),
        );
    }
    let summary = format!("Move mesh {} to the root {root}.", mesh.key);
    // With the time, naming the same root again is a new request, which a link agent needs after a restore.
    Ok(Plan::annotate(mesh, labels::ACCEPT_ROOT, &format!("{root} {now:.0}"), summary, consequences))
}

fn sha256_in(text: &str) -> Option<String> {
    let digits = text.rsplit('=').next()?.trim().replace(':', "").to_ascii_lowercase();
    (digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit())).then_some(digits)
}

fn ensure_staging_runs(mesh: &Mesh) -> Result<()> {
    ensure!(
        mesh.status.has_report_of(Controller::Secret),
        "secret-controller has not reported on mesh {}, so this would not count; if it is switched off, replace what you \
         stage yourself",
        mesh.key
    );
    Ok(())
}

/// A frozen mesh ignores the annotation, and someone who has just revoked a token must not believe it gone.
fn ensure_edits_count(mesh: &Mesh) -> Result<()> {
    ensure!(!mesh.spec.suspend, "mesh {} is suspended, so this would not count; resume it first", mesh.key);
    // One cluster can be undecodable too, but that stops only secret-controller.
    let stops_all =
        mesh.status.summaries().all(|summary| Finding::from(summary).reason == Reason::Undecodable);
    let freezes = |finding: &Finding| match finding.reason {
        Reason::MeshReplaced => true,
        Reason::Undecodable => stops_all,
        reason => reason.is_about_the_set(),
    };
    match mesh.status.conditions.iter().map(Finding::from).find(freezes) {
        Some(finding) => bail!("mesh {} is frozen, so this would not count: {}", mesh.key, finding.message),
        None => Ok(()),
    }
}

/// The label counts in every mesh that has the cluster.
pub fn drain(
    visible: &VisibleFleet,
    name: &str,
    mut cluster: Value,
    is_drained: bool,
    now: Timestamp,
) -> Plan {
    if (cluster["metadata"]["labels"][labels::DRAIN] == "true") == is_drained {
        let state = if is_drained { "already" } else { "not" };
        return Plan::nothing(format!("Cluster {name} is {state} labelled for draining."));
    }
    cluster["metadata"]["labels"][labels::DRAIN] = is_drained.to_string().into();
    let before = &visible.fleet;
    let after = overlay(before, &Fleet { clusters: entries([&cluster]), ..Fleet::default() });
    let mut consequences = Vec::new();
    for mesh in meshes(before).filter(|_| !visible.hidden.clusters) {
        if membership(&mesh.key, before, now).is_some_and(|members| members.member(name).is_some()) {
            let lines = lines(&Effect::of(&mesh.key, before, &after, now).into());
            let verdict = if lines.is_empty() { " no link changes" } else { "" };
            consequences.push(format!("In mesh {}:{verdict}", mesh.key));
            consequences.extend(lines.into_iter().map(|(_, line)| line));
        }
    }
    if consequences.is_empty() && !visible.hidden.clusters {
        consequences.push("No mesh that you can see has it.".into());
    }
    let summary = match is_drained {
        true => format!("Drain cluster {name}: its peers stop calling it, and it still calls them."),
        false => format!("Undrain cluster {name}: its peers call it again."),
    };
    let patch = json!({"metadata": {"labels": {labels::DRAIN: is_drained.then_some("true")}}});
    let write = Some(Write { path: global_path::<ManagedCluster>(name), patch });
    let meshes = meshes(before).cloned().collect();
    Plan { summary, consequences, write, not_seen: visible.hidden.notes(), down: Vec::new(), meshes }
}

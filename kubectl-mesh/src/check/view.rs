//! Each prerequisite, and whether it is met.

use super::facts::Facts;
use crate::controllers::Liveness;
use jiff::Timestamp;
use mesh_api::ocm::msa::ADDON_NAME;
use mesh_api::{ConditionType, Controller, Finding, MeshSpec, Reason};
use mesh_model::base::wording::counted;
use mesh_model::base::{Cluster, Entry};
use mesh_model::discovery::prerequisites::{endpoint_problem, set_problem};
use mesh_model::members::{
    Fleet,
    preview::{assume::meshes, membership},
};
use serde::Serialize;
use serde_json::Value;
use std::{collections::BTreeMap, sync::Arc};

#[derive(Serialize)]
pub struct Checks {
    pub passed: bool,
    pub checks: Vec<Check>,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub result: Outcome,
    pub message: String,
    /// The clusters or meshes that fail the check. The message is about the first.
    pub affected: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Ok,
    /// The prerequisite is absent, and nothing needs it yet.
    Note,
    Unknown,
    Missing,
}

/// What a check found, without its name.
struct Found(Outcome, String, Vec<String>);

fn found(outcome: Outcome, message: impl Into<String>) -> Found {
    Found(outcome, message.into(), Vec::new())
}

impl Checks {
    pub fn of(facts: &Facts, now: Timestamp) -> Self {
        let sources = sources(&facts.visible.fleet, now);
        let mut all = vec![("OCM", ocm(facts)), ("cert-manager", cert_manager(facts))];
        all.push(("Controllers", controllers(facts, now)));
        if facts.has_ocm {
            all.push(("Bindings", bindings(facts)));
            all.push(("Add-on", addons(facts, &sources)));
            all.push(("URLs", urls(facts, &sources)));
        }
        if !facts.issuers.is_empty() {
            all.push(("Issuers", issuers(facts)));
        }
        if any_mesh(facts, |spec| installs_an_operator(spec) || spec.control_plane.istio.is_some()) {
            all.push(("OLM and Sail", platform(facts)));
        }
        let check = |(name, Found(result, message, affected))| Check { name, result, message, affected };
        let checks: Vec<_> = all.into_iter().map(check).collect();
        Self { passed: checks.iter().all(|check| check.result != Outcome::Missing), checks }
    }
}

/// A cluster that a mesh reads, with the spec of each such mesh. Before there is a mesh, any accepted one may become one.
struct Source<'a> {
    cluster: Arc<Entry<Cluster>>,
    specs: Vec<Option<&'a MeshSpec>>,
}

fn sources(fleet: &Fleet, now: Timestamp) -> Vec<Source<'_>> {
    if fleet.meshes.is_empty() {
        let accepted =
            fleet.clusters.iter().filter(|cluster| cluster.view.as_ref().is_some_and(|view| view.accepted));
        return accepted.map(|cluster| Source { cluster: cluster.clone(), specs: vec![None] }).collect();
    }
    let mut by_name = BTreeMap::new();
    for mesh in meshes(fleet) {
        let members = membership(&mesh.key, fleet, now).into_iter().flat_map(|membership| membership.members);
        for member in members.filter(|member| member.is_source && !member.is_absent) {
            let source =
                by_name.entry(member.name).or_insert(Source { cluster: member.cluster, specs: Vec::new() });
            source.specs.push(Some(&mesh.spec));
        }
    }
    by_name.into_values().collect()
}

fn any_mesh(facts: &Facts, applies: fn(&MeshSpec) -> bool) -> bool {
    meshes(&facts.visible.fleet).any(|mesh| applies(&mesh.spec))
}

/// OCM does not publish its version, but each release that matters added something to ManifestWork.
fn ocm(facts: &Facts) -> Found {
    if !facts.has_ocm {
        return found(
            Outcome::Missing,
            "this is no OCM hub; choose another --context, or run `clusteradm init`",
        );
    }
    let Some(schema) = &facts.work_schema else {
        return found(Outcome::Unknown, "installed, but its schema cannot be read to tell its version");
    };
    let lacks_read_only = |node: &Value| {
        let values = node["enum"].as_array().map_or(&[][..], Vec::as_slice);
        values.contains(&"ServerSideApply".into()) && !values.contains(&"ReadOnly".into())
    };
    if has_node(schema, &lacks_read_only) {
        found(Outcome::Missing, "the hub needs OCM 0.14 (ACM 2.11) or later; upgrade it")
    } else if has_node(schema, &|node| node.get("conditionRules").is_some()) {
        found(Outcome::Ok, "the hub has 1.0 or later")
    } else if any_mesh(facts, installs_an_operator) {
        found(Outcome::Missing, "spec.operator needs OCM 1.0 (ACM 2.15) or later; upgrade the hub")
    } else {
        found(Outcome::Note, "the hub has 0.14 or later; spec.operator would need 1.0 (ACM 2.15)")
    }
}

fn has_node(node: &Value, applies: &dyn Fn(&Value) -> bool) -> bool {
    let mut fields = node.as_object().into_iter().flat_map(|fields| fields.values());
    applies(node) || fields.any(|field| has_node(field, applies))
}

fn cert_manager(facts: &Facts) -> Found {
    match (facts.has_cert_manager, any_mesh(facts, |spec| spec.issuer().is_some())) {
        (true, _) => found(Outcome::Ok, "its CRDs are installed"),
        (false, true) => found(Outcome::Missing, "a mesh has spec.security.trust; install it on the hub"),
        (false, false) => found(Outcome::Note, "not installed; spec.security.trust would need it"),
    }
}

fn issuers(facts: &Facts) -> Found {
    let missing = facts.issuers.iter().filter(|(.., exists)| *exists == Some(false));
    let fix = |issuer| {
        format!("the hub has no {issuer}; create it, or correct spec.security.trust.certManager.issuerRef")
    };
    let problem = failing(missing.map(|(mesh, issuer, _)| (mesh.to_string(), fix(issuer))));
    let problem = problem.or_else(|| reported(facts, &[Reason::NotIssued, Reason::SelfSignedIssuer]));
    problem.unwrap_or_else(|| match facts.issuers.iter().all(|(.., exists)| exists.is_some()) {
        true => found(Outcome::Ok, "each mesh's issuer exists"),
        false => unseen("issuers"),
    })
}

fn installs_an_operator(spec: &MeshSpec) -> bool {
    spec.operator.is_some() || spec.overrides.iter().any(|entry| entry.operator.is_some())
}

/// Only a mesh's works can look at a cluster.
fn platform(facts: &Facts) -> Found {
    let clusters = meshes(&facts.visible.fleet).flat_map(|mesh| &mesh.status.cluster_status);
    let types = [ConditionType::OperatorInstalled, ConditionType::ControlPlaneReady];
    let mut findings =
        clusters.flat_map(|cluster| types.map(|type_| cluster.condition(type_))).flatten().peekable();
    let has_answers =
        findings.peek().is_some() && findings.all(|it| Finding::from(it).reason != Reason::Pending);
    reported(facts, &[Reason::OlmMissing, Reason::SailMissing]).unwrap_or_else(|| match has_answers {
        true => found(Outcome::Ok, "no cluster lacks what its mesh needs"),
        false => found(Outcome::Unknown, "not every cluster has answered yet"),
    })
}

fn controllers(facts: &Facts, now: Timestamp) -> Found {
    let installation = &facts.installation;
    let with = |liveness| -> Vec<_> {
        let enabled = Controller::ALL
            .into_iter()
            .filter(|one| !installation.is_switched_off(*one, meshes(&facts.visible.fleet)));
        enabled.filter(|one| installation.liveness(*one, now) == liveness).map(Controller::name).collect()
    };
    let (down, namespace) = (with(Liveness::Down), &installation.namespace);
    if !facts.has_meshes {
        found(Outcome::Note, "not installed yet")
    } else if !down.is_empty() {
        found(Outcome::Missing, format!("down: {}; see `kubectl -n {namespace} get pods`", down.join(", ")))
    } else if with(Liveness::Unknown).is_empty() {
        found(Outcome::Ok, format!("{} running", with(Liveness::Running).len()))
    } else {
        found(Outcome::Unknown, installation.why_unknown())
    }
}

fn bindings(facts: &Facts) -> Found {
    let (fleet, hidden) = (&facts.visible.fleet, &facts.visible.hidden);
    if hidden.bindings || hidden.clusters {
        let reported = meshes(fleet).filter_map(|mesh| {
            let mut findings = mesh.status.conditions.iter().map(Finding::from);
            Some((mesh.key.to_string(), findings.find(|finding| finding.reason.is_about_the_set())?.message))
        });
        return failing(reported).unwrap_or(unseen("ManagedClusterSets or their bindings"));
    }
    if fleet.meshes.is_empty() && fleet.bindings.is_empty() {
        return found(
            Outcome::Missing,
            "no set is bound; run `clusteradm clusterset bind SET --namespace NAMESPACE` for the mesh's namespace",
        );
    }
    let problems =
        meshes(fleet).filter_map(|mesh| Some((mesh.key.to_string(), set_problem(fleet, mesh)?.message)));
    failing(problems).unwrap_or(found(Outcome::Ok, "no mesh lacks its set or its binding"))
}

fn addons(facts: &Facts, sources: &[Source]) -> Found {
    if !facts.has_accounts {
        return found(Outcome::Missing, format!("the hub lacks the {ADDON_NAME} add-on; install its chart"));
    }
    let addons = if facts.visible.hidden.clusters { None } else { facts.addons.as_ref() };
    let Some(addons) = addons else {
        return reported(facts, &[Reason::AddonMissing]).unwrap_or(unseen("clusters or their add-ons"));
    };
    let lacking =
        sources.iter().map(|source| &source.cluster.meta.key.name).filter(|name| !addons.contains(*name));
    let fix = |name| format!("run `clusteradm addon enable --names {ADDON_NAME} --clusters {name}`");
    failing(lacking.map(|name| (name.clone(), fix(name)))).unwrap_or(found(
        Outcome::Ok,
        format!("{ADDON_NAME} is enabled on {}", counted(sources.len(), "cluster")),
    ))
}

fn urls(facts: &Facts, sources: &[Source]) -> Found {
    if facts.visible.hidden.clusters {
        let reasons = [Reason::NoUsableEndpoint, Reason::InvalidAnnotation, Reason::InvalidCA];
        return reported(facts, &reasons).unwrap_or(unseen("ManagedClusters"));
    }
    let problems = sources.iter().filter_map(|source| {
        let problem = source.specs.iter().find_map(|spec| endpoint_problem(*spec, &source.cluster))?;
        Some((source.cluster.meta.key.name.clone(), problem.message))
    });
    let fine = format!("well-formed on {}; none was dialled", counted(sources.len(), "cluster"));
    failing(problems).unwrap_or(found(Outcome::Ok, fine))
}

/// The clusters for which the controllers give one of these reasons, for a user who may not look.
fn reported(facts: &Facts, reasons: &[Reason]) -> Option<Found> {
    let clusters = meshes(&facts.visible.fleet).flat_map(|mesh| &mesh.status.cluster_status);
    let problems = clusters.filter_map(|cluster| {
        let mut findings = cluster.conditions.iter().map(Finding::from);
        let finding = findings.find(|finding| reasons.contains(&finding.reason))?;
        Some((cluster.cluster_name.to_string(), finding.message))
    });
    failing(problems.collect::<BTreeMap<_, _>>().into_iter())
}

fn unseen(what: &str) -> Found {
    found(Outcome::Unknown, format!("you may not list {what}; no mesh that you can see reports a problem"))
}

fn failing(problems: impl Iterator<Item = (String, String)>) -> Option<Found> {
    let (affected, messages): (Vec<_>, Vec<_>) = problems.unzip();
    Some(Found(Outcome::Missing, messages.into_iter().next()?, affected))
}

//! Stands in for OLM on one spoke.
//!
//! It installs nothing without exactly one OperatorGroup, or over a ClusterServiceVersion that no
//! Subscription refers to. It sets `installedCSV` before the ClusterServiceVersion has any phase, and
//! keeps it when that is gone. Deleting a Subscription leaves its ClusterServiceVersion and its CRD.

use super::{Agents, now};
use crate::{
    crds,
    kinds::{CRD, CSV, ISTIO, OPERATOR_GROUP, SUBSCRIPTION},
    objects::{items, name, namespace, text},
    server::ApiServer,
};
use anyhow::Result;
use serde_json::{Value, json};
use std::sync::Arc;

/// Every package has these channels and no others.
const CHANNELS: [&str; 2] = ["stable", "candidates"];
const MAX_LABEL: usize = 63;

impl Agents {
    pub async fn start_olm(&self, spoke: &Arc<ApiServer>) -> Result<()> {
        self.start_olm_with(spoke, vec![crds::schemaless(ISTIO)]).await
    }

    /// For a spoke on which the stand-in for Sail runs.
    pub async fn start_olm_with_sail(&self, spoke: &Arc<ApiServer>) -> Result<()> {
        let bundle = crds::SAIL.into_iter().map(crds::definition).collect::<Result<_>>()?;
        self.start_olm_with(spoke, bundle).await
    }

    /// `bundle` has the CRDs that every package brings.
    async fn start_olm_with(&self, spoke: &Arc<ApiServer>, bundle: Vec<Value>) -> Result<()> {
        crds::install(spoke, &[SUBSCRIPTION, OPERATOR_GROUP]).await?;
        crds::add(spoke, &crds::schemaless(CSV)).await?;
        let (spoke, bundle) = (spoke.clone(), Arc::new(bundle));
        self.poll("olm", move || pass(spoke.clone(), bundle.clone()));
        Ok(())
    }
}

async fn pass(spoke: Arc<ApiServer>, bundle: Arc<Vec<Value>>) -> Result<()> {
    for csv in spoke.all(CSV).list("").await? {
        advance_phase(&spoke, &csv).await?;
    }
    for subscription in spoke.all(SUBSCRIPTION).list("").await? {
        let channel = subscription["spec"]["channel"].as_str();
        let is_resolved = channel.is_none_or(|channel| CHANNELS.contains(&channel));
        report_resolution(&spoke, &subscription, is_resolved).await?;
        if is_resolved {
            install(&spoke, &subscription, &bundle).await?;
        }
    }
    Ok(())
}

/// A status with any other reason stays, so a test can hold a ClusterServiceVersion in a phase.
async fn advance_phase(spoke: &ApiServer, csv: &Value) -> Result<()> {
    let status = match text(&csv["status"]["reason"]) {
        "" => json!({"phase": "Pending", "reason": "RequirementsUnknown"}),
        "RequirementsUnknown" => json!({"phase": "Installing", "reason": "InstallWaiting"}),
        "InstallWaiting" => json!({"phase": "Succeeded", "reason": "InstallSucceeded"}),
        _ => return Ok(()),
    };
    spoke.within(CSV, namespace(csv)).patch_status(name(csv), status).await.map(drop)
}

/// Other conditions stay, so a test can add its own.
async fn report_resolution(spoke: &ApiServer, subscription: &Value, is_resolved: bool) -> Result<()> {
    let is_failure = |condition: &Value| condition["type"] == "ResolutionFailed";
    let mut conditions = items(&subscription["status"]["conditions"]).to_vec();
    match (is_resolved, conditions.iter().any(is_failure)) {
        (true, true) => conditions.retain(|condition| !is_failure(condition)),
        (false, false) => conditions.push(json!({
            "type": "ResolutionFailed",
            "status": "True",
            "reason": "ConstraintsNotSatisfiable",
            "message": "The stand-in has no such channel",
        })),
        _ => return Ok(()),
    }
    let status = json!({"conditions": conditions, "lastUpdated": now()});
    let subscriptions = spoke.within(SUBSCRIPTION, namespace(subscription));
    subscriptions.patch_status(name(subscription), status).await.map(drop)
}

async fn install(spoke: &ApiServer, subscription: &Value, bundle: &[Value]) -> Result<()> {
    let namespace = namespace(subscription);
    let package = text(&subscription["spec"]["name"]);
    let csvs = spoke.within(CSV, namespace);
    let csv = format!("{package}.v1.0.0");
    if subscription["status"]["installedCSV"].is_string()
        || subscription["spec"]["installPlanApproval"] == "Manual"
        || spoke.within(OPERATOR_GROUP, namespace).names("").await?.len() != 1
        || csvs.find(&csv).await?.is_some()
    {
        return Ok(());
    }
    for crd in bundle {
        spoke.all(CRD).apply(crd).await?;
    }
    spoke.all(CRD).label(&ISTIO.crd_name(), &crd_label(package, namespace), "").await?;
    csvs.create(&json!({"metadata": {"name": csv}, "spec": {"displayName": package}})).await?;
    let status = json!({"installedCSV": csv, "currentCSV": csv, "lastUpdated": now()});
    spoke.within(SUBSCRIPTION, namespace).patch_status(name(subscription), status).await.map(drop)
}

fn crd_label(package: &str, namespace: &str) -> String {
    let mut name = format!("{package}.{namespace}");
    name.truncate(MAX_LABEL);
    format!("operators.coreos.com/{}", name.trim_end_matches(['.', '-']))
}

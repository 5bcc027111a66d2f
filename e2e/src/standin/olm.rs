//! Stands in for OLM on one spoke.
//!
//! It installs nothing without exactly one OperatorGroup, or over a ClusterServiceVersion that no
//! Subscription refers to. Deleting a Subscription leaves its ClusterServiceVersion and its CRD.

use super::{Agents, now};
use crate::{
    crds,
    kinds::{CRD, CSV, ISTIO, OPERATOR_GROUP, SUBSCRIPTION},
    objects::{name, namespace, text},
    server::ApiServer,
};
use anyhow::Result;
use serde_json::json;
use std::sync::Arc;

impl Agents {
    pub async fn start_olm(&self, spoke: &Arc<ApiServer>) -> Result<()> {
        crds::install(spoke, &[SUBSCRIPTION, OPERATOR_GROUP]).await?;
        crds::add(spoke, &crds::schemaless(CSV)).await?;
        let spoke = spoke.clone();
        self.poll("olm", move || install(spoke.clone()));
        Ok(())
    }
}

async fn install(spoke: Arc<ApiServer>) -> Result<()> {
    for subscription in spoke.all(SUBSCRIPTION).list("").await? {
        let (namespace, package) = (namespace(&subscription), text(&subscription["spec"]["name"]));
        let (versions, csv) = (spoke.within(CSV, namespace), format!("{package}.v1.0.0"));
        if spoke.within(OPERATOR_GROUP, namespace).names("").await?.len() != 1
            || subscription["spec"]["installPlanApproval"] == "Manual"
            || versions.find(&csv).await?.is_some()
            || subscription["status"]["installedCSV"].is_string()
        {
            continue;
        }
        spoke.all(CRD).apply(&crds::schemaless(ISTIO)).await?;
        spoke
            .all(CRD)
            .label(&ISTIO.crd_name(), &format!("operators.coreos.com/{package}.{namespace}"), "")
            .await?;
        versions.create(&json!({"metadata": {"name": csv}, "spec": {"displayName": package}})).await?;
        let status = json!({"installedCSV": csv, "lastUpdated": now()});
        spoke.within(SUBSCRIPTION, namespace).patch_status(name(&subscription), status).await?;
    }
    Ok(())
}

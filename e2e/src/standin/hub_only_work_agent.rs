//! The work agent of a hub-only cluster: it reports as the real one does, and applies nothing.

use super::{Behaviour, hub_only_link_agent::HubOnlyLinkAgent, work_summary::WorkSummary};
use crate::objects::Objects;
use anyhow::Result;
use mesh_api::ocm::work::{WorkSpec, WorkStatus};
use mesh_model::{
    base::Entry,
    standin::{
        apply::{Header, config_for},
        report::{Found, Outcome},
    },
};
use parking_lot::Mutex;
use serde_json::Value;

pub async fn report(
    works: &Objects,
    work: &Entry<WorkSummary>,
    behaviour: &Behaviour,
    link_agent: &Mutex<HubOnlyLinkAgent>,
) -> Result<()> {
    let Some(summary) = &work.view else { return Ok(()) };
    let is_applied = behaviour.refusal.is_none();
    let spec = WorkSpec {
        manifest_configs: serde_json::from_value(summary.configs.clone().into())?,
        ..WorkSpec::default()
    };
    let outcome = |header: &Header| Outcome {
        header: header.clone(),
        is_known: true,
        error: behaviour.refusal.clone(),
    };
    let look_for = |header: &Header| match config_for(&spec, &header.id()) {
        _ if !is_applied => Found::Nothing,
        None => Found::Object(Value::Null),
        Some(_) => {
            let object = link_agent.lock().object(header, summary.agent_settings.as_ref(), behaviour);
            object.map_or(Found::Nothing, Found::Object)
        }
    };
    let (mut status, reporter) = (WorkStatus::default(), behaviour.reporter(work.meta.generation));
    reporter.applied(&mut status, &Vec::from_iter(summary.manifests.iter().map(outcome)));
    reporter.looked(&mut status, &spec, &Vec::from_iter(summary.manifests.iter().map(look_for)));
    let feedback =
        status.resource_status.manifests.iter().flat_map(|manifest| &manifest.status_feedback.values);
    if summary.reported == Some(is_applied) && feedback.eq(&summary.feedback) {
        return Ok(());
    }
    works.patch_status(&work.meta.key.name, serde_json::to_value(status)?).await.map(drop)
}

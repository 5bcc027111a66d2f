//! The work agent of a hub-only cluster: it reports as the real one does, and applies nothing.

use super::{
    Behaviour,
    hub_only_link_agent::HubOnlyLinkAgent,
    work_agent::{
        report::{self, Outcome},
        scrape,
    },
    work_summary::WorkSummary,
};
use crate::{kinds::resource, objects::Objects};
use anyhow::Result;
use mesh_api::ocm::work::{ManifestConfig, WorkStatus};
use mesh_model::object::Entry;
use parking_lot::Mutex;

pub async fn report(
    works: &Objects,
    work: &Entry<WorkSummary>,
    behaviour: &Behaviour,
    link_agent: &Mutex<HubOnlyLinkAgent>,
) -> Result<()> {
    let Some(summary) = &work.view else { return Ok(()) };
    let is_applied = behaviour.refusal.is_none();
    let outcomes: Vec<_> = (summary.manifests.iter())
        .map(|header| Outcome {
            header: header.clone(),
            resource: Some(resource(&header.api_version, &header.kind)),
            error: behaviour.refusal.clone(),
        })
        .collect();
    let mut status = WorkStatus::default();
    report::applied(&mut status, &outcomes, work.meta.generation);
    let configs: Vec<ManifestConfig> = serde_json::from_value(summary.configs.clone().into())?;
    let mut feedback = Vec::new();
    for (manifest, outcome) in status.resource_status.manifests.iter_mut().zip(&outcomes) {
        let config = configs.iter().find(|config| config.resource_identifier == outcome.id());
        let Some(config) = config else {
            report::presence(manifest, Ok(is_applied));
            continue;
        };
        let object = link_agent.lock().object(&outcome.header, summary.agent_settings.as_ref(), behaviour);
        report::presence(manifest, Ok(is_applied && object.is_some()));
        if let Some(object) = object {
            scrape::feed_back(manifest, config, &object);
            feedback.extend(manifest.status_feedback.values.iter().cloned());
        }
    }
    if summary.reported == Some(is_applied) && summary.feedback == feedback {
        return Ok(());
    }
    report::available(&mut status, work.meta.generation);
    works.patch_status(&work.meta.key.name, serde_json::to_value(status)?).await.map(drop)
}

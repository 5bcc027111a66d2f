//! The work agent of a hub-only cluster: it reports as the real one does, and applies nothing.

use super::{
    work_agent::report::{self, Outcome},
    work_summary::WorkSummary,
};
use crate::{kinds::resource, objects::Objects};
use anyhow::Result;
use mesh_api::ocm::work::WorkStatus;
use mesh_model::object::Entry;

pub async fn report(works: &Objects, work: &Entry<WorkSummary>, refusal: Option<&str>) -> Result<()> {
    let Some(summary) = work.view.as_ref().filter(|summary| summary.reported != Some(refusal.is_none()))
    else {
        return Ok(());
    };
    let outcomes: Vec<_> = (summary.manifests.iter())
        .map(|header| Outcome {
            header: header.clone(),
            resource: Some(resource(&header.api_version, &header.kind)),
            error: refusal.map(Into::into),
        })
        .collect();
    let mut status = WorkStatus::default();
    report::applied(&mut status, &outcomes, work.meta.generation);
    for manifest in &mut status.resource_status.manifests {
        report::presence(manifest, Ok(refusal.is_none()));
    }
    report::available(&mut status, work.meta.generation);
    works.patch_status(&work.meta.key.name, serde_json::to_value(status)?).await.map(drop)
}

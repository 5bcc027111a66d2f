//! Keeps our CRDs installed and current, since Helm never upgrades one.
//!
//! The applier is not used: a CRD belongs to no mesh, someone else usually created it, and it
//! must never be deleted.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionSpec,
};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use mesh_api::crd::{SCHEMA_REVISION, SCHEMA_REVISION_ANNOTATION};
use mesh_api::{Controller, Digest, ObjectKey};
use mesh_common::{
    client::{Client, RequestError, requests},
    queue::{Next, Queue},
    runtime::Runtime,
    watch::{AnyCache, Cache, CacheState, Filter, Watch},
};
use mesh_model::base::{Entry, View};
use std::sync::Arc;

#[derive(PartialEq)]
struct Schema(Digest);

impl View for Schema {
    type Object = CustomResourceDefinition;

    fn of(crd: CustomResourceDefinition) -> Self {
        Self::of_spec(&crd.spec)
    }
}

impl Schema {
    fn of_spec(spec: &CustomResourceDefinitionSpec) -> Self {
        Self(Digest::of(&(&spec.versions, &spec.names.short_names)))
    }
}

pub fn maintain(runtime: &mut Runtime, crd: CustomResourceDefinition) {
    let queue = Arc::new(Queue::default());
    queue.wake(());
    let waker = queue.clone();
    let cache = runtime.start(Watch::new(Filter::named(&crd.name_any()), move |_, _| waker.wake(())));
    let client = runtime.client();
    runtime.while_leading(|_| async move {
        loop {
            queue.next().await;
            drop(cache.state().wait_for(|state| *state == CacheState::Current).await);
            let result = install(&client, &cache, crd.clone()).await;
            if let Err(error) = &result {
                tracing::warn!(%error, "cannot apply CustomResourceDefinition {}", crd.name_any());
            }
            queue.done(&(), Next { failed: result.is_err(), ..Next::default() });
        }
    });
}

async fn install(
    client: &Client,
    cache: &Cache<Schema>,
    mut crd: CustomResourceDefinition,
) -> Result<(), RequestError> {
    let name = crd.name_any();
    let live = cache.get(&ObjectKey::global(&name));
    if live.as_ref().is_some_and(|live| !needs_update(live, &Schema::of_spec(&crd.spec))) {
        return Ok(());
    }
    // A newer release may have written since we looked.
    crd.metadata.resource_version = live.map(|live| live.version.to_string());
    let params = PatchParams::apply(&Controller::Rbac.manager()).force();
    let answer = client
        .call(requests::<CustomResourceDefinition>(None).patch(&name, &params, &Patch::Apply(crd)))
        .await?;
    cache.record_write(cache.decode(&answer).ok_or(RequestError::Malformed)?);
    tracing::info!(revision = SCHEMA_REVISION, "applied CustomResourceDefinition {name}");
    Ok(())
}

fn needs_update(live: &Entry<Schema>, ours: &Schema) -> bool {
    let revision = live
        .meta
        .annotation(SCHEMA_REVISION_ANNOTATION)
        .and_then(|revision| revision.parse().ok())
        .unwrap_or(0);
    let drifted = revision == SCHEMA_REVISION && live.view.as_deref() != Some(ours);
    !live.meta.deleting && (revision < SCHEMA_REVISION || drifted)
}

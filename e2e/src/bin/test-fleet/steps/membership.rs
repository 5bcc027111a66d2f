//! The far cluster goes and comes, while it runs a Service that the near one runs too.

use crate::{
    fleet::Fleet,
    sample::{self, FAR_SERVER, NAMESPACE},
    setup,
    traffic::{Connection, Service, Stream},
};
use anyhow::{Result, ensure};
use mesh_api::labels;
use mesh_e2e::until;
use serde_json::Value;

async fn far_is_out_of_reach(fleet: &Fleet) -> Result<()> {
    let service = Stream { service: Service::Remote, connection: Connection::New }.name();
    until("the far cluster's endpoints gone", async || {
        let answer = sample::hello(&fleet.near, &service).await?;
        ensure!(answer.contains("no healthy upstream"), "{answer}");
        Ok(())
    })
    .await
}

pub async fn drain(fleet: &Fleet) -> Result<()> {
    fleet.label_far(labels::DRAIN, "true").await?;
    far_is_out_of_reach(fleet).await?;
    fleet.label_far(labels::DRAIN, Value::Null).await
}

pub async fn depart(fleet: &Fleet) -> Result<()> {
    fleet.withdraw_far().await?;
    far_is_out_of_reach(fleet).await
}

async fn restart_far_server(fleet: &Fleet) -> Result<()> {
    fleet.far.delete_pods(NAMESPACE, "app=helloworld").await?;
    fleet.far.rolled_out(NAMESPACE, FAR_SERVER).await.map(drop)
}

/// It then has no Istio and no CA, and its server has no sidecar.
pub async fn make_far_a_newcomer(fleet: &Fleet) -> Result<()> {
    fleet.withdraw_far().await?;
    setup::remove_istio(&fleet.far).await?;
    setup::restrict_istio_system(&fleet.far).await?;
    restart_far_server(fleet).await
}

pub async fn join_first(fleet: &Fleet) -> Result<()> {
    fleet.join_far().await?;
    restart_far_server(fleet).await?;
    sample::reaches_far(fleet, &Stream { service: Service::Shared, connection: Connection::Kept }.name())
        .await
}

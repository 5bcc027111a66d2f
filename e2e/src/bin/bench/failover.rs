//! How long a standby takes to lead.

use crate::{meter::patiently, table::Table};
use anyhow::Result;
use mesh_api::controllers::Controller;
use mesh_e2e::{
    Sandbox,
    controller::{Launch, Replica},
};
use std::time::Duration;
use tokio::time::Instant;

pub async fn run(table: &Table, sandbox: &Sandbox) -> Result<()> {
    sandbox.kill_all();
    let start = async || {
        let replica = sandbox.launch(Controller::Msa, &Launch::default()).await?;
        replica.ready().await.map(|()| replica)
    };
    let leads = async |replica: &Replica| {
        patiently("a leader", async || Ok(replica.metric("leader ").await? == 1.0)).await
    };
    let mut leader = start().await?;
    leads(&leader).await?;
    for (signal, limit) in [("TERM", 2.0), ("KILL", 15.0)] {
        let mut slowest = Duration::ZERO;
        for _ in 0..4 {
            let standby = start().await?;
            tokio::time::sleep(Duration::from_millis(fastrand::u64(2000..4000))).await;
            let began = Instant::now();
            leader.process.lock().signal(signal)?;
            leads(&standby).await?;
            (slowest, leader) = (slowest.max(began.elapsed()), standby);
        }
        table.at_most(
            &format!("slowest of four handovers after SIG{signal}"),
            slowest.as_secs_f64(),
            limit,
            " s",
        );
    }
    Ok(())
}

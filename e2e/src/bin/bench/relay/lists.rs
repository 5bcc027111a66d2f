//! A large list, through the relay and past it.

use super::{Link, SOURCE};
use crate::{
    meter::{MIB, Usage},
    table::Table,
};
use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use mesh_e2e::{
    Sandbox,
    kinds::{POD, SERVICE_ACCOUNT},
    standin::istiod::Connection,
};
use serde_json::{Value, json};
use tokio::time::Instant;

const ROUNDS: usize = 15;

pub async fn run(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let link = Link::start(sandbox).await?;
    sandbox.agents.stop();
    let (relayed, direct) = (link.through_the_relay(SOURCE).await?, Connection::new(&link.direct).await?);
    let source = sandbox.spoke(SOURCE)?;
    source.within(SERVICE_ACCOUNT, "default").apply(&json!({"metadata": {"name": "default"}})).await?;
    let pods = source.within(POD, "default");

    for numbers in [0..5000, 5000..50_000] {
        let count = numbers.end;
        let create = async |number| pods.create(&pod(number)).await.map(drop);
        stream::iter(numbers).map(create).buffer_unordered(16).try_collect::<()>().await?;
        // client-go asks for gzip. Without it the API server is quickest, and the relay has most to copy.
        for (encoding, limit) in [("gzip", Some(1.2)), ("identity", None)] {
            let (mut through, mut past, mut bytes) = (Vec::new(), Vec::new(), 0);
            for _ in 0..ROUNDS {
                past.push(list(&direct, encoding).await?.0);
                let (seconds, size) = list(&relayed, encoding).await?;
                through.push(seconds);
                bytes = size;
            }
            let (through, past) = (median(through), median(past));
            let what = format!("{count} pods, {encoding}");
            table.note(
                &what,
                format!("{:.1} MiB, {through:.3} s relayed, {past:.3} s direct", bytes as f64 / MIB),
            );
            table.measure(&format!("{what}: relayed over direct"), through / past, limit, "×");
        }
        table.at_most(
            &format!("{count} pods: the agent's peak"),
            Usage::of(link.agent.pid())?.peak_mib,
            32.0,
            " MiB",
        );
    }
    Ok(())
}

/// As istiod asks. Returns the seconds until the last byte, and the size.
async fn list(connection: &Connection, encoding: &str) -> Result<(f64, usize)> {
    let (began, path) = (Instant::now(), "/api/v1/pods?limit=500&resourceVersion=0");
    let answer = connection.get_encoded(path, "application/vnd.kubernetes.protobuf", encoding).await?;
    ensure!(answer.status().is_success(), "{}", answer.status());
    let (mut body, mut bytes) = (answer.into_body(), 0);
    while let Some(frame) = body.frame().await {
        bytes += frame?.data_ref().map_or(0, |data| data.len());
    }
    Ok((began.elapsed().as_secs_f64(), bytes))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// An application and its sidecar, with values that differ from pod to pod.
fn pod(number: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut container = |name: &str| {
        let variable =
            |index| json!({"name": format!("SETTING_{index}"), "value": format!("{:032x}", random.u128(..))});
        json!({"name": name, "image": format!("registry.test/{name}:1"), "env": Vec::from_iter((0..12).map(variable))})
    };
    let metadata =
        json!({"name": format!("pod-{number}"), "labels": {"app": format!("app-{}", number / 10)}});
    json!({"metadata": metadata, "spec": {"containers": [container("app"), container("istio-proxy")]}})
}

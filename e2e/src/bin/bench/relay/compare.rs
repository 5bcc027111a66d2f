//! Measures that read one source both ways: through its publisher, and as with a direct remote secret.

use super::{
    Link, SOURCE,
    readers::{self, SLICES},
    workloads::NAMESPACE,
};
use crate::{
    meter::{KIB, median},
    table::Table,
};
use anyhow::{Context, Result};
use http::Version;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use mesh_e2e::kinds::ENDPOINT_SLICE;
use std::time::Duration;
use tokio::time::{Instant, timeout};

const ROUNDS: usize = 5;
/// A large event comes in several frames, and has ended after a pause of this length.
const END_OF_EVENT: Duration = Duration::from_millis(20);

pub fn compare(table: &Table, what: &str, [ours, theirs]: [f64; 2], unit: &str, limit: f64) {
    table.note(what, format!("{ours:.2}{unit} through the publisher, {theirs:.2}{unit} direct"));
    table.at_most(&format!("{what}: of direct"), 100.0 * ours / theirs, (1000.0 * limit).round() / 10.0, "%");
}

pub fn kib(bytes: [usize; 2]) -> [f64; 2] {
    bytes.map(|bytes| bytes as f64 / KIB)
}

/// The first reader is timed by itself, since later ones share its compression. Returns the bytes of each way.
pub async fn sync(table: &Table, link: &mut Link<'_>) -> Result<[usize; 2]> {
    let mut bytes = [0, 0];
    let rounds = [
        ("the first", Version::HTTP_11, 1),
        ("later", Version::HTTP_11, ROUNDS),
        ("later", Version::HTTP_2, ROUNDS),
    ];
    for (which, protocol, rounds) in rounds {
        link.protocol = protocol;
        let ways = [link.through_the_relay(SOURCE).await?, link.at_the_api_server().await?];
        let mut seconds = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            for (way, connection) in ways.iter().enumerate() {
                let began = Instant::now();
                bytes[way] = readers::sync(connection).await?;
                seconds[way].push(began.elapsed().as_secs_f64());
            }
        }
        compare(table, &format!("{which} sync over {protocol:?}"), seconds.map(median), " s", 1.2);
    }
    Ok(bytes)
}

/// Changes each of these EndpointSlices in turn.
pub async fn latency(table: &Table, link: &Link<'_>, names: impl Iterator<Item = String>) -> Result<()> {
    let mut ours = readers::watch(&link.through_the_relay(SOURCE).await?, SLICES).await?;
    let mut theirs = readers::watch(&link.at_the_api_server().await?, SLICES).await?;
    let (slices, mut later) = (link.sandbox.spoke(SOURCE)?.within(ENDPOINT_SLICE, NAMESPACE), Vec::new());
    for (change, slice) in names.enumerate() {
        // A bookmark must not pass for the next event.
        for body in [&mut ours, &mut theirs] {
            read_until_pause(body, Duration::from_millis(2)).await;
        }
        let began = Instant::now();
        let arrival = async |body: &mut Incoming| {
            body.frame().await.context("a watch ended")??;
            let last_frame = read_until_pause(body, END_OF_EVENT).await;
            anyhow::Ok((last_frame - began).as_secs_f64() * 1000.0)
        };
        let (ours, theirs, _) = tokio::try_join!(
            arrival(&mut ours),
            arrival(&mut theirs),
            slices.label(&slice, "change", change.to_string())
        )?;
        later.push(ours - theirs);
    }
    later.sort_by(f64::total_cmp);
    let percentile = |percent: usize| later[later.len() * percent / 100];
    table.measure("a changed endpoint comes later by: median", percentile(50), None, " ms");
    table.at_most("a changed endpoint comes later by: 99th percentile", percentile(99), 20.0, " ms");
    Ok(())
}

/// Returns when the pause began.
async fn read_until_pause(body: &mut Incoming, pause: Duration) -> Instant {
    loop {
        let began = Instant::now();
        if !timeout(pause, body.frame()).await.is_ok_and(|frame| frame.is_some()) {
            return began;
        }
    }
}

//! The calls. Each stream is a container with one curl, whose log has a line for each answer.

use crate::{
    cluster::Cluster,
    fleet::Fleet,
    sample::{CALLER, NAMESPACE},
};
use anyhow::{Context, Result, ensure};
use mesh_e2e::{check, kinds::POD, objects::name, until};
use std::fmt;

pub const CALLS_PER_SECOND: usize = 4;
/// After a step, this many more calls of each stream still count towards it.
const AFTERMATH: usize = 5 * CALLS_PER_SECOND;
/// It comes before the status of each call.
const RESULT: &str = "=> ";
const FAILURES_SHOWN: usize = 6;

/// By where its pods are, as the callers see it.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Service {
    Local,
    Shared,
    Remote,
}

impl Service {
    pub const ALL: &[Self] = &[Self::Local, Self::Shared, Self::Remote];
}

/// Between the caller's proxy and the server's.
#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Connection {
    Kept,
    New,
}

#[derive(Clone, Copy)]
pub struct Stream {
    pub service: Service,
    pub connection: Connection,
}

impl Stream {
    pub fn of(services: &[Service]) -> impl Iterator<Item = Self> {
        let both =
            |&service| [Connection::Kept, Connection::New].map(|connection| Self { service, connection });
        services.iter().flat_map(both)
    }

    /// Of its Service and its container.
    pub fn name(self) -> String {
        format!("{}-{}", self.service, self.connection)
    }

    /// helloworld's own path burns CPU on purpose, so these calls ask for its health.
    pub fn command(self) -> Vec<String> {
        let rate = format!("--rate {CALLS_PER_SECOND}/s");
        let flags = format!("curl --silent --no-buffer --max-time 5 {rate} --write-out");
        let result = format!("\\n{RESULT}%{{http_code}} %{{errormsg}}\\n");
        let urls = format!("http://{}:5000/health?[1-1000000]", self.name());
        flags.split(' ').map(Into::into).chain([result, urls]).collect()
    }

    /// For each call so far, its time and what went wrong, if it failed.
    async fn calls(self, near: &Cluster, pod: &str) -> Result<Vec<Option<String>>> {
        let path = format!(
            "/api/v1/namespaces/{NAMESPACE}/pods/{pod}/log?timestamps=true&container={}",
            self.name()
        );
        let log = near.client.request_text(http::Request::get(path).body(Vec::new())?).await?;
        let (mut calls, mut body) = (Vec::new(), "");
        for (time, line) in log.lines().filter_map(|line| line.split_once(' ')) {
            match line.strip_prefix(RESULT).map(str::trim_end) {
                Some("200") => calls.push(None),
                Some(status) => calls.push(Some(format!("{time:.22} {}: {status} {body:.200}", self.name()))),
                None => body = line,
            }
        }
        Ok(calls)
    }
}

pub async fn caller_pod(near: &Cluster) -> Result<String> {
    let pods = near.within(POD, NAMESPACE).list(&format!("app={CALLER}")).await?;
    let mut staying = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    Ok(name(staying.next().context("no caller runs")?).into())
}

/// How many calls each stream had made at one moment.
pub struct Mark {
    pod: String,
    calls_made: Vec<(Stream, usize)>,
}

impl Mark {
    /// Waits until the calls to these Services work.
    pub async fn now(fleet: &Fleet, services: &[Service]) -> Result<Self> {
        until("the calls work", async || {
            let mark = Self::at_once(fleet, services).await?;
            for (stream, _) in &mark.calls_made {
                let calls = stream.calls(&fleet.near, &mark.pod).await?;
                ensure!(calls.len() >= AFTERMATH, "{} has only begun", stream.name());
                let failure = calls.iter().rev().take(AFTERMATH).flatten().next();
                ensure!(failure.is_none(), "{failure:?}");
            }
            Ok(mark)
        })
        .await
    }

    async fn at_once(fleet: &Fleet, services: &[Service]) -> Result<Self> {
        let (pod, mut calls_made) = (caller_pod(&fleet.near).await?, Vec::new());
        for stream in Stream::of(services) {
            calls_made.push((stream, stream.calls(&fleet.near, &pod).await?.len()));
        }
        Ok(Self { pod, calls_made })
    }

    pub async fn calls_since(&self, fleet: &Fleet) -> Result<Calls> {
        let mut services: Vec<_> = self.calls_made.iter().map(|(stream, _)| stream.service).collect();
        services.dedup();
        go_on_for(fleet, &services, AFTERMATH).await?;
        let mut all = Vec::new();
        for &(stream, made) in &self.calls_made {
            let calls = stream.calls(&fleet.near, &self.pod).await?;
            let new = calls.get(made..).context("a caller has restarted, so its calls cannot be counted")?;
            all.extend(new.iter().map(|failure| (stream.connection, failure.clone())));
        }
        Ok(Calls(all))
    }
}

/// Returns once each stream to these Services has made so many more calls.
pub async fn go_on_for(fleet: &Fleet, services: &[Service], calls: usize) -> Result<()> {
    let mark = Mark::at_once(fleet, services).await?;
    for (stream, made) in mark.calls_made {
        until("more calls", async || {
            check!(stream.calls(&fleet.near, &mark.pod).await?.len() >= made + calls)
        })
        .await?;
    }
    Ok(())
}

/// Each call, with its failure.
pub struct Calls(Vec<(Connection, Option<String>)>);

impl Calls {
    pub fn any_failed(&self) -> bool {
        self.0.iter().any(|(_, failure)| failure.is_some())
    }
}

impl fmt::Display for Calls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for connection in [Connection::Kept, Connection::New] {
            let calls = || self.0.iter().filter(|(over, _)| *over == connection);
            let failed = calls().filter(|(_, failure)| failure.is_some()).count();
            write!(f, "{:>20}", format!("{failed} of {} failed", calls().count()))?;
        }
        let mut failures: Vec<_> = self.0.iter().filter_map(|(_, failure)| failure.as_ref()).collect();
        failures.sort();
        failures.iter().take(FAILURES_SHOWN).try_for_each(|failure| write!(f, "\n  {failure}"))
    }
}

//! The checks of one source's east-west gateway: a look at its Service and pods whenever those change, and a dial
//! once per interval.

use super::{probe::Context, source_reader::SourceReader};
use futures::{
    StreamExt,
    future::{join_all, select_all},
    stream::FuturesUnordered,
};
use mesh_api::link::{Failure, GatewayFault, Via};
use mesh_model::link_agent::{
    gateway::{self, GatewayFindings},
    nodes::{NodeSearch, Searched},
    outage::Attempt,
    proof::Access,
};
use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};
use tokio::{
    net::{TcpStream, lookup_host},
    sync::watch,
    time::{sleep, timeout},
};

const DNS_TIMEOUT: Duration = Duration::from_secs(5);
const DIAL_TIMEOUT: Duration = Duration::from_secs(5);
const HANG_UP_WITHIN: Duration = Duration::from_secs(1);
/// Of one name.
const MAX_ADDRESSES: usize = 4;
const MAX_PAGES_OF_NODES: usize = 200;
/// The changes of a burst are looked at together.
const GATHER: Duration = Duration::from_millis(500);

pub struct GatewayCheck {
    pub context: Arc<Context>,
    pub access: Access,
    pub own_network: String,
    pub findings: GatewayFindings,
    /// The source was seen to share a Service, since its gateway last answered.
    pub shares_a_service: bool,
}

/// What a source shows of its gateways.
#[derive(Default)]
struct Survey {
    /// Each host and port, with whether a pod behind it is ready.
    addresses: Vec<(String, u16, bool)>,
    /// The requests that show when this is out of date.
    watches: Vec<String>,
}

impl GatewayCheck {
    pub async fn run(mut self, published: watch::Sender<GatewayFindings>) {
        let (context, access) = (self.context.clone(), self.access.clone());
        let pace = context.pace;
        let mut wait = GATHER;
        loop {
            let began = Instant::now();
            // The link's own probe reports a source that cannot be read.
            if let Ok(reader) = context.readers.open(&access) {
                match self.survey(&reader).await {
                    Ok(Some(survey)) => self.dial_until_it_changes(&reader, &survey, &published).await,
                    Ok(None) => {
                        context.publish(&published, &GatewayFindings::not_needed());
                        self.findings = GatewayFindings::not_needed();
                    }
                    Err(_) => {}
                }
            }
            // A source that is busy, failing or without need of a gateway is asked less and less often.
            let longest =
                if self.findings == GatewayFindings::not_needed() { pace.interval } else { pace.recheck() };
            wait = if began.elapsed() > pace.recheck() {
                GATHER
            } else {
                (wait * 3 / 2).min(longest).max(GATHER)
            };
            sleep(wait).await;
        }
    }

    /// Returns `None` where calls to the source need no gateway.
    async fn survey(&self, reader: &SourceReader<'_>) -> Result<Option<Survey>, Failure> {
        let control_plane = &self.context.namespace;
        let network = gateway::read_network(&reader.read(&gateway::network_request(control_plane)).await?)?;
        let Some(network) = network.filter(|network| *network != self.own_network) else { return Ok(None) };
        let services = gateway::read_services(&reader.read(&gateway::services_request(&network)).await?)?;
        let namespace = services.found.first().map_or(control_plane, |first| &first.namespace);
        let mut survey = Survey::default();
        survey.watches.push(gateway::watch_request(&gateway::services_in(namespace), &services.version));
        for found in services.found {
            let has_pods = gateway::read_slices(&reader.read(&found.slices_request()).await?)?;
            survey
                .watches
                .push(gateway::watch_request(&gateway::slices_in(&found.namespace), &has_pods.version));
            let mut addresses = found.addresses;
            if let Some((search, port)) = found.on_nodes {
                addresses.extend(node_addresses(reader, search).await?.into_iter().map(|host| (host, port)));
            }
            survey.addresses.extend(addresses.into_iter().map(|(host, port)| (host, port, has_pods.found)));
        }
        Ok(Some(survey))
    }

    async fn dial_until_it_changes(
        &mut self,
        reader: &SourceReader<'_>,
        survey: &Survey,
        published: &watch::Sender<GatewayFindings>,
    ) {
        let (context, pace, surveyed) = (&self.context, self.context.pace, Instant::now());
        // An API server gives no sign of life.
        let silence =
            if self.access.endpoint.via == Via::ApiServer { pace.interval } else { context.watch_silence };
        let mut change =
            select_all(survey.watches.iter().map(|watch| Box::pin(reader.wait_for_change(watch, silence))));
        loop {
            let began = Instant::now();
            let reachable = resolve(survey).await;
            // A new link waits for the address alone, and not for a dial that may hang.
            self.findings.has_address = reachable != Err(GatewayFault::NoAddress);
            context.publish(published, &self.findings);
            let result = match reachable {
                Ok(addresses) => dial_any(addresses).await,
                Err(fault) => Err(fault),
            };
            // Envoy opens the port only once it has a Service to pass calls to.
            if result == Err(GatewayFault::Unreachable) && !self.shares_a_service {
                let services = reader.read(gateway::ALL_SERVICES).await;
                self.shares_a_service =
                    services.and_then(|body| gateway::has_other_services(&body)) != Ok(false);
            }
            if result == Err(GatewayFault::Unreachable) && !self.shares_a_service {
                self.findings.record_nothing_to_call();
            } else {
                self.shares_a_service &= result.is_err();
                self.findings.record(result, Attempt { began, ended: Instant::now() }, pace);
            }
            context.publish(published, &self.findings);
            // No watch shows a change of nodes, or a gateway in another namespace, so a lasting fault is surveyed anew.
            let has_changed = timeout(self.findings.next_check_in(pace), &mut change).await.is_ok();
            let is_failing = self.findings.verdict.is_some_and(|verdict| verdict.is_err());
            if has_changed || (is_failing && surveyed.elapsed() >= pace.interval) {
                return;
            }
        }
    }
}

async fn node_addresses(reader: &SourceReader<'_>, mut search: NodeSearch) -> Result<Vec<String>, Failure> {
    for _ in 0..MAX_PAGES_OF_NODES {
        let page = reader.read(&search.request()).await?;
        match search.read(&page)? {
            Searched::Done { addresses } => return Ok(addresses),
            Searched::GoOn(next) => search = next,
        }
    }
    Err(Failure::Other)
}

/// istiod hands out every gateway's address, so each needs a ready pod. A cloud's new load balancer has no name that resolves for minutes.
async fn resolve(survey: &Survey) -> Result<Vec<SocketAddr>, GatewayFault> {
    let look_up = async |(host, port, has_pods): &(String, u16, bool)| {
        let found = timeout(DNS_TIMEOUT, lookup_host((host.as_str(), *port))).await.ok()?.ok()?;
        Some((Vec::from_iter(found.take(MAX_ADDRESSES)), *has_pods))
    };
    let resolved: Vec<_> =
        join_all(survey.addresses.iter().map(look_up)).await.into_iter().flatten().collect();
    match resolved.iter().map(|(_, has_pods)| *has_pods).min() {
        None => Err(GatewayFault::NoAddress),
        Some(false) => Err(GatewayFault::NoReadyPods),
        Some(true) => Ok(resolved.into_iter().flat_map(|(found, _)| found).collect()),
    }
}

/// Sidecars use no proxy for this, and so neither do we. Nothing is sent.
async fn dial_any(addresses: Vec<SocketAddr>) -> Result<(), GatewayFault> {
    let mut dials: FuturesUnordered<_> = addresses.into_iter().map(stays_connected).collect();
    while let Some(is_connected) = dials.next().await {
        if is_connected {
            return Ok(());
        }
    }
    Err(GatewayFault::Unreachable)
}

/// A gateway waits for its caller to speak. A load balancer with nothing behind it may accept, and then hangs up.
async fn stays_connected(address: SocketAddr) -> bool {
    match timeout(DIAL_TIMEOUT, TcpStream::connect(address)).await {
        Ok(Ok(stream)) => timeout(HANG_UP_WITHIN, stream.peek(&mut [0])).await.is_err(),
        _ => false,
    }
}

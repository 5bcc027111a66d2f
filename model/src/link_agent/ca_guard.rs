//! The last guard of `cacerts`. A hub may be faulty, or restored from an old backup, and neither is a person.

use super::local_ca::LocalCa;
use crate::base::{Certificates, authority::Authority, staged::Data, x509};
use jiff::Timestamp;
use mesh_api::link::{CaHistory, CaRefusal, DroppedRoot, RootRequest};

const MAX_DROPPED: usize = 16;

/// Returns the history that `cacerts` is to have with the `sent` CA.
pub fn check(
    sent: &Data,
    request: Option<RootRequest>,
    local: Option<&LocalCa>,
    now: Timestamp,
) -> Result<CaHistory, CaRefusal> {
    let sent = Authority::read(sent).map_err(|_| CaRefusal::Unusable)?;
    if sent.path.validity.until <= now {
        return Err(CaRefusal::Expired);
    }
    if now < sent.path.validity.from {
        return Err(CaRefusal::NotYetValid);
    }
    let chain = sent.chain.sha256();
    let Some(local) = local else { return Ok(CaHistory { chain, ..CaHistory::default() }) };
    let (history, roots) = (&local.history, local.roots.without_own_root());
    if roots == sent.root {
        return Ok(CaHistory { chain, ..history.clone() });
    }

    let (requested, new_roots) = (request.map(|request| request.at), sent.root.fingerprints());
    if history.dropped.iter().any(|root| new_roots.contains(&root.sha256) && requested <= root.last_request) {
        return Err(CaRefusal::DroppedRoot);
    }
    let is_immediate = request.is_some_and(|request| request.immediate) && requested >= history.last_request;
    if !is_immediate && skips_overlap(&sent, &local.chain, &roots, now) {
        return Err(CaRefusal::SkipsOverlap);
    }

    let last_request = requested.max(history.last_request);
    let mut dropped = history.dropped.clone();
    dropped.extend(roots.fingerprints().into_iter().map(|sha256| DroppedRoot { sha256, last_request }));
    dropped.retain(|root| !new_roots.contains(&root.sha256));
    dropped.drain(..dropped.len().saturating_sub(MAX_DROPPED));
    Ok(CaHistory { chain, last_request, dropped })
}

/// Whether workloads of the present CA and of the new one would refuse each other.
fn skips_overlap(sent: &Authority, chain: &Certificates, roots: &Certificates, now: Timestamp) -> bool {
    // Calls fail already under a CA that is broken or has expired.
    let works_now = x509::verify(chain, roots).is_ok_and(|path| now < path.validity.until);
    works_now && (sent.path_to(roots).is_none() || x509::verify(chain, &sent.root).is_err())
}

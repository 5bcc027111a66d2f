//! What a caller may ask of the relay. Whatever is past a limit is refused at once, and never queued.

use std::time::Duration;

/// Open requests to one source. One istiod has about ten. More get 429.
pub const MAX_REQUESTS_PER_SOURCE: usize = 128;

/// The wait for the head of a source's answer. An API server gives a list one minute. Later gets 504.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(65);

/// Open requests in all, with room for about six istiods. More get 429.
pub fn max_requests(sources: usize) -> usize {
    sources.saturating_mul(64).max(4096)
}

/// An answer that istiod has not read for this long is ended. Through a source's service proxy it may share a tunnel
/// with that cluster's admission webhooks, which one stalled stream can block.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(10);

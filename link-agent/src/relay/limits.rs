//! What a caller may ask of the relay. Whatever is past a limit is refused at once, and never queued.

use std::time::Duration;

/// Open requests to one source. One istiod has about ten. More get 429.
pub const MAX_REQUESTS_PER_SOURCE: usize = 128;

/// Open requests on one connection. An API server allows 100 by default, and a request past that would wait in silence.
pub const MAX_REQUESTS_PER_LANE: usize = 64;

/// The wait for more of a list, or for the first byte of a watch. A publisher answers from memory.
pub const PUBLISHER_TIMEOUT: Duration = Duration::from_secs(20);

/// The same for an API server, which gives a list one minute.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(65);

/// Open requests in all, with room for about six istiods. More get 429.
pub fn max_requests(sources: usize) -> usize {
    sources.saturating_mul(64).max(4096)
}

/// Answers that wait for their caller to read, each with about 128 KiB. One more is cut off.
pub const MAX_UNREAD: usize = 1024;

/// An answer that istiod has not read for this long is ended. Through a source's service proxy it may share a tunnel
/// with that cluster's admission webhooks, which one stalled stream can block.
pub const STALL_TIMEOUT: Duration = Duration::from_secs(10);

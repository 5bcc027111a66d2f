//! What a caller may ask. Whatever is past a limit is refused at once, and never queued.

use std::time::Duration;

/// Bytes of path and query. More gets 414.
pub const MAX_URI: usize = 8 * 1024;
/// Bytes of header names and values. More gets 431.
pub const MAX_HEADERS: usize = 16 * 1024;
/// Streams on one HTTP/2 connection. This is above any limit on open requests, since a client waits in
/// silence at this limit.
pub const MAX_STREAMS: u32 = 65_536;
/// Connections that have shown the token. Over HTTP/1.1 each watch takes one. More are closed.
pub const MAX_CONNECTIONS: usize = 4096;
/// Connections that have not shown the token. A starting istiod opens one per source. One more closes an older one.
pub const MAX_UNAUTHENTICATED: usize = 512;
/// Bytes that are buffered for the head of a request, and for an answer over HTTP/1.1.
pub const MAX_BUFFER: usize = 64 * 1024;
/// Bytes that are buffered for each answer over HTTP/2.
pub const SEND_BUFFER: usize = 16 * 1024;
pub const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// A connection that has not shown the token by then is closed.
pub const TOKEN_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a connection without a good token stays after its first 401, so that the caller can read that.
pub const FAREWELL: Duration = Duration::from_secs(1);

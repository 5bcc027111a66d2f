//! A way to give up one answer while its caller reads nothing.
//!
//! hyper polls a body only when the caller has room for more, so a body's error cannot end such an answer. Closing the
//! connection is no way either: an API server's service proxy carries all readers on one.

use hyper::rt::Executor;
use tokio_util::sync::CancellationToken;

tokio::task_local! {
    static ABANDONED: CancellationToken;
}

/// Runs a connection, or one stream of HTTP/2, until it ends or its answer is abandoned.
pub async fn run(exchange: impl Future) {
    let abandoned = CancellationToken::new();
    ABANDONED.scope(abandoned.clone(), abandoned.run_until_cancelled_owned(exchange)).await;
}

/// Cancelling this drops the answer that the current task serves, with all that is buffered for it.
pub fn abandonment() -> CancellationToken {
    ABANDONED.try_with(Clone::clone).unwrap_or_default()
}

#[derive(Clone)]
pub struct Streams;

impl<F: Future<Output: Send> + Send + 'static> Executor<F> for Streams {
    fn execute(&self, stream: F) {
        tokio::spawn(run(stream));
    }
}

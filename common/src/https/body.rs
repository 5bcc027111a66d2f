//! An answer that a task writes only as fast as the caller reads it.

use super::exchange;
use hyper::body::{Body, Bytes, Frame};
use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};
use tokio::sync::{
    mpsc::{self, error::SendTimeoutError},
    oneshot,
};

/// Why an answer did not come to its end.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Broken {
    #[error("the caller stopped reading")]
    Stalled,
    #[error("the answer was cut off")]
    CutOff,
}

pub struct Streamed {
    chunks: mpsc::Receiver<Bytes>,
    /// Gets a word once the answer is whole.
    is_whole: oneshot::Receiver<()>,
}

pub struct Feed {
    chunks: mpsc::Sender<Bytes>,
    stall_timeout: Duration,
}

impl Feed {
    /// Whether the caller has yet to take the last chunk, so that sending would wait.
    pub fn is_full(&self) -> bool {
        self.chunks.capacity() == 0
    }

    pub async fn send(&self, chunk: Bytes) -> Result<(), Broken> {
        self.chunks.send_timeout(chunk, self.stall_timeout).await.map_err(|error| match error {
            SendTimeoutError::Timeout(_) => Broken::Stalled,
            SendTimeoutError::Closed(_) => Broken::CutOff,
        })
    }
}

impl Streamed {
    /// Runs `write` until it ends or the caller goes. An answer that stalls is dropped at once.
    pub fn spawn<F>(stall_timeout: Duration, write: impl FnOnce(Feed) -> F) -> Self
    where
        F: Future<Output = Result<(), Broken>> + Send + 'static,
    {
        let ((sender, chunks), (finish, is_whole)) = (mpsc::channel(1), oneshot::channel());
        let writing = write(Feed { chunks: sender.clone(), stall_timeout });
        let abandonment = exchange::abandonment();
        tokio::spawn(async move {
            tokio::select! {
                outcome = writing => match outcome {
                    Ok(()) => finish.send(()).unwrap_or_default(),
                    Err(Broken::Stalled) => abandonment.cancel(),
                    Err(Broken::CutOff) => {}
                },
                () = sender.closed() => {}
            }
        });
        Self { chunks, is_whole }
    }

    pub fn whole(bytes: Bytes) -> Self {
        let ((sender, chunks), (finish, is_whole)) = (mpsc::channel(1), oneshot::channel());
        let _ = (sender.try_send(bytes), finish.send(()));
        Self { chunks, is_whole }
    }
}

impl Body for Streamed {
    type Data = Bytes;
    type Error = Broken;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Broken>>> {
        Poll::Ready(match ready!(self.chunks.poll_recv(context)) {
            Some(chunk) => Some(Ok(Frame::data(chunk))),
            // The body fails rather than ends, so that half a list cannot pass for a whole one.
            None => self.is_whole.try_recv().err().map(|_| Err(Broken::CutOff)),
        })
    }
}

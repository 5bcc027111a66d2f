//! A source's answer on its way to the caller. It is read only as fast as the caller reads, and dropping it
//! closes the request to the source.

use super::{
    limits::{ANSWER_TIMEOUT, MAX_UNREAD, PUBLISHER_TIMEOUT, STALL_TIMEOUT},
    open_request::OpenRequest,
    routes::Relay,
};
use http_body_util::BodyExt;
use hyper::body::{Bytes, Incoming};
use mesh_api::link::{Failure, Via};
use mesh_common::https::{Broken, Feed, Streamed};
use std::{sync::atomic::Ordering::Relaxed, time::Duration};
use tokio::time::timeout;

pub fn pass_on(answer: Incoming, request: OpenRequest) -> Streamed {
    let dropped = request.route.dropped.clone();
    Streamed::spawn(STALL_TIMEOUT, |feed| async move {
        dropped.run_until_cancelled(copy(answer, feed, request)).await.unwrap_or(Err(Broken::CutOff))
    })
}

/// How long the source may send nothing.
pub fn longest_silence(request: &OpenRequest) -> Duration {
    match request.route.access.endpoint.via {
        // An API server gives no sign of life, and ends each of istiod's watches within ten minutes.
        Via::ApiServer if request.is_flowing => Duration::from_mins(11),
        Via::ApiServer => ANSWER_TIMEOUT,
        _ if request.is_flowing => request.relay.watch_silence,
        _ => request.relay.watch_silence.min(PUBLISHER_TIMEOUT),
    }
}

async fn copy(mut answer: Incoming, feed: Feed, mut request: OpenRequest) -> Result<(), Broken> {
    loop {
        match timeout(longest_silence(&request), answer.frame()).await {
            Ok(Some(Ok(frame))) => {
                request.hears();
                send(&request.relay, &feed, frame.into_data().unwrap_or_default()).await?;
            }
            // A front that cannot stream may answer every watch with nothing.
            Ok(None) if request.is_watch && !request.is_flowing => break,
            Ok(None) => return Ok(()),
            Ok(Some(Err(_))) => break request.note_reset(),
            Err(_) => break,
        }
    }
    request.fails(Failure::Stalled);
    // After a clean end client-go resumes a watch, even one cut within an event. After a reset it lists everything.
    if request.is_watch { Ok(()) } else { Err(Broken::CutOff) }
}

async fn send(relay: &Relay, feed: &Feed, chunk: Bytes) -> Result<(), Broken> {
    if !feed.is_full() {
        return feed.send(chunk).await;
    }
    let others = relay.unread.fetch_add(1, Relaxed);
    let _counted = Unread(relay);
    if others < MAX_UNREAD { feed.send(chunk).await } else { Err(Broken::Stalled) }
}

struct Unread<'a>(&'a Relay);

impl Drop for Unread<'_> {
    fn drop(&mut self) {
        self.0.unread.fetch_sub(1, Relaxed);
    }
}

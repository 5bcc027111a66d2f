//! Writes one list or one watch, as fast as its reader takes it.

use crate::{
    collection::{Event, Object, Position, Snapshot, Version, bookmark},
    gzip::{self, Frame, HISTORY},
    request::{Request, Watch},
};
use http::StatusCode;
use mesh_api::publisher::COMPONENT;
use mesh_common::https::{Broken, Feed, Refusal};
use prometheus_client::metrics::counter::Counter;
use serde_json::json;
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// About so many bytes are compressed and sent at once, before other readers get their turn.
const CHUNK: usize = 32 * 1024;
/// How long a replica waits to catch up with the version that a reader has from another.
const CATCH_UP: Duration = Duration::from_secs(3);
/// Events that follow each other this closely go out together, which spares the service proxy most writes.
const GATHER: Duration = Duration::from_millis(8);
const INITIAL_EVENTS_END: &str = r#","annotations":{"k8s.io/initial-events-end":"true"}"#;

/// Decides whether a watch may go on.
pub trait Permission: Sync {
    fn still_holds(&self) -> impl Future<Output = bool> + Send;

    /// Resolves when the process is about to end.
    fn ends(&self) -> impl Future<Output = ()> + Send;
}

pub struct Answer<'a> {
    request: &'a Request,
    feed: Feed,
    sent_bytes: Counter,
    /// `None` for a reader that takes no gzip.
    frame: Option<Frame>,
    unsent: Vec<u8>,
    /// How many of the bytes that were written last are the log's own, with none left out.
    bytes_from_log: usize,
}

impl<'a> Answer<'a> {
    pub async fn write(
        request: &'a Request,
        feed: Feed,
        permission: &impl Permission,
        sent_bytes: Counter,
    ) -> Result<(), Broken> {
        let frame = request.accepts_gzip.then(Frame::default);
        let mut answer = Self { request, feed, sent_bytes, frame, unsent: Vec::new(), bytes_from_log: 0 };
        let known = request.resource_version.as_deref().and_then(Version::parse);
        if let Some(version) = known {
            let mut changes = request.collection.state.subscribe();
            let caught_up = async {
                while !request.collection.has_reached(version) && changes.changed().await.is_ok() {}
            };
            let _ = timeout(CATCH_UP, caught_up).await;
        }
        match &request.watch {
            None => answer.list().await?,
            Some(watch) => answer.watch(watch, known, permission).await?,
        }
        if let Some(frame) = answer.frame.take() {
            frame.finish(&mut answer.unsent);
        }
        answer.send().await
    }

    fn snapshot(&self) -> Snapshot {
        let selector = &self.request.selector;
        self.request
            .collection
            .snapshot((!selector.selects_all()).then_some(|object: &Object| selector.selects(object)))
    }

    fn types(&self, suffix: &str) -> String {
        self.request.collection.types(self.request.api_version, suffix)
    }

    async fn list(&mut self) -> Result<(), Broken> {
        let (snapshot, types) = (self.snapshot(), self.types(""));
        let head = format!(
            r#"{{{}"metadata":{{"resourceVersion":"{}"}},"items":["#,
            self.types("List"),
            snapshot.version
        );
        let write_item = |index, object: &Object, out: &mut String| {
            out.push_str(if index == 0 { "" } else { "," });
            object.write(&types, out);
        };
        self.send_objects(&snapshot, head, write_item, "]}\n").await
    }

    /// Returns where the watch goes on.
    async fn initial_events(&mut self, watch: &Watch) -> Result<Position, Broken> {
        let (snapshot, types) = (self.snapshot(), self.types(""));
        let write_event = |_, object: &Object, out: &mut String| {
            out.push_str(r#"{"type":"ADDED","object":"#);
            object.write(&types, out);
            out.push_str("}\n");
        };
        let end = match (watch.allows_bookmarks, watch.sends_initial_events) {
            (true, true) => bookmark(&types, snapshot.version, INITIAL_EVENTS_END),
            (true, false) => bookmark(&types, snapshot.version, ""),
            (false, _) => "\n".into(),
        };
        self.send_objects(&snapshot, String::new(), write_event, &end).await?;
        Ok(snapshot.position)
    }

    async fn send_objects(
        &mut self,
        snapshot: &Snapshot,
        head: String,
        write: impl Fn(usize, &Object, &mut String),
        tail: &str,
    ) -> Result<(), Broken> {
        let (mut chunk, mut history) = (head, String::new());
        for (index, object) in snapshot.objects.iter().enumerate() {
            write(index, object, &mut chunk);
            // Cuts that the objects choose fall in the same places for readers that list at different times.
            if chunk.len() >= 4 * CHUNK || (chunk.len() >= CHUNK && object.may_end_a_piece()) {
                self.add(history.as_bytes(), chunk.as_bytes())?;
                history = chunk.split_off(chunk.ceil_char_boundary(chunk.len() - HISTORY));
                chunk = String::new();
                self.send().await?;
                tokio::task::yield_now().await;
            }
        }
        self.add(history.as_bytes(), (chunk + tail).as_bytes())?;
        self.send().await
    }

    async fn watch(
        &mut self,
        watch: &Watch,
        known: Option<Version>,
        permission: &impl Permission,
    ) -> Result<(), Broken> {
        let (collection, deadline) = (&self.request.collection, Instant::now() + watch.timeout);
        let start = match &self.request.resource_version {
            Some(_) if !watch.sends_initial_events => {
                known.and_then(|version| collection.position_of(version))
            }
            _ => Some(self.initial_events(watch).await?),
        };
        let Some(mut position) = start else { return self.add_expiry() };
        // The link agent takes a watch for working at its first byte. A decoder skips this one.
        self.add(&[], b"\n")?;
        let mut changes = collection.state.subscribe();
        while permission.still_holds().await && collection.is_current() && Instant::now() < deadline {
            changes.mark_unchanged();
            let Some(events) = collection.events_from(position, CHUNK) else { return self.add_expiry() };
            if events.is_empty() {
                self.send().await?;
                tokio::select! {
                    _ = timeout_at(deadline, changes.changed()) => continue,
                    () = permission.ends() => break,
                }
            }
            let has_backlog = events.iter().map(|event| event.line.len()).sum::<usize>() >= CHUNK;
            for event in events {
                self.add_event(watch, &event, position)?;
                position += 1;
            }
            self.send().await?;
            if has_backlog { tokio::task::yield_now().await } else { sleep(GATHER).await }
        }
        Ok(())
    }

    fn add_event(&mut self, watch: &Watch, event: &Event, position: Position) -> Result<(), Broken> {
        let Request { collection, selector, api_version, .. } = self.request;
        match &event.key {
            // A decoder skips this sign of life.
            None if !watch.allows_bookmarks => self.add(&[], b"\n"),
            Some(key) if !selector.selects_key(key) => {
                self.bytes_from_log = 0;
                Ok(())
            }
            _ if collection.kind.versions.first() != Some(api_version) => {
                let line = String::from_utf8_lossy(&event.line).replacen(
                    &collection.logged_types(),
                    &self.types(""),
                    1,
                );
                self.add(&[], line.as_bytes())
            }
            _ => self.add_from_log(event, position),
        }
    }

    fn add_from_log(&mut self, event: &Event, position: Position) -> Result<(), Broken> {
        let Some(frame) = &mut self.frame else {
            self.unsent.extend(&event.line);
            return Ok(());
        };
        let deflate =
            |history| gzip::deflate(&self.request.collection.bytes_before(position, history), &event.line);
        let piece = match event.deflated.get() {
            _ if self.bytes_from_log < HISTORY => deflate(self.bytes_from_log),
            Some(shared) => Some(shared.clone()),
            None => deflate(HISTORY).map(|piece| event.deflated.get_or_init(|| piece).clone()),
        };
        frame.add(&event.line, &piece.ok_or(Broken::CutOff)?, &mut self.unsent);
        self.bytes_from_log = self.bytes_from_log.saturating_add(event.line.len());
        Ok(())
    }

    fn add_expiry(&mut self) -> Result<(), Broken> {
        let status = Refusal::new(StatusCode::GONE, "this resourceVersion is not known; list again")
            .to_status(COMPONENT);
        self.add(&[], format!("{}\n", json!({"type": "ERROR", "object": status})).as_bytes())
    }

    /// Adds bytes that are not from the log. `history` is what was added just before them.
    fn add(&mut self, history: &[u8], plain: &[u8]) -> Result<(), Broken> {
        self.bytes_from_log = 0;
        match &mut self.frame {
            Some(frame) => {
                frame.add(plain, &gzip::deflate_once(history, plain).ok_or(Broken::CutOff)?, &mut self.unsent)
            }
            None => self.unsent.extend(plain),
        }
        Ok(())
    }

    async fn send(&mut self) -> Result<(), Broken> {
        if self.unsent.is_empty() {
            return Ok(());
        }
        self.sent_bytes.inc_by(self.unsent.len() as u64);
        self.feed.send(std::mem::take(&mut self.unsent).into()).await
    }
}

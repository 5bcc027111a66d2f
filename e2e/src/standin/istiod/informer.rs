//! Lists one collection and watches it for good, as client-go does. It asks for JSON, not protobuf.

use super::connection::Connection;
use crate::objects::{items, text};
use anyhow::{Result, bail, ensure};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;
use std::time::Duration;
use tokio::time::sleep;

/// client-go backs off for up to half a minute.
const RETRY: Duration = Duration::from_millis(300);

pub struct Collection {
    pub path: String,
    /// The name of a query parameter, and its value.
    pub selector: Option<(&'static str, &'static str)>,
    pub is_metadata_only: bool,
}

pub enum Event {
    Listed(Vec<Value>),
    Applied(Value),
    Deleted(Value),
    /// With the HTTP status, if there was an answer.
    Failed(Option<u16>, String),
}

#[derive(Debug, thiserror::Error)]
#[error("HTTP {0}")]
struct Refused(u16);

pub struct Informer<'a, Tell> {
    pub connection: &'a Connection,
    pub collection: &'a Collection,
    pub tell: Tell,
}

impl<Tell: Fn(Event)> Informer<'_, Tell> {
    pub async fn run(&self) {
        loop {
            if let Err(error) = self.list_and_watch().await {
                let status = error.downcast_ref().map(|Refused(status)| *status);
                (self.tell)(Event::Failed(status, format!("{error:#}")));
            }
            sleep(RETRY).await;
        }
    }

    async fn list_and_watch(&self) -> Result<()> {
        // The API server answers version 0 from its cache, and so in one page.
        let parameters = [("limit", "500"), ("resourceVersion", "0")];
        let body = self.get(&parameters, "PartialObjectMetadataList").await?.collect().await?;
        let list: Value = serde_json::from_slice(&body.to_bytes())?;
        (self.tell)(Event::Listed(items(&list["items"]).to_vec()));
        let mut version = text(&list["metadata"]["resourceVersion"]).to_owned();
        loop {
            match self.watch(&mut version).await {
                Err(error) if matches!(error.downcast_ref(), Some(Refused(429))) => {}
                ended => ended?,
            }
            sleep(RETRY).await;
        }
    }

    async fn watch(&self, version: &mut String) -> Result<()> {
        let seconds = fastrand::u32(300..600).to_string();
        let parameters = [
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeout", &format!("{seconds}s")),
            ("timeoutSeconds", &seconds),
            ("watch", "true"),
        ];
        let mut body = self.get(&parameters, "PartialObjectMetadata").await?;
        let mut unread = Vec::new();
        while let Some(frame) = body.frame().await {
            unread.extend(frame?.into_data().unwrap_or_default());
            while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
                let line: Vec<u8> = unread.drain(..=end).collect();
                if line.trim_ascii().is_empty() {
                    continue;
                }
                let mut event: Value = serde_json::from_slice(&line)?;
                let object = event["object"].take();
                *version = text(&object["metadata"]["resourceVersion"]).into();
                match text(&event["type"]) {
                    "ADDED" | "MODIFIED" => (self.tell)(Event::Applied(object)),
                    "DELETED" => (self.tell)(Event::Deleted(object)),
                    "BOOKMARK" => {}
                    _ => bail!("the watch ended with {}", object["message"]),
                }
            }
        }
        Ok(())
    }

    async fn get(&self, parameters: &[(&str, &str)], metadata_kind: &str) -> Result<Incoming> {
        let Collection { path, selector, is_metadata_only } = self.collection;
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(selector)
            .extend_pairs(parameters)
            .finish();
        let accept = if *is_metadata_only {
            format!("application/json;as={metadata_kind};g=meta.k8s.io;v=v1,application/json")
        } else {
            "application/json".into()
        };
        let response = self.connection.get(&format!("{path}?{query}"), &accept).await?;
        ensure!(response.status().is_success(), Refused(response.status().as_u16()));
        Ok(response.into_body())
    }
}

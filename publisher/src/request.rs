//! What a list or a watch asks for. A selector that cannot be honoured is refused, and `limit` is ignored.

use crate::{
    collection::{Collection, Object},
    source::LIVE_PODS,
};
use http::{StatusCode, header::ACCEPT_ENCODING, request::Parts};
use mesh_api::{Labels, link::Scope};
use mesh_common::https::Refusal;
use serde::Deserialize;
use std::{collections::BTreeMap, sync::Arc, time::Duration};
use url::form_urlencoded;

const LONGEST_WATCH: Duration = Duration::from_secs(3600);

pub struct Request {
    pub collection: Arc<Collection>,
    /// The version of the kind that the path names.
    pub api_version: &'static str,
    pub selector: Selector,
    /// The newest that the reader knows. `None` for any.
    pub resource_version: Option<String>,
    pub watch: Option<Watch>,
    pub accepts_gzip: bool,
}

pub struct Watch {
    /// The reader asks for a streaming list.
    pub sends_initial_events: bool,
    pub allows_bookmarks: bool,
    pub timeout: Duration,
}

#[derive(Default, PartialEq)]
pub struct Selector {
    namespace: Option<String>,
    name: Option<String>,
    labels: Labels,
}

fn bad_request(message: &str) -> Refusal {
    Refusal::new(StatusCode::BAD_REQUEST, message)
}

impl Request {
    pub fn parse(request: &Parts, collections: &[Arc<Collection>]) -> Result<Self, Refusal> {
        let path = request.uri.path();
        let namespace = path.split_once("/namespaces/").and_then(|(_, rest)| Some(rest.split_once('/')?.0));
        let found = collections.iter().find_map(|collection| {
            let kind = collection.kind;
            Some((
                collection.clone(),
                *kind.versions.iter().find(|version| kind.path(version, namespace) == path)?,
            ))
        });
        let (collection, api_version) =
            found.ok_or(Refusal::new(StatusCode::NOT_FOUND, "this path is not published"))?;

        let query: BTreeMap<_, _> =
            form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes()).collect();
        let text = |name| query.get(name).map_or("", |value| value);
        let is_set = |name| matches!(text(name), "true" | "1");
        if !text("continue").is_empty() || text("resourceVersionMatch") == "Exact" {
            return Err(Refusal::new(StatusCode::GONE, "only the newest state is kept; list again"));
        }
        let mut selector = Selector { namespace: namespace.map(Into::into), ..Selector::default() };
        // Nothing is in a collection of this scope, whatever the selector.
        if collection.kind.scope != Scope::Nothing {
            selector.add_fields(text("fieldSelector"), collection.kind.resource)?;
            selector.add_labels(text("labelSelector"))?;
        }
        if is_set("watch") && !selector.labels.is_empty() {
            return Err(bad_request("a watch cannot have a labelSelector"));
        }
        let seconds = text("timeoutSeconds").parse().ok().filter(|seconds| *seconds > 0);
        let watch = is_set("watch").then(|| Watch {
            sends_initial_events: is_set("sendInitialEvents"),
            allows_bookmarks: is_set("allowWatchBookmarks"),
            timeout: seconds.map_or(LONGEST_WATCH, Duration::from_secs).min(LONGEST_WATCH),
        });
        let encodings =
            request.headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
        Ok(Self {
            collection,
            api_version,
            selector,
            resource_version: Some(text("resourceVersion"))
                .filter(|version| !["", "0"].contains(version))
                .map(Into::into),
            watch,
            accepts_gzip: encodings.split(',').any(|encoding| encoding.trim() == "gzip"),
        })
    }
}

fn equality(term: &str) -> Option<(&str, &str)> {
    term.split_once("==").or(term.split_once('=')).filter(|(key, _)| !key.ends_with('!'))
}

impl Selector {
    fn add_fields(&mut self, selector: &str, resource: &str) -> Result<(), Refusal> {
        for term in selector.split_terminator(',') {
            match equality(term) {
                Some(("metadata.name", name)) if self.name.is_none() => self.name = Some(name.into()),
                Some(("metadata.namespace", name)) if self.namespace.is_none() => {
                    self.namespace = Some(name.into())
                }
                // The publisher follows pods with this selector itself.
                _ if resource == "pods" && term == LIVE_PODS => {}
                _ => return Err(bad_request("a fieldSelector can only name an object or a namespace")),
            }
        }
        Ok(())
    }

    fn add_labels(&mut self, selector: &str) -> Result<(), Refusal> {
        for term in selector.split_terminator(',') {
            let (key, value) =
                equality(term).ok_or(bad_request("a labelSelector can only have terms such as key=value"))?;
            self.labels.insert(key.trim().into(), value.trim().into());
        }
        Ok(())
    }

    pub fn selects_all(&self) -> bool {
        *self == Self::default()
    }

    pub fn selects_key(&self, key: &str) -> bool {
        let (namespace, name) = key.split_once('/').unwrap_or_default();
        self.namespace.as_ref().is_none_or(|wanted| wanted == namespace)
            && self.name.as_ref().is_none_or(|wanted| wanted == name)
    }

    pub fn selects(&self, object: &Object) -> bool {
        self.selects_key(object.key()) && (self.labels.is_empty() || self.selects_labels(object))
    }

    fn selects_labels(&self, object: &Object) -> bool {
        #[derive(Deserialize)]
        struct Labelled {
            metadata: Metadata,
        }
        #[derive(Deserialize)]
        struct Metadata {
            labels: Labels,
        }
        let mut json = String::new();
        object.write("", &mut json);
        let has_all = |found: Labelled| {
            self.labels.iter().all(|(key, value)| found.metadata.labels.get(key) == Some(value))
        };
        serde_json::from_str(&json).is_ok_and(has_all)
    }
}

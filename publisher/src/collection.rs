//! The objects of one kind that are served, and their recent changes.
//!
//! A [`Version`] is the source's own resourceVersion, followed by a digest of all that was served at that moment. A watch
//! resumes wherever the digest is found. So it can move between replicas, though each listed at another time, and it
//! cannot resume by mistake after the source was rebuilt or restored, or on a version that an API server gave it.

use hyper::body::Bytes;
use mesh_api::link;
use mesh_common::watch::CacheState;
use parking_lot::Mutex;
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::{
    collections::{BTreeMap, VecDeque},
    fmt::{self, Write},
    sync::{Arc, OnceLock, Weak},
};
use tokio::sync::watch;

/// Bytes of recent events for each kind. A reader that falls further behind has to list again.
const MAX_LOG: usize = if cfg!(test) { 64 * 1024 } else { 2 * 1024 * 1024 };
/// An hour's worth. They would otherwise fill the log of every quiet kind.
pub const MAX_BOOKMARKS: usize = 144;
const DIGEST_DIGITS: usize = 12;
const DIGEST_MODULUS: u64 = 10_u64.pow(DIGEST_DIGITS as u32);

/// It is written as one decimal number, which grows as the source's version does.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Version {
    pub source: u64,
    digest: u64,
}

pub struct Object {
    key: Arc<str>,
    source_version: u64,
    digest: u64,
    /// Its JSON from the first field of `metadata` on, without a resourceVersion.
    rest: Box<str>,
}

pub type Objects = BTreeMap<Arc<str>, Arc<Object>>;

/// One line of a watch.
pub struct Event {
    /// The object's namespace and name. `None` for a bookmark.
    pub key: Option<Arc<str>>,
    pub line: Bytes,
    /// The line, compressed for the readers that were just sent the lines before it.
    pub deflated: OnceLock<Bytes>,
    /// Of the collection, after this event.
    digest: u64,
}

/// Counts events from the start of the process.
pub type Position = u64;

pub struct Snapshot {
    pub objects: Arc<Vec<Arc<Object>>>,
    pub version: Version,
    pub position: Position,
}

pub struct Collection {
    pub kind: &'static link::Collection,
    store: Mutex<Store>,
    /// Also signals each event.
    pub state: watch::Sender<CacheState>,
}

#[derive(Default)]
struct Store {
    objects: Objects,
    version: Version,
    log: VecDeque<Arc<Event>>,
    log_bytes: usize,
    bookmarks: usize,
    /// Of the first event in the log.
    first: Position,
    digest_before_log: u64,
    /// Readers that list between two changes share one.
    snapshot: Weak<Vec<Arc<Object>>>,
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let (source, digest) = text.split_at_checked(text.len().checked_sub(DIGEST_DIGITS)?)?;
        Some(Self { source: source.parse().ok()?, digest: digest.parse().ok()? })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:0DIGEST_DIGITS$}", self.source.max(1), self.digest)
    }
}

impl Object {
    pub fn new(key: &str, source_version: u64, mut json: Value) -> Option<Self> {
        let fields = json.as_object_mut()?;
        let mut rest = fields.remove("metadata")?.to_string().split_off(1);
        fields.iter().try_for_each(|(name, value)| write!(rest, r#","{name}":{value}"#)).ok()?;
        rest.push('}');
        let digest = u64::from_be_bytes(*Sha256::digest(&rest).first_chunk()?) % DIGEST_MODULUS;
        Some(Self { key: key.into(), source_version, digest, rest: rest.as_str().into() })
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// True for one object in 32.
    pub fn may_end_a_piece(&self) -> bool {
        self.digest.is_multiple_of(32)
    }

    /// Appends the object as a list has it. `types` is its kind and apiVersion, each with a comma.
    pub fn write(&self, types: &str, out: &mut String) {
        // No watch resumes from this. Three digits tell two states with one version apart, and compress well.
        self.write_at(Version { source: self.source_version, digest: self.digest % 1000 }, types, out);
    }

    fn write_at(&self, version: Version, types: &str, out: &mut String) {
        let _ = write!(out, r#"{{{types}"metadata":{{"resourceVersion":"{version}",{}"#, self.rest);
    }
}

impl Collection {
    pub fn new(kind: &'static link::Collection) -> Self {
        Self { kind, store: Mutex::default(), state: watch::Sender::new(CacheState::Behind) }
    }

    pub fn is_metadata_only(&self) -> bool {
        self.kind.resource == "customresourcedefinitions"
    }

    /// The kind and apiVersion, each with a comma. `suffix` is `List` or nothing.
    pub fn types(&self, version: &str, suffix: &str) -> String {
        let (kind, api_version) = match self.kind.group {
            _ if self.is_metadata_only() => ("PartialObjectMetadata", "meta.k8s.io/v1".into()),
            "" => (self.kind.kind, version.into()),
            group => (self.kind.kind, format!("{group}/{version}")),
        };
        format!(r#""kind":"{kind}{suffix}","apiVersion":"{api_version}","#)
    }

    /// The types that the log's lines have.
    pub fn logged_types(&self) -> String {
        self.types(self.kind.versions.first().unwrap_or(&""), "")
    }

    pub fn count(&self) -> usize {
        self.store.lock().objects.len()
    }

    pub fn contains(&self, key: &str) -> bool {
        self.store.lock().objects.contains_key(key)
    }

    pub fn is_current(&self) -> bool {
        *self.state.borrow() == CacheState::Current
    }

    /// Adds the object to a list that is being read. It shares one that has not changed, so memory does not double.
    pub fn add_listed(&self, list: &mut Objects, object: Object) {
        let known =
            self.store.lock().objects.get(&object.key).filter(|known| known.rest == object.rest).cloned();
        let object = known.unwrap_or_else(|| object.into());
        list.insert(object.key.clone(), object);
    }

    /// Every reader has to list again, unless nothing has changed.
    pub fn replace(&self, objects: Objects, source_version: u64) {
        let digest = objects.values().fold(0, |sum, object| (sum + object.digest) % DIGEST_MODULUS);
        let mut store = self.store.lock();
        let version = Version { source: source_version, digest };
        if digest == store.version.digest {
            store.version = version;
            return;
        }
        let first = store.end() + 1;
        *store = Store { objects, version, first, digest_before_log: digest, ..Store::default() };
        self.state.send_modify(|_| {});
    }

    /// `object` is `None` for one that is deleted or not to be seen. A change of no served field is no event.
    pub fn change(&self, key: &str, source_version: u64, object: Option<Object>) {
        let mut store = self.store.lock();
        store.version.source = source_version;
        let (old, new) = (store.objects.get(key).cloned(), object.map(Arc::new));
        let (type_, object) = match (&old, &new) {
            (None, None) => return,
            (Some(old), Some(new)) if old.rest == new.rest => return,
            (None, Some(new)) => ("ADDED", new),
            (Some(_), Some(new)) => ("MODIFIED", new),
            (Some(old), None) => ("DELETED", old),
        };
        store.objects.remove(key);
        store.objects.extend(new.iter().map(|new| (new.key.clone(), new.clone())));
        store.snapshot = Weak::new();
        let [lost, gained] = [&old, &new].map(|object| object.as_ref().map_or(0, |object| object.digest));
        store.version.digest = (store.version.digest + DIGEST_MODULUS - lost + gained) % DIGEST_MODULUS;

        let mut line = format!(r#"{{"type":"{type_}","object":"#);
        object.write_at(store.version, &self.logged_types(), &mut line);
        store.append(Some(object.key.clone()), line + "}\n");
        self.state.send_modify(|_| {});
    }

    pub fn advance(&self, source_version: u64) {
        self.store.lock().version.source = source_version;
    }

    pub fn add_bookmark(&self) {
        let mut store = self.store.lock();
        let line = bookmark(&self.logged_types(), store.version, "");
        store.append(None, line);
        self.state.send_modify(|_| {});
    }

    /// With `is_wanted`, only some objects.
    pub fn snapshot(&self, is_wanted: Option<impl Fn(&Object) -> bool>) -> Snapshot {
        let mut store = self.store.lock();
        let objects = match is_wanted {
            Some(is_wanted) => {
                Arc::new(store.objects.values().filter(|object| is_wanted(object)).cloned().collect())
            }
            None => {
                let all = store
                    .snapshot
                    .upgrade()
                    .unwrap_or_else(|| Arc::new(store.objects.values().cloned().collect()));
                store.snapshot = Arc::downgrade(&all);
                all
            }
        };
        Snapshot { objects, version: store.version, position: store.end() }
    }

    /// Where a reader goes on that has the objects as they were at this version.
    pub fn position_of(&self, version: Version) -> Option<Position> {
        let store = self.store.lock();
        match store.log.iter().rposition(|event| event.digest == version.digest) {
            Some(index) => Some(store.first + index as u64 + 1),
            None => (store.digest_before_log == version.digest).then_some(store.first),
        }
    }

    pub fn has_reached(&self, version: Version) -> bool {
        let source_version = self.store.lock().version.source;
        source_version >= version.source || self.position_of(version).is_some()
    }

    /// The events from this position on, up to about so many bytes. `None` if the log no longer has them.
    pub fn events_from(&self, position: Position, max_bytes: usize) -> Option<Vec<Arc<Event>>> {
        let store = self.store.lock();
        let (mut events, mut bytes) = (Vec::new(), 0);
        for event in store.log.iter().skip(usize::try_from(position.checked_sub(store.first)?).ok()?) {
            if bytes >= max_bytes {
                break;
            }
            bytes += event.line.len();
            events.push(event.clone());
        }
        Some(events)
    }

    /// The last bytes of the lines before this position, as far as the log has them.
    pub fn bytes_before(&self, position: Position, max_bytes: usize) -> Vec<u8> {
        let store = self.store.lock();
        let count = usize::try_from(position.saturating_sub(store.first)).unwrap_or_default();
        let (mut lines, mut room) = (Vec::new(), max_bytes);
        for event in store.log.iter().take(count).rev() {
            if room == 0 {
                break;
            }
            let length = event.line.len().min(room);
            lines.push(&event.line[event.line.len() - length..]);
            room -= length;
        }
        lines.reverse();
        lines.concat()
    }
}

impl Store {
    fn end(&self) -> Position {
        self.first + self.log.len() as u64
    }

    fn append(&mut self, key: Option<Arc<str>>, line: String) {
        self.log_bytes += line.len();
        self.bookmarks += usize::from(key.is_none());
        let line = Bytes::copy_from_slice(line.as_bytes());
        self.log
            .push_back(Event { key, line, deflated: OnceLock::new(), digest: self.version.digest }.into());
        while (self.log_bytes > MAX_LOG || self.bookmarks > MAX_BOOKMARKS)
            && self.log.len() > 1
            && let Some(oldest) = self.log.pop_front()
        {
            self.log_bytes -= oldest.line.len();
            self.bookmarks -= usize::from(oldest.key.is_none());
            (self.first, self.digest_before_log) = (self.first + 1, oldest.digest);
        }
    }
}

/// `more_metadata` starts with a comma, or is empty.
pub fn bookmark(types: &str, version: Version, more_metadata: &str) -> String {
    format!(
        r#"{{"type":"BOOKMARK","object":{{{types}"metadata":{{"resourceVersion":"{version}"{more_metadata}}}}}}}"#
    ) + "\n"
}

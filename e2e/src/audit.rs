//! An API server's own record of what ServiceAccounts asked of it.

use crate::process::WorkDir;
use anyhow::Result;
use jiff::Timestamp;
use mesh_api::controllers::Controller;
use serde::Deserialize;
use serde_json::json;
use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Seek, SeekFrom},
    path::PathBuf,
};

#[derive(Clone)]
pub struct Audit {
    log: PathBuf,
    /// What comes before this place is of an earlier test.
    start: usize,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub verb: String,
    #[serde(rename = "requestURI")]
    pub uri: String,
    #[serde(default)]
    pub object_ref: Target,
    #[serde(rename = "requestReceivedTimestamp")]
    pub received: Timestamp,
    #[serde(rename = "stageTimestamp")]
    pub time: Timestamp,
    user: User,
    #[serde(default)]
    response_status: Status,
    #[serde(default)]
    annotations: BTreeMap<String, String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Target {
    pub resource: String,
    pub subresource: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Deserialize)]
struct User {
    username: String,
    #[serde(default)]
    uid: String,
    #[serde(default)]
    extra: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
}

impl Audit {
    /// Records the requests of one group of users. Also returns the API server's flags.
    pub fn new(dir: &WorkDir, server: &str, group: &str) -> Result<(Self, Vec<String>)> {
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "Metadata", "userGroups": [group]}],
        });
        let policy = dir.write(&format!("{server}/audit-policy"), policy.to_string())?;
        let log = dir.write(&format!("{server}/audit"), "")?;
        let flags = vec![
            format!("--audit-policy-file={}", policy.display()),
            format!("--audit-log-path={}", log.display()),
            "--audit-log-maxsize=10000".into(),
        ];
        Ok((Self { log, start: 0 }, flags))
    }

    /// The same log, without all that it has so far.
    pub fn starting_now(&self) -> Result<Self> {
        Ok(Self { log: self.log.clone(), start: self.mark()? })
    }

    /// A place in the log.
    pub fn mark(&self) -> Result<usize> {
        Ok(fs::metadata(&self.log)?.len().try_into()?)
    }

    pub fn since(&self, mark: usize) -> Result<Vec<Request>> {
        // The first and the last line may be only partly there.
        let (mut file, mut log) = (File::open(&self.log)?, Vec::new());
        file.seek(SeekFrom::Start(mark.max(self.start).try_into()?))?;
        file.read_to_end(&mut log)?;
        Ok(log.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok()).collect())
    }

    /// Without those to add-ons, which follow the MeshMembers at their own pace.
    pub fn writes_since(&self, mark: usize) -> Result<Vec<Request>> {
        let mut writes = self.all_writes_since(mark)?;
        writes.retain(|write| !write.is_for_an_addon());
        Ok(writes)
    }

    /// All writes but those to Leases.
    pub fn all_writes_since(&self, mark: usize) -> Result<Vec<Request>> {
        let mut requests = self.since(mark)?;
        requests.retain(|request| request.is_write() && request.object_ref.resource != "leases");
        Ok(requests)
    }
}

impl Request {
    pub fn is_write(&self) -> bool {
        // A review is a question, and stores nothing.
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
            && !self.object_ref.resource.ends_with("reviews")
    }

    pub fn is_for_an_addon(&self) -> bool {
        self.object_ref.resource == "managedclusteraddons"
    }

    pub fn is_by(&self, controller: Controller) -> bool {
        self.user.username.ends_with(&controller.manager())
    }

    /// Its namespace and name.
    pub fn service_account(&self) -> Option<(&str, &str)> {
        self.user.username.strip_prefix("system:serviceaccount:")?.split_once(':')
    }

    pub fn user_uid(&self) -> &str {
        &self.user.uid
    }

    /// Tells two replicas apart, since each has a token of its own.
    pub fn credential(&self) -> Option<&String> {
        self.user.extra.get("authentication.kubernetes.io/credential-id")?.first()
    }

    pub fn code(&self) -> u16 {
        self.response_status.code
    }

    /// A 403 from RBAC. Admission uses that code too.
    pub fn lacked_rights(&self) -> bool {
        self.annotations.get("authorization.k8s.io/decision").is_some_and(|decision| decision == "forbid")
    }
}

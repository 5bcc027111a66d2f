//! Watches every ManifestWork, in place of OCM's webhook and as a witness of what is withdrawn.

use super::World;
use crate::{links::data_of, objects::items};
use k8s_openapi::{ByteString, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use mesh_api::{
    labels,
    link::{self, AgentConfig, LinkGroup, Recipient, Slot},
    names::ObjectKey,
    ocm::work::{FeedbackValue, ManifestWork},
    serial::Serial,
};
use mesh_common::{
    queue::Queue,
    watch::{Filter, Watch},
};
use mesh_model::{
    base::{Entry, View},
    standin::apply::Header,
};
use serde::Deserialize;
use serde_json::Value;
use std::{collections::HashSet, sync::Arc};

const MAX_WORK_BYTES: usize = 512_000;
/// Past this, the agent never reports on a work.
const MAX_NAME: usize = 188;

#[derive(Clone, Debug, Deserialize, kube::Resource)]
#[resource(inherit = ManifestWork)]
pub struct RawWork {
    metadata: ObjectMeta,
    spec: Value,
    #[serde(default)]
    status: Value,
}

#[derive(PartialEq)]
pub struct WorkSummary {
    pub manifests: Vec<Header>,
    bytes: usize,
    /// Whether it was applied, once the agent has reported on this generation.
    pub reported: Option<bool>,
    /// `None` unless it is a work of links.
    pub links: Option<Vec<LinkSummary>>,
    /// Whom the tokens of those links are sealed to.
    pub sealed_to: Option<Recipient>,
    /// Empty unless it is a work of the link agent, of the publisher or of `cacerts`, and so is the next.
    pub configs: Vec<Value>,
    pub feedback: Vec<FeedbackValue>,
    /// The Secret with which it delivers a CA, sealed or not.
    pub ca: Option<Value>,
    pub agent_settings: Option<AgentConfig>,
}

#[derive(Clone, PartialEq)]
pub struct LinkSummary {
    pub source: String,
    pub slot: Slot,
    /// `None` for a source that is listed without a credential.
    pub serial: Option<Serial>,
}

#[derive(Clone, Debug)]
pub struct Withdrawal {
    pub cluster: String,
    /// The name of the manifest that went, or that lost a link.
    pub name: String,
    /// For a link or a remote secret, whom it led to.
    pub source: Option<String>,
}

/// The works on the hub that are not being deleted.
#[derive(Default)]
pub struct Tally {
    pub works: usize,
    /// A link with a credential counts as one.
    pub remote_secrets: usize,
    /// In bytes, as OCM counts them.
    pub largest: usize,
}

impl Tally {
    pub(super) fn of(works: &[Arc<Entry<WorkSummary>>]) -> Self {
        let mut tally = Self::default();
        for work in works.iter().filter(|work| !work.meta.deleting).filter_map(|work| work.view.as_ref()) {
            tally.works += 1;
            tally.remote_secrets +=
                work.manifests.iter().filter(|header| remote_secret_id(header).is_some()).count();
            tally.remote_secrets += work.links.iter().flatten().filter(|link| link.serial.is_some()).count();
            tally.largest = tally.largest.max(work.bytes);
        }
        tally
    }
}

impl LinkSummary {
    /// It needs no key, since a digest shows where a token is sealed.
    fn all_in(secret: &Value) -> impl Iterator<Item = Self> {
        let mut data = data_of(secret);
        let sealed: Vec<_> =
            data.keys().filter_map(|key| key.strip_suffix(".digest")).map(String::from).collect();
        data.extend(sealed.into_iter().map(|key| (key, ByteString::default())));
        LinkGroup::from_data(&data).links.into_iter().map(|(source, link)| Self {
            source: source.to_string(),
            slot: link.slot,
            serial: link.credential.map(|credential| credential.serial),
        })
    }
}

fn remote_secret_id(header: &Header) -> Option<&str> {
    header.name.strip_prefix("istio-remote-secret-")
}

impl View for WorkSummary {
    type Object = RawWork;
    const PAGE: u32 = 50;

    fn of(work: RawWork) -> Self {
        let manifests = items(&work.spec["workload"]["manifests"]);
        // As OCM counts: the JSON, a tag byte, and the length as a varint.
        let sizes = manifests.iter().map(|manifest| serde_json::to_vec(manifest).unwrap_or_default().len());
        let bytes = sizes.map(|size| size + 2 + size.max(1).ilog(128) as usize).sum();
        let applied = (items(&work.status["conditions"]).iter()).find(|condition| {
            condition["type"] == "Applied"
                && condition["observedGeneration"].as_i64() == work.metadata.generation
        });
        let mut summary = Self {
            manifests: manifests.iter().map(Header::of).collect(),
            bytes,
            reported: applied.map(|condition| condition["status"] == "True"),
            links: None,
            sealed_to: None,
            configs: Vec::new(),
            feedback: Vec::new(),
            ca: None,
            agent_settings: None,
        };
        let content = work.metadata.labels.as_ref().and_then(|all| all.get(labels::CONTENT));
        match content.map(String::as_str) {
            Some(link::LINKS) => {
                summary.links = Some(manifests.iter().flat_map(LinkSummary::all_in).collect());
                summary.sealed_to = manifests.iter().find_map(|secret| Recipient::of(&data_of(secret)));
            }
            Some("agent" | "publisher" | link::CACERTS) => {
                let settings =
                    manifests.iter().find_map(|manifest| manifest["data"][link::SETTINGS_KEY].as_str());
                summary.agent_settings = settings.and_then(|settings| serde_json::from_str(settings).ok());
                summary.ca = manifests
                    .iter()
                    .rfind(|manifest| manifest["metadata"]["labels"][labels::OWNER].is_string())
                    .cloned();
                summary.configs = items(&work.spec["manifestConfigs"]).to_vec();
                summary.feedback = (items(&work.status["resourceStatus"]["manifests"]).iter())
                    .flat_map(|manifest| items(&manifest["statusFeedback"]["values"]))
                    .filter_map(|value| FeedbackValue::deserialize(value).ok())
                    .collect();
            }
            _ => {}
        }
        summary
    }
}

impl WorkSummary {
    fn refusal(&self, name: &str) -> Option<&'static str> {
        let faults = [
            (self.manifests.is_empty(), "has no manifest"),
            (self.bytes > MAX_WORK_BYTES, "is too large"),
            (self.manifests.iter().collect::<HashSet<_>>().len() < self.manifests.len(), "has a duplicate"),
            (self.manifests.iter().any(|header| header.name.is_empty()), "has a manifest without a name"),
            (name.len() > MAX_NAME, "has too long a name"),
        ];
        faults.into_iter().find_map(|(found, fault)| found.then_some(fault))
    }
}

pub(super) fn watch(world: &Arc<World>, queue: &Arc<Queue<ObjectKey>>) -> Watch<WorkSummary> {
    let (world, queue) = (world.clone(), queue.clone());
    Watch::new(Filter::default(), move |old: Option<&Entry<WorkSummary>>, new| {
        let Some(key) = new.or(old).map(|work| &work.meta.key) else { return };
        if let Some(fault) = new.and_then(|work| work.view.as_ref()?.refusal(&key.name)) {
            world.refusals.lock().push(format!("ManifestWork {key} {fault}"));
        }
        if let Some(old) = live(old) {
            world.withdrawals.lock().extend(withdrawals(key.namespace(), old, live(new)));
        }
        queue.wake(key.clone());
    })
}

fn live(work: Option<&Entry<WorkSummary>>) -> Option<&WorkSummary> {
    work.filter(|work| !work.meta.deleting)?.view.as_deref()
}

fn withdrawals(cluster: &str, old: &WorkSummary, new: Option<&WorkSummary>) -> Vec<Withdrawal> {
    let withdrawal = |header: &Header, source: Option<&str>| Withdrawal {
        cluster: cluster.into(),
        name: header.name.clone(),
        source: source.map(Into::into),
    };
    let mut withdrawals = Vec::new();
    for header in &old.manifests {
        if !new.is_some_and(|new| new.manifests.contains(header)) {
            withdrawals.push(withdrawal(header, remote_secret_id(header)));
        }
    }
    let listed = new.and_then(|new| new.links.as_deref()).unwrap_or_default();
    for link in old.links.iter().flatten() {
        if listed.iter().all(|kept| kept.source != link.source) {
            withdrawals.extend(old.manifests.first().map(|secret| withdrawal(secret, Some(&link.source))));
        }
    }
    withdrawals
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn refusal(manifests: Value) -> Option<&'static str> {
        let spec = json!({"workload": {"manifests": manifests}});
        WorkSummary::of(RawWork { metadata: ObjectMeta::default(), spec, status: Value::Null })
            .refusal("work")
    }

    #[test]
    fn works_are_refused_where_the_real_webhook_refuses_them() {
        let of_size = |size: usize| json!({"metadata": {"name": "a"}, "x": "x".repeat(size - 32)});
        assert_eq!(of_size(100).to_string().len(), 100);
        assert_eq!(refusal(json!([of_size(511_996)])), None);
        assert_eq!(refusal(json!([of_size(511_997)])), Some("is too large"));
        assert_eq!(refusal(json!([of_size(50), of_size(60)])), Some("has a duplicate"));
        assert_eq!(refusal(json!([])), Some("has no manifest"));
    }
}

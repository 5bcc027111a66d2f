//! ManifestWorks as they are written.
//!
//! The agent adopts whatever it applies, and deletes what it has adopted. It also falls back to
//! overwriting when a rule's identifier matches no manifest. So identifiers are only ever derived
//! from the manifest's own type, in [`WorkSpec::add`].

use super::ForeignCondition;
pub use super::manifest::{DataPart, Manifest};
use crate::{digest::Digest, names::Kind};
use k8s_openapi::api::core::v1::Secret;
use kube::{CustomResource, ResourceExt, core::ObjectMeta};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(CustomResource, Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[kube(group = "work.open-cluster-management.io", version = "v1", kind = "ManifestWork")]
#[kube(namespaced, status = "WorkStatus")]
#[serde(default, rename_all = "camelCase")]
pub struct WorkSpec {
    pub workload: Workload,
    pub manifest_configs: Vec<ManifestConfig>,
    pub delete_option: DeleteOption,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Workload {
    #[schemars(extend("items" = {
        "type": "object", "x-kubernetes-embedded-resource": true, "x-kubernetes-preserve-unknown-fields": true
    }), with = "Vec<String>")]
    pub manifests: Vec<Manifest>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceId {
    pub group: String,
    pub resource: String,
    pub namespace: String,
    pub name: String,
}

impl ResourceId {
    /// `namespace` is empty for a cluster-scoped kind.
    pub fn of<K: Kind>(namespace: &str, name: &str) -> Self {
        let group = K::group(&()).into();
        let resource = K::plural(&()).into();
        Self { group, resource, namespace: namespace.into(), name: name.into() }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ManifestConfig {
    pub resource_identifier: ResourceId,
    pub update_strategy: UpdateStrategy,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub feedback_rules: Vec<FeedbackRule>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub condition_rules: Vec<ConditionRule>,
    /// A hub from OCM 1.2 on fills in `Poll`, and an older one refuses the field.
    #[serde(skip_serializing_if = "is_polled")]
    #[schemars(with = "Option<String>")]
    pub feedback_scrape_type: Option<ScrapeType>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum ScrapeType {
    Poll,
    Watch,
}

fn is_polled(scrape_type: &Option<ScrapeType>) -> bool {
    *scrape_type != Some(ScrapeType::Watch)
}

impl ManifestConfig {
    /// Has the agent report the value at a JSONPath.
    pub fn feed_back(&mut self, name: &str, path: &str) -> &mut Self {
        let json_paths = vec![JsonPath { name: name.into(), path: path.into() }];
        match self.feedback_rules.first_mut() {
            Some(rule) => rule.json_paths.extend(json_paths),
            None => self.feedback_rules.push(FeedbackRule { type_: "JSONPaths".into(), json_paths }),
        }
        self
    }

    /// Asks only whether the object has a field at this JSONPath, which is then also the name of the answer.
    pub fn ask_whether_set(&mut self, path: &str) {
        self.feed_back(path, path);
    }
}

impl JsonPath {
    /// Escapes a key of an object, so that it is one step of a path.
    pub fn escape(key: &str) -> String {
        let needs_escape = |letter: char| ".,[]$@{}".contains(letter) || letter.is_whitespace();
        key.chars()
            .flat_map(|letter| needs_escape(letter).then_some('\\').into_iter().chain([letter]))
            .collect()
    }

    pub fn label(key: &str) -> String {
        format!(".metadata.labels.{}", Self::escape(key))
    }

    pub fn annotation(key: &str) -> String {
        format!(".metadata.annotations.{}", Self::escape(key))
    }

    pub fn condition(type_: &str, field: &str) -> String {
        format!(r#".status.conditions[?(@.type=="{type_}")].{field}"#)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct UpdateStrategy {
    #[serde(rename = "type")]
    pub type_: Strategy,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_side_apply: Option<ServerSideApply>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Strategy {
    #[default]
    Update,
    CreateOnly,
    ServerSideApply,
    ReadOnly,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServerSideApply {
    pub force: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FeedbackRule {
    #[serde(rename = "type")]
    pub type_: String,
    pub json_paths: Vec<JsonPath>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct JsonPath {
    pub name: String,
    pub path: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ConditionRule {
    pub condition: String,
    #[serde(rename = "type")]
    pub type_: String,
    pub cel_expressions: Vec<String>,
    pub message_expression: String,
}

/// Always written whole, so that we own it and an edit to it counts as drift.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct DeleteOption {
    pub propagation_policy: Propagation,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub selectively_orphans: Option<Orphans>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Propagation {
    #[default]
    Foreground,
    Orphan,
    SelectivelyOrphan,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Orphans {
    pub orphaning_rules: Vec<ResourceId>,
}

/// Whether an object goes when its work does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ownership {
    Owned,
    Orphaned,
}

impl WorkSpec {
    /// A work whose objects are all overwritten, owned, and deleted with it.
    pub fn owning(manifests: Vec<Manifest>) -> Self {
        Self { workload: Workload { manifests }, ..Self::default() }
    }

    pub fn add<K: Kind + Serialize>(
        &mut self,
        object: &K,
        strategy: Strategy,
        ownership: Ownership,
    ) -> &mut ManifestConfig {
        let id = ResourceId::of::<K>(&object.namespace().unwrap_or_default(), &object.name_any());
        self.push(id, Manifest::of(object), strategy, ownership)
    }

    /// Adds a Secret that was built from parts.
    pub fn add_secret(&mut self, secret: Manifest, strategy: Strategy, ownership: Ownership) {
        let id = ResourceId::of::<Secret>(
            secret.namespace().unwrap_or_default(),
            secret.name().unwrap_or_default(),
        );
        self.push(id, secret, strategy, ownership);
    }

    /// Keeps the manifest with this digest as the live work has it.
    pub fn keep<K: Kind>(
        &mut self,
        namespace: &str,
        name: &str,
        digest: Digest,
        strategy: Strategy,
        ownership: Ownership,
    ) -> &mut ManifestConfig {
        self.push(ResourceId::of::<K>(namespace, name), Manifest::placeholder(digest), strategy, ownership)
    }

    /// Has the agent report on an object, and never write it.
    pub fn look_at<K: Kind>(&mut self, namespace: &str, name: &str) -> &mut ManifestConfig {
        self.add_stub::<K>(namespace, name, Strategy::ReadOnly, Ownership::Orphaned)
    }

    /// Has the agent take an object that exists, so that it is deleted with the work.
    pub fn adopt<K: Kind>(&mut self, namespace: &str, name: &str) {
        self.add_stub::<K>(namespace, name, Strategy::CreateOnly, Ownership::Owned);
    }

    fn add_stub<K: Kind>(
        &mut self,
        namespace: &str,
        name: &str,
        strategy: Strategy,
        ownership: Ownership,
    ) -> &mut ManifestConfig {
        let metadata = ObjectMeta {
            name: Some(name.into()),
            namespace: Some(namespace.to_owned()).filter(|namespace| !namespace.is_empty()),
            ..ObjectMeta::default()
        };
        let stub = json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": metadata});
        self.push(ResourceId::of::<K>(namespace, name), stub.into(), strategy, ownership)
    }

    /// Server-side apply is always forced: without that, one foreign edit stops it for good.
    fn push(
        &mut self,
        id: ResourceId,
        manifest: Manifest,
        strategy: Strategy,
        ownership: Ownership,
    ) -> &mut ManifestConfig {
        if ownership == Ownership::Orphaned {
            self.delete_option.propagation_policy = Propagation::SelectivelyOrphan;
            self.delete_option.selectively_orphans.get_or_insert_default().orphaning_rules.push(id.clone());
        }
        let server_side_apply = match strategy {
            Strategy::ServerSideApply => Some(ServerSideApply { force: true }),
            _ => None,
        };
        self.workload.manifests.push(manifest);
        self.manifest_configs.push_mut(ManifestConfig {
            resource_identifier: id,
            update_strategy: UpdateStrategy { type_: strategy, server_side_apply },
            ..ManifestConfig::default()
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct WorkStatus {
    pub conditions: Vec<ForeignCondition>,
    pub resource_status: ResourceStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceStatus {
    pub manifests: Vec<ManifestStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ManifestStatus {
    pub resource_meta: ResourceMeta,
    pub conditions: Vec<ForeignCondition>,
    pub status_feedback: StatusFeedback,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ResourceMeta {
    pub ordinal: i32,
    pub version: String,
    pub kind: String,
    #[serde(flatten)]
    pub id: ResourceId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct StatusFeedback {
    pub values: Vec<FeedbackValue>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct FeedbackValue {
    pub name: String,
    pub field_value: FieldValue,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FieldValue {
    #[serde(rename = "type")]
    pub type_: String,
    pub string: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub integer: Option<i64>,
}

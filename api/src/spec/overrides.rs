//! `spec.overrides`: other settings for some of the clusters.

use super::{Cni, Gateway, MeshSpec, Operator, Publisher, Share, Values};
use crate::{labels::Labels, selector::Selector};
use schemars::{JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};
use std::{borrow::Cow, marker::PhantomData};

/// In bytes of JSON, for all overrides together. The status and the roster each have a copy.
pub const MAX_OVERRIDES_SIZE: usize = 64 * 1024;

/// Other settings for the clusters that it selects. Each part is merged over the spec's as a JSON merge patch is: a
/// list is replaced whole, and null puts a field back to its default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Override {
    pub cluster_selector: Selector,
    /// As in controlPlane.istio, without the version.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub istio: Option<Patch<IstioOverride>>,
    /// As spec.operator. Without that, only the clusters of such an override get an operator.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<Patch<Operator>>,
    /// As spec.publisher.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub publisher: Option<Patch<Publisher>>,
    /// Replaces spec.share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<Share>,
}

/// The fields of [`Istio`](super::Istio) that may differ between clusters.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct IstioOverride {
    values: Option<Values>,
    /// Whether to install Istio's CNI plugin: Enabled, Disabled, or Auto, which does so on OpenShift.
    cni: Cni,
    gateway: Gateway,
}

/// A JSON merge patch that leaves a `T` whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Patch<T>(#[serde(deserialize_with = "fitting::<T, _>")] pub Value, #[serde(skip)] PhantomData<T>)
where
    T: Default + Serialize + DeserializeOwned;

fn fitting<'de, T, D>(deserializer: D) -> Result<Value, D::Error>
where
    T: Default + Serialize + DeserializeOwned,
    D: serde::Deserializer<'de>,
{
    let (patch, mut merged) = (Value::Object(Map::deserialize(deserializer)?), json!(T::default()));
    json_patch::merge(&mut merged, &patch);
    T::deserialize(merged).map_err(serde::de::Error::custom)?;
    Ok(patch)
}

/// `base` with the patches merged over it in order. It is `None` if there is neither.
pub fn merged<'a, T: Serialize + DeserializeOwned>(
    base: Option<&T>,
    patches: impl IntoIterator<Item = &'a Value>,
) -> Option<T> {
    let mut merged = json!(base);
    patches.into_iter().for_each(|patch| json_patch::merge(&mut merged, patch));
    serde_json::from_value(merged).ok().flatten()
}

impl<T: JsonSchema + Default + Serialize + DeserializeOwned> JsonSchema for Patch<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("PatchOf{}", T::schema_name()).into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let settings = SchemaSettings::openapi3().with(|settings| {
            (settings.inline_subschemas, settings.meta_schema) = (true, None);
        });
        let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
        loosen(&mut schema);
        schema.as_object_mut().map(|schema| schema.remove("title"));
        schema.try_into().unwrap_or_default()
    }
}

/// A patch has no defaults and may hold nulls. A rule that compares fields, or versions, can judge only the result.
fn loosen(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.remove("default");
    schema.remove("required");
    let is_struct = schema.contains_key("properties");
    if let Some(Value::Array(rules)) = schema.get_mut("x-kubernetes-validations") {
        rules.retain(|rule| !is_struct && !rule["rule"].as_str().unwrap_or_default().contains("oldSelf"));
        if rules.is_empty() {
            schema.remove("x-kubernetes-validations");
        }
    }
    for (key, inner) in schema.iter_mut().filter_map(|(key, inner)| Some((key, inner.as_object_mut()?))) {
        match key.as_str() {
            "properties" => inner.values_mut().for_each(|field| {
                loosen(field);
                field["nullable"] = true.into();
                // The API server lets no null into an enum, even a nullable one.
                if let Some(Value::Array(choices)) = field.as_object_mut().and_then(|it| it.remove("enum")) {
                    let choices: Vec<_> = choices.iter().filter_map(Value::as_str).collect();
                    field["pattern"] = format!("^({})$", choices.join("|")).into();
                }
            }),
            "additionalProperties" => drop(inner.insert("nullable".into(), true.into())),
            _ => {}
        }
    }
}

/// The indexes of some of a mesh's overrides, in order.
pub type Applying = Vec<u8>;

impl MeshSpec {
    pub fn overrides_for(&self, labels: &Labels) -> Applying {
        let numbered = (0..=u8::MAX).zip(&self.overrides);
        numbered.filter(|(_, entry)| entry.cluster_selector.matches(labels)).map(|(index, _)| index).collect()
    }

    fn applying<'a>(&'a self, indexes: &[u8]) -> impl DoubleEndedIterator<Item = &'a Override> {
        indexes.iter().filter_map(|index| self.overrides.get(usize::from(*index)))
    }

    pub fn istio_under(&self, overrides: &[u8]) -> Option<super::Istio> {
        let patches = self.applying(overrides).filter_map(|entry| Some(&entry.istio.as_ref()?.0));
        merged(Some(self.control_plane.istio.as_ref()?), patches)
    }

    pub fn operator_under(&self, overrides: &[u8]) -> Option<Operator> {
        let patches = self.applying(overrides).filter_map(|entry| Some(&entry.operator.as_ref()?.0));
        merged(self.operator.as_ref(), patches)
    }

    pub fn publisher_under(&self, overrides: &[u8]) -> Publisher {
        let patches = self.applying(overrides).filter_map(|entry| Some(&entry.publisher.as_ref()?.0));
        merged(self.publisher.as_ref(), patches).unwrap_or_default()
    }

    pub fn share_under(&self, overrides: &[u8]) -> Option<&Share> {
        self.applying(overrides).rev().find_map(|entry| entry.share.as_ref()).or(self.share.as_ref())
    }

    /// The chart's admission policy refuses the same, on a hub that has it.
    pub fn check_overrides(&self) -> Result<(), String> {
        match serde_json::to_vec(&self.overrides).is_ok_and(|json| json.len() > MAX_OVERRIDES_SIZE) {
            true => Err(format!("spec.overrides has over {MAX_OVERRIDES_SIZE} bytes of JSON; shorten it")),
            false => Ok(()),
        }
    }
}

//! One page of an API server's list.

use mesh_api::link::Failure;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

/// A decoded object can take a hundred times its JSON, so larger ones are passed over.
const MAX_ITEM: usize = 128 * 1024;

#[derive(Deserialize)]
pub struct List<'a> {
    #[serde(default)]
    pub metadata: ListMeta,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    pub resource_version: String,
    /// Empty on the last page.
    #[serde(rename = "continue")]
    pub next_page: String,
}

impl<'a> List<'a> {
    pub fn read(body: &'a [u8]) -> Result<Self, Failure> {
        serde_json::from_slice(body).map_err(|_| Failure::Other)
    }

    /// Decodes one at a time, so that a source's answer takes little more memory than its bytes.
    pub fn items<T: DeserializeOwned>(&self) -> impl Iterator<Item = T> {
        let items = self.items.iter().flatten().map(|item| item.get()).filter(|json| json.len() <= MAX_ITEM);
        items.filter_map(|json| serde_json::from_str(json).ok())
    }
}

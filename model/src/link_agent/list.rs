//! One page of an API server's list.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ListMeta;
use mesh_api::link::Failure;
use serde::{Deserialize, de::DeserializeOwned};

#[derive(Deserialize)]
pub struct List<T> {
    #[serde(default)]
    metadata: ListMeta,
    pub items: Vec<T>,
}

impl<T: DeserializeOwned> List<T> {
    pub fn read(body: &[u8]) -> Result<Self, Failure> {
        serde_json::from_slice(body).map_err(|_| Failure::Other)
    }

    pub fn next_page(self) -> Option<String> {
        self.metadata.continue_.filter(|page| !page.is_empty())
    }
}

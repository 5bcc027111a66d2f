//! Whether any of a cluster's nodes has an external address. istiod reaches a `NodePort` gateway at no other.

use super::list::List;
use k8s_openapi::api::core::v1::NodeAddress;
use mesh_api::link::Failure;
use serde::Deserialize;
use url::form_urlencoded::Serializer;

/// A Node lists its images, and so can take tens of KiB.
const PAGE: &str = "25";

/// A search through the nodes, one page at a time.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeSearch {
    selector: String,
    page: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Searched {
    Done { has_address: bool },
    GoOn(NodeSearch),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    status: NodeStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeStatus {
    addresses: Vec<NodeAddress>,
}

impl NodeSearch {
    pub fn new(label_selector: &str) -> Self {
        Self { selector: label_selector.into(), page: None }
    }

    pub fn request(&self) -> String {
        let mut query = Serializer::new(String::new());
        query.extend_pairs([("labelSelector", self.selector.as_str()), ("limit", PAGE)]);
        query.extend_pairs(self.page.iter().map(|page| ("continue", page)));
        format!("/api/v1/nodes?{}", query.finish())
    }

    pub fn read(self, body: &[u8]) -> Result<Searched, Failure> {
        let nodes = List::<Node>::read(body)?;
        let mut addresses = nodes.items.iter().flat_map(|node| &node.status.addresses);
        let has_address =
            addresses.any(|address| address.type_ == "ExternalIP" && !address.address.is_empty());
        Ok(match nodes.next_page() {
            Some(page) if !has_address => Searched::GoOn(Self { page: Some(page), ..self }),
            _ => Searched::Done { has_address },
        })
    }
}

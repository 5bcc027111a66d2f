//! The external addresses of a cluster's nodes. istiod reaches a `NodePort` gateway at no other.

use super::list::List;
use k8s_openapi::api::core::v1::NodeAddress;
use mesh_api::link::Failure;
use serde::Deserialize;
use url::form_urlencoded::Serializer;

/// A Node lists its images, and so can take tens of KiB.
const PAGE: &str = "25";
const MAX_ADDRESSES: usize = 3;

/// A search through the nodes, one page at a time.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeSearch {
    selector: String,
    page: Option<String>,
}

#[derive(Debug, PartialEq)]
pub enum Searched {
    /// The first few that were found.
    Done {
        addresses: Vec<String>,
    },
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
        let nodes = List::read(body)?;
        let all = nodes.items::<Node>().flat_map(|node| node.status.addresses);
        let external = all.filter(|address| address.type_ == "ExternalIP" && !address.address.is_empty());
        let addresses: Vec<_> = external.map(|address| address.address).take(MAX_ADDRESSES).collect();
        Ok(match nodes.metadata.next_page {
            page if addresses.is_empty() && !page.is_empty() => {
                Searched::GoOn(Self { page: Some(page), ..self })
            }
            _ => Searched::Done { addresses },
        })
    }
}

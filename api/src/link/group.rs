//! The links of up to twelve sources, as the data of one Secret.
//!
//! | Key | Value |
//! |---|---|
//! | `<source>.json` | Its slot and, with a token, its identity, ID, URLs and the network of its gateway |
//! | `<source>.ca` | The CAs of those URLs, in DER, one after the other. Absent for the public ones |
//! | `<source>.publisher` | The certificate of a publisher that has an address of its own, in DER |
//! | `<source>.token` | The token. In a work it is [sealed](super::SealingKey) |
//! | `_left` | The sources that have left, with the time at which the hub saw that, in JSON |
//!
//! The hub stores N² of these, so nothing is encoded twice.

use super::report::Slot;
use crate::{
    names::{ClusterName, is_dns_label},
    serial::Serial,
};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// No cluster's name starts so.
const LEFT: &str = "_left";

#[derive(Clone, Default, PartialEq)]
pub struct LinkGroup {
    pub links: BTreeMap<ClusterName, Link>,
    pub left: BTreeMap<ClusterName, Timestamp>,
}

#[derive(Clone, PartialEq)]
pub struct Link {
    /// How the report refers to the source.
    pub slot: Slot,
    /// `None` while the hub has nothing to send. The agent goes on with what it has.
    pub credential: Option<Credential>,
    /// The source's network, if the mesh installs a gateway there for readers on other networks.
    pub gateway_network: Option<String>,
}

/// It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, PartialEq)]
pub struct Credential {
    /// The identity whose token it is.
    pub serial: Serial,
    /// Istio's name for the source.
    pub id: String,
    /// To be tried in this order. A URL may have a path.
    pub urls: Vec<String>,
    pub server_name: Option<String>,
    pub ca: Vec<u8>,
    pub token: String,
    /// What `urls` are used for. The hub sends an API server's, and a last-good Secret says how its one was proved.
    pub via: Via,
    /// With this, readers do not go through the API server, and `urls` may be empty.
    pub publisher: Option<PublisherAddress>,
}

/// How a reader gets to a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Via {
    /// It lists the API server itself, as format 2 did.
    #[default]
    ApiServer,
    ServiceProxy,
    OwnAddress,
}

#[derive(Clone, Debug, PartialEq)]
pub struct PublisherAddress {
    pub url: String,
    /// In DER.
    pub certificate: Vec<u8>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Header {
    slot: Slot,
    #[serde(skip_serializing_if = "Serial::is_first")]
    serial: Serial,
    /// Absent where it is the source's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    urls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    server_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gateway_network: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    via: Option<Via>,
    #[serde(skip_serializing_if = "Option::is_none")]
    publisher: Option<String>,
}

impl LinkGroup {
    /// A link that cannot be read is left out, and spoils no other.
    pub fn from_data(data: &BTreeMap<String, ByteString>) -> Self {
        let sources =
            data.keys().filter_map(|key| key.strip_suffix(".json")).filter(|name| is_dns_label(name));
        Self {
            links: sources
                .filter_map(|source| Some((source.into(), Link::from_data(source, data)?)))
                .collect(),
            left: data.get(LEFT).and_then(|left| serde_json::from_slice(&left.0).ok()).unwrap_or_default(),
        }
    }

    pub fn to_data(&self) -> BTreeMap<String, ByteString> {
        let mut data: BTreeMap<_, _> =
            self.links.iter().flat_map(|(source, link)| link.to_data(source)).collect();
        if !self.left.is_empty() {
            data.insert(LEFT.into(), to_json(&self.left));
        }
        data
    }
}

impl Link {
    pub fn new(slot: Slot, credential: Option<Credential>) -> Self {
        Self { slot, credential, gateway_network: None }
    }

    fn from_data(source: &str, data: &BTreeMap<String, ByteString>) -> Option<Self> {
        let part = |suffix: &str| data.get(&format!("{source}.{suffix}")).map(|value| value.0.clone());
        let header: Header = serde_json::from_slice(&part("json")?).ok()?;
        let id = header.id.unwrap_or_else(|| source.into());
        let publisher = (header.publisher.zip(part("publisher")))
            .map(|(url, certificate)| PublisherAddress { url, certificate });
        let has_address = !header.urls.is_empty() || publisher.is_some();
        let credential = match part("token").map(String::from_utf8) {
            Some(Ok(token)) if is_dns_label(&id) && has_address => Some(Credential {
                serial: header.serial,
                id,
                urls: header.urls,
                server_name: header.server_name,
                ca: part("ca").unwrap_or_default(),
                token,
                via: header.via.unwrap_or_default(),
                publisher,
            }),
            _ => None,
        };
        Some(Self { slot: header.slot, credential, gateway_network: header.gateway_network })
    }

    /// Whether a reader on this network calls the source through a gateway of ours.
    pub fn has_gateway_for(&self, network: &str) -> bool {
        self.gateway_network.as_ref().is_some_and(|theirs| theirs != network)
    }

    pub fn token_key(source: &str) -> String {
        format!("{source}.token")
    }

    /// This link's keys of the Secret. Each starts with the source's name and a dot.
    pub fn to_data(&self, source: &str) -> BTreeMap<String, ByteString> {
        let mut data = BTreeMap::new();
        let mut header =
            Header { slot: self.slot, gateway_network: self.gateway_network.clone(), ..Header::default() };
        if let Some(credential) = self.credential.clone() {
            header.serial = credential.serial;
            header.id = Some(credential.id).filter(|id| id != source);
            header.urls = credential.urls;
            header.via = Some(credential.via).filter(|via| *via != Via::ApiServer);
            if let Some(PublisherAddress { url, certificate }) = credential.publisher {
                header.publisher = Some(url);
                data.insert(format!("{source}.publisher"), ByteString(certificate));
            }
            header.server_name = credential.server_name;
            data.insert(Self::token_key(source), ByteString(credential.token.into_bytes()));
            if !credential.ca.is_empty() {
                data.insert(format!("{source}.ca"), ByteString(credential.ca));
            }
        }
        data.insert(format!("{source}.json"), to_json(&header));
        data
    }
}

fn to_json(value: &impl Serialize) -> ByteString {
    ByteString(serde_json::to_vec(value).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_stays_the_same_across_releases() {
        let stored = [
            ("_left", r#"{"gone":"2030-01-01T00:00:00Z"}"#),
            ("east.ca", "DER"),
            (
                "east.json",
                r#"{"slot":3,"serial":7,"id":"e","urls":["https://a","https://b"],"serverName":"api"}"#,
            ),
            ("east.token", "token"),
            ("west.json", r#"{"slot":4}"#),
        ];
        let mut data = BTreeMap::from(stored.map(|(key, value)| (key.to_owned(), ByteString(value.into()))));
        let group = LinkGroup::from_data(&data);
        assert!(group.to_data() == data);
        assert_eq!(group.links["east"].credential.as_ref().unwrap().token, "token");
        assert!(group.links["west"].credential.is_none() && group.left.contains_key("gone"));

        data.insert("broken.json".into(), ByteString("[".into()));
        assert!(LinkGroup::from_data(&data) == group);
    }
}

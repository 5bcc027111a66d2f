//! What the hub, the publisher and its readers agree on. Its objects are in the control-plane namespace of a source.

use crate::labels::{self, Labels};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The name of the publisher's Deployment, Service, account, roles, ConfigMap and Secret, and the one in its certificate.
pub const NAME: &str = "multicluster-mesh-publisher";
/// The name of the binary, and the value of the `component` label on all that is the publisher's.
pub const COMPONENT: &str = "publisher";
/// The publisher's Service as the URL of the service proxy spells it. A reader's one right is for this name.
pub const PROXIED_NAME: &str = "https:multicluster-mesh-publisher:443";
pub const SERVICE_PORT: u16 = 443;
/// Carries the reader's token, since the service proxy drops `Authorization`.
pub const TOKEN_HEADER: &str = "multicluster-mesh-token";
pub const CONFIG_KEY: &str = "config";
/// The keys of the Secret, which the publisher fills.
pub const CERTIFICATE: &str = "tls.crt";
pub const KEY: &str = "tls.key";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PublisherConfig {
    /// The namespaces that are shared. `None` shares all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespaces: Option<BTreeSet<String>>,
}

pub fn pod_labels() -> Labels {
    labels::of_pods(COMPONENT)
}

/// What follows an API server's URL to reach the publisher.
pub fn proxy_path(namespace: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/services/{PROXIED_NAME}/proxy")
}

//! Staged Secrets: what secret-controller leaves in the controllers' namespace for
//! manifestwork-controller to deliver. Users may supply them too, so this format is public.

use crate::labels;

pub const SLOT: &str = "mesh.open-cluster-management.io/slot";
pub const NOT_BEFORE: &str = "mesh.open-cluster-management.io/not-before";
pub const NOT_AFTER: &str = "mesh.open-cluster-management.io/not-after";
/// For the link agent: more URLs to try after the kubeconfig's, with spaces between them, and their CAs in PEM.
pub const OTHER_URLS: &str = "mesh.open-cluster-management.io/other-urls";
pub const OTHER_CAS: &str = "mesh.open-cluster-management.io/other-cas";

/// Ends the server's URL in the kubeconfig of a source that is reached only at its publisher's own address.
pub const NO_API_SERVER: &str = ".no-api-server.invalid";

/// Twelve kubeconfigs of this size, in base64, fit in the 512,000 bytes that OCM allows a work.
pub const MAX_KUBECONFIG: usize = 30 * 1024;
pub const SLOTS_PER_WORK: u16 = 12;

/// The values of the `content` label.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display, strum::AsRefStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Content {
    RemoteSecret,
    /// One cluster's CA.
    Cacerts,
    /// The root that the mesh keeps. It is delivered only as part of each CA.
    Root,
}

/// The data keys of a CA, in the layout that istiod calls TLS.
pub const CA_CHAIN: &str = "tls.crt";
pub const CA_KEY: &str = "tls.key";
pub const CA_ROOT: &str = "ca.crt";
pub const CA_KEYS: [&str; 3] = [CA_CHAIN, CA_KEY, CA_ROOT];
/// The limit for each of those.
pub const MAX_CA_PART: usize = 32 * 1024;

/// The label selector of all staged Secrets, whoever made them.
pub fn selector() -> String {
    format!("{},{}", labels::MESH_NAME, labels::CONTENT)
}

//! What is decided. Time and objects come in as values, and decisions go out as values, so nothing here
//! needs a server to be tested.
//!
//! The folders are features. Each imports only from those below it, and none has a cycle inside.
//!
//! | Folder | Holds |
//! |---|---|
//! | [`plans`] | One file for each controller, which calls the features in a stated order, and `Ready` |
//! | [`trust`] | Each cluster's CA: issuance, delivery, and changing the root |
//! | [`platform`] | The operator, Istio and the gateway |
//! | [`discovery`] | Identities, their rights, and how each token gets to its readers and is revoked |
//! | [`work`] | ManifestWorks, claims on objects that a user may have too, and rollouts |
//! | [`status`] | How findings become conditions, events and metrics |
//! | [`members`] | Who is in a mesh: selection, the roster, withdrawal and the preview |
//! | [`base`] | Cached objects, OCM's kinds, the stored mesh, and certificates |
//!
//! [`link_agent`] is what that binary decides, and uses `base` alone. `fixture` and `standin` are for tests.

pub mod base;
pub mod discovery;
#[cfg(test)]
mod fixture;
pub mod link_agent;
pub mod members;
pub mod plans;
pub mod platform;
#[cfg(any(test, feature = "standin"))]
pub mod standin;
pub mod status;
pub mod trust;
pub mod work;

//! What is stored: the mesh's types, the parts of other projects' kinds that we use, and the labels, names
//! and formats in which the binaries meet. Users' hubs hold all of it, so every later release must read it.

pub mod cert_manager;
pub mod conditions;
pub mod controllers;
pub mod crd;
pub mod digest;
pub mod duration;
pub mod grouped;
pub mod istio;
pub mod labels;
pub mod link;
pub mod member;
pub mod names;
pub mod ocm;
pub mod olm;
pub mod publisher;
pub mod records;
pub mod roster;
pub mod selector;
pub mod serial;
pub mod spec;
pub mod staged;
pub mod status;

pub use conditions::{ConditionType, Finding, Reason};
pub use controllers::{Controller, Enabled};
pub use digest::Digest;
pub use labels::Labels;
pub use names::{ClusterName, Kind, MeshKey, ObjectKey};
pub use serial::Serial;
pub use spec::{MeshSpec, Mode};

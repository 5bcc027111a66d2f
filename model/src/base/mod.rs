//! What every feature builds on: cached objects and their writes, the kinds that we read, and certificates.

pub mod authority;
pub mod ca_usage;
pub mod certificates;
pub mod https_url;
pub mod jwt;
pub mod kubeconfig;
pub mod mesh;
pub mod object;
pub mod ocm;
pub mod refusal;
pub mod staged;
pub mod unknown_fields;
pub mod wording;
pub mod x509;

pub use certificates::Certificates;
pub use mesh::{Mesh, StoredMesh};
pub use object::{
    Body, Changes, Desired, Entries, Entry, Live, Managed, Meta, Obstacle, Owner, View, Writes, Written,
};
pub use ocm::account::Account;
pub use ocm::cluster::Cluster;
pub use ocm::work::{Observed, Presence, Progress, Work, check_applied, waiting_for_agent};
pub use staged::SecretData;

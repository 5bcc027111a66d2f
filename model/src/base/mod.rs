//! What every feature builds on: cached objects and their writes, the kinds that we read, and certificates.

pub mod ca_usage;
pub mod certificates;
pub mod kubeconfig;
pub mod mesh;
pub mod object;
pub mod ocm;
pub mod refusal;
pub mod staged;
pub mod unknown_fields;
pub mod x509;

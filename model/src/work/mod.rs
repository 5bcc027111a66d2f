//! What all ManifestWorks have in common, whichever feature they deliver.

pub mod claim;
pub mod content;
pub mod load_balancer;
pub mod namespace;
mod nudge;
pub mod pods;
pub mod rbac;
pub mod replicas;
pub mod rollout;
pub mod works;

pub use content::WorkContent;
pub use works::Works;

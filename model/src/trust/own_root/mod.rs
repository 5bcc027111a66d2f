//! Keeps a CA that we leave behind from becoming an outage.
//!
//! In `Relayed`, each CA comes with a CronJob that outlives the mesh's works, since those go at once with a deleted
//! ManagedCluster. One ConfigMap beside it does go with them. While that is there the hub delivers a CA, and the job
//! does nothing. Afterwards it takes the cluster through the phases of a [root rotation](super::root_rotation), to a
//! root of its own, and removes itself.

mod delivery;
pub mod job;
#[cfg(test)]
mod tests;

pub use delivery::{JobPods, deliver};

/// The name of the CronJob, its account, Role and RoleBinding, and the ConfigMap.
pub const NAME: &str = "multicluster-mesh-own-root";
/// The link agent's subcommand, and the `component` label.
pub const COMPONENT: &str = "own-root";

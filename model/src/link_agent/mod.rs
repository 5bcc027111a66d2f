//! What the link agent decides, on the cluster whose istiod it serves.
//!
//! The hub lists a credential per source. The link agent tries it ([`proof`]) and keeps what worked in a last-good
//! Secret ([`plan`]). The relay forwards istiod's [`request`]s with that alone, so nothing that the hub sends can cut a
//! working link. A remote secret points istiod at the relay, and the [`report`] tells the hub what the probes, the
//! relays' [`traffic`] and the [`gateway`] checks have shown.

pub mod admission;
mod ca_guard;
pub mod cacerts;
pub mod config_maps;
pub mod gateway;
pub mod hop;
pub mod inventory;
pub mod istio;
mod kubeconfig;
mod list;
mod local_ca;
pub mod no_proxy;
pub mod nodes;
pub mod objects;
pub mod outage;
pub mod plan;
pub mod proof;
mod remote;
pub mod report;
pub mod request;
mod sealed;
pub mod secrets;
pub mod traffic;
pub mod write;

pub use kubeconfig::RELAY_SERVER_NAME;

#[cfg(test)]
mod tests;

//! A fleet of real processes on loopback, for the tests, the demo and the benchmark.
//!
//! A [`Sandbox`] has an etcd and a kube-apiserver for the hub and for each spoke, the chart installed
//! by helm, and our binaries running as their Deployments say. Other people's agents are
//! replaced by the [`standin`]s.

pub mod audit;
pub mod container;
pub mod controller;
pub mod crds;
pub mod etcd;
pub mod fleet;
pub mod install;
pub mod kinds;
pub mod leaks;
pub mod links;
pub mod mesh;
pub mod objects;
pub mod pages;
pub mod pki;
mod pool;
pub mod process;
pub mod proxy;
pub mod real_istiod;
pub mod sandbox;
pub mod server;
mod settle;
pub mod standin;
pub mod tools;
pub mod trust;
pub mod wait;
pub mod webhook;

pub use sandbox::{Options, Sandbox};
pub use wait::until;

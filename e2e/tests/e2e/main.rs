//! End-to-end tests. Each has a sandbox to itself, and ends with the checks in `Sandbox::check`.

mod addon;
mod admission;
mod applier;
mod bad_members;
mod chaos;
mod chart;
mod cleanup;
mod connect_proxy;
mod control_plane;
mod control_plane_changes;
mod crd;
mod discovery;
mod docs;
mod enablement;
mod endpoints;
mod examples;
mod gateways;
mod harmless;
mod input;
mod kubeconfigs;
mod layers;
mod leadership;
mod lifecycle;
mod links;
mod lost_namespace;
mod members;
mod mixed_fleet;
mod monitoring;
mod observed;
mod old_hub;
mod operator;
mod operator_health;
mod orphan;
mod outages;
mod own_root;
mod plugin;
mod policy;
mod published;
mod quiet;
mod reader;
mod refusals;
mod relay;
mod restore;
mod restore_orders;
mod revocation;
mod rights;
mod root_rotation;
mod scale;
mod sealing;
mod standins;
mod status;
mod stuck_writes;
mod tenants;
mod tokens;
mod topology;
mod trust;
mod undecodable;
mod upgrade;
mod withdrawal;

mod prelude {
    pub use anyhow::{Context, Result, ensure};
    pub use mesh_api::{controllers::Controller, labels, link, publisher, spec::Mode};
    pub use mesh_e2e::{
        Options, Sandbox, check,
        controller::Launch,
        install::NAMESPACE as OUR_NAMESPACE,
        kinds::*,
        mesh::{Mesh, read_endpoints},
        objects::{decode, encode, items, name, text},
        until,
    };
    pub use serde_json::{Value, json};

    pub const ABC: &[&str] = &["a", "b", "c"];

    /// The links and remote secrets that were ever withdrawn, as `reader<source`.
    pub fn withdrawn(sandbox: &Sandbox) -> Vec<String> {
        let all = sandbox.agents.withdrawals().into_iter();
        all.filter_map(|gone| Some(format!("{}<{}", gone.cluster, gone.source?))).collect()
    }

    pub async fn settle(sandbox: &Sandbox) -> Result<()> {
        sandbox.settle().await
    }

    /// Kubernetes keeps times to the second.
    pub async fn second_after(time: jiff::Timestamp) -> Result<()> {
        until("the next second", async || check!(jiff::Timestamp::now().as_second() > time.as_second())).await
    }

    /// The message of a request that had to fail.
    pub fn refusal<T>(result: Result<T>) -> String {
        format!("{:#}", result.err().expect("it was not refused"))
    }

    #[track_caller]
    pub fn assert_has(text: &str, part: &str) {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

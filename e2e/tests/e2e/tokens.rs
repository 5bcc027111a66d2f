//! Tokens that are short, that expire, that churn and that vanish.

use crate::prelude::*;
use jiff::Timestamp;
use mesh_api::staged::{NOT_AFTER, NOT_BEFORE};
use std::time::{Duration, Instant};

#[tokio::test]
async fn status_shows_the_real_expiry_and_turns_false_at_it() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            sandbox.agents.change("a", |agent| agent.token_cap = Some(Duration::from_secs(86_400))).await;
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            let staged = mesh.staged("a", "remote-secret").await?;
            let [from, to] = [NOT_BEFORE, NOT_AFTER]
                .map(|key| text(&staged["metadata"]["annotations"][key]).parse::<Timestamp>().unwrap());
            assert_eq!(to.duration_since(from).as_hours(), 24);
            mesh.explains_of("a", "TokenIssued", "Issued", &to.to_string()).await?;
            let series =
                r#"token_expiry_timestamp_seconds{mesh_namespace="team",mesh="prod",managed_cluster="a"}"#;
            assert_eq!(sandbox.replica(Controller::Secret)?.metric(series).await?, to.as_second() as f64);

            sandbox.agents.change("a", |agent| agent.token_cap = Some(Duration::from_secs(10))).await;
            sandbox.rotate("a").await?;
            sandbox.agents.change("a", |agent| agent.token_agent = false).await;
            for type_ in ["TokenIssued", "RemoteSecretReady"] {
                mesh.says_of("a", type_, "TokenExpired").await?;
            }
            mesh.says("Ready", "TokenExpired").await?;
            assert_eq!(withdrawn(sandbox), [""; 0]);

            sandbox.agents.change("a", |agent| (agent.token_agent, agent.token_cap) = (true, None)).await;
            mesh.converged(ABC).await
        })
        .await
}

#[tokio::test]
async fn a_token_that_is_rewritten_all_the_time_is_coalesced() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            let (mark, began) = (sandbox.audit.mark()?, Instant::now());
            until("a token held back", async || {
                for _ in 0..20 {
                    sandbox.rotate("a").await?;
                }
                let message = mesh.condition("SecretsReady").await?.message;
                check!(message.contains("changes very often"), "{message}")
            })
            .await?;
            let seconds = began.elapsed().as_secs();
            mesh.converged(ABC).await?;
            let writes = sandbox.audit.writes_since(mark)?;
            let to_b = writes.iter().filter(|write| write.object_ref.namespace == "b").count();
            // The first two tokens and the last go out anyway. The others are a second apart at least.
            let allowed = 3 + usize::try_from(seconds)?;
            assert!((1..=allowed).contains(&to_b), "{to_b} writes in {seconds} s");
            Ok(())
        })
        .await
}

#[tokio::test]
async fn peers_keep_a_source_that_is_offline_or_has_lost_its_token() -> Result<()> {
    Options::hub_only(ABC)
        .run_in_both_modes(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            let before = mesh.held_by("c").await?;

            sandbox.set_online("a", false).await?;
            sandbox.agents.change("b", |agent| agent.token_agent = false).await;
            sandbox.hub.within(SECRET, "b").delete(name(&sandbox.token_secret("b").await?)).await?;
            for type_ in ["TokenIssued", "AccessGranted", "PeersDelivered"] {
                mesh.says_of("a", type_, "ClusterUnreachable").await?;
            }
            mesh.says_of("b", "RemoteSecretReady", "TokenMissing").await?;
            sandbox.roll_out().await?;
            settle(sandbox).await?;
            assert!(mesh.held_by("c").await? == before);

            for cluster in ["a", "b"] {
                sandbox.set_online(cluster, true).await?;
            }
            mesh.converged(ABC).await?;
            assert_eq!(withdrawn(sandbox), [""; 0]);
            Ok(())
        })
        .await
}

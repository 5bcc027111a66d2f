//! Stands in for istiod's CA: it loads `cacerts`, and publishes the roots that it has loaded.

use super::Installation;
use crate::{kinds::SECRET, objects::decode, server::ApiServer};
use anyhow::Result;
use std::{sync::Arc, time::Duration};
use tokio::{task::JoinSet, time::sleep};

/// A real istiod waits for the kubelet, which takes up to a minute.
const LOOK_EVERY: Duration = Duration::from_millis(300);

/// What istiod does when the roots in `cacerts` change.
#[derive(Clone, Copy, PartialEq)]
pub enum Roots {
    /// It keeps those that it started with, as it does by default.
    Fixed,
    /// It takes a bundle that contains its last one or is contained in it, as with `ISTIO_MULTIROOT_MESH`.
    Reloaded,
}

/// It stops when dropped.
pub struct Authority {
    _task: JoinSet<()>,
}

impl Authority {
    /// `cacerts` must be there.
    pub async fn start(spoke: &Arc<ApiServer>, roots: Roots) -> Result<Self> {
        let (spoke, mut task) = (spoke.clone(), JoinSet::new());
        let mut loaded = read(&spoke).await?;
        publish(&spoke, &loaded).await?;
        if roots == Roots::Reloaded {
            task.spawn(async move {
                loop {
                    sleep(LOOK_EVERY).await;
                    let Ok(new) = read(&spoke).await else { continue };
                    let is_accepted = new != loaded && (new.contains(&loaded) || loaded.contains(&new));
                    if is_accepted && publish(&spoke, &new).await.is_ok() {
                        loaded = new;
                    }
                }
            });
        }
        Ok(Self { _task: task })
    }
}

async fn read(spoke: &ApiServer) -> Result<String> {
    decode(&spoke.within(SECRET, "istio-system").get("cacerts").await?["data"]["ca.crt"])
}

async fn publish(spoke: &ApiServer, roots: &str) -> Result<()> {
    Installation { roots: Some(roots.into()), ..Installation::fitting(&spoke.name) }.apply(spoke).await
}

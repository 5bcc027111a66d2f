//! The agent's race with the garbage collector.
//!
//! The real agent creates an orphaned `CreateOnly` object with an owner that does not exist, and removes
//! that owner in a second call. A garbage collector that looks in between deletes the object.

use crate::objects::{Objects, name};
use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::collections::HashMap;

/// Decides who wins, since chance would make every test flaky.
pub struct Race<'a> {
    /// How often the agent is to lose, by the object's name.
    pub to_lose: &'a HashMap<String, u32>,
    pub lost: &'a Mutex<HashMap<String, u32>>,
}

impl Race<'_> {
    pub async fn create_orphan(&self, objects: &Objects, manifest: &Value, owner: &Value) -> Result<Value> {
        let mut absent_owner = owner.clone();
        absent_owner["uid"] = "absent".into();
        let mut object = manifest.clone();
        // The owner that exists keeps the sandbox's real garbage collector out of the race.
        object["metadata"]["ownerReferences"] = json!([absent_owner, owner]);
        objects.create(&object).await?;
        if self.record_loss_if_due(name(manifest)) {
            objects.delete(name(manifest)).await?;
        }
        objects.patch(name(manifest), json!({"metadata": {"ownerReferences": null}})).await
    }

    fn record_loss_if_due(&self, name: &str) -> bool {
        let Some(&to_lose) = self.to_lose.get(name) else { return false };
        let mut lost = self.lost.lock();
        let losses = lost.entry(name.into()).or_default();
        let is_due = *losses < to_lose;
        if is_due {
            *losses += 1;
        }
        is_due
    }
}

//! Which Secret gives istiod a cluster ID.
//!
//! Of two Secrets with one ID istiod takes the first that it saw, and does not turn to the other when that one goes.
//! The only safe change is to delete or switch off all that have the ID, and then create one under a new name.
//!
//! | Beside ours, the ID is in | Then |
//! |---|---|
//! | Nothing | Ours is created once a gateway that it needs has an address, or replaced if it is wrong or has had a rival |
//! | The hub's secret, still in a work | Try ours in a dry run and wait, since the work agent would write it back |
//! | The hub's secret, no longer in a work | It is replaced, while the link works |
//! | A hand-made secret for this source, while we have none | It is switched off and never deleted, while the link works |
//! | Any other Secret | Wait, and report it |

use super::{
    inventory::{Inventory, Origin, OtherSecret, OwnRemote, SecretEntry, is_read_by_istiod},
    objects,
    secrets::Data,
    write::{Sequence, Write, delete_then},
};
use k8s_openapi::ByteString;
use mesh_api::ClusterName;

pub struct Wanted<'a> {
    pub source: &'a ClusterName,
    pub id: &'a str,
    pub kubeconfig: String,
    pub link_works: bool,
    /// The mesh installs a gateway on the source, and that has not been seen to have an address.
    pub lacks_gateway: bool,
    pub passed_dry_run: bool,
}

pub fn point_at_relay(inventory: &Inventory, settings_uid: &str, wanted: Wanted) -> Sequence {
    let Wanted { source, id, kubeconfig, link_works, lacks_gateway, passed_dry_run } = wanted;
    let data = Data::from([(id.to_owned(), ByteString(kubeconfig.into_bytes()))]);
    if !passed_dry_run && inventory.awaits_hub(id) {
        return vec![Write::DryRun(objects::remote_secret(settings_uid, source, id, data))];
    }

    let rivals = inventory.rivals(id);
    let may_replace = |rival: &&OtherSecret| match rival.origin {
        Origin::Hub => link_works && !inventory.settings.direct_secrets,
        Origin::HandMade => link_works && inventory.may_replace(rival, source, id),
        Origin::Unknown => false,
    };
    if !rivals.iter().all(may_replace) {
        return Sequence::new();
    }

    let ours = ours_for(inventory, id);
    // A dry run is made only for a secret that is about to take the place of another.
    let is_first = ours.is_empty() && rivals.is_empty() && !passed_dry_run;
    // Without the gateway, istiod would hand out pod addresses that nobody can reach.
    if is_first && lacks_gateway {
        return Sequence::new();
    }
    let contested = inventory.last_good.get(source).and_then(|stored| stored.notes.contested.as_ref());
    let is_right = |remote: &OwnRemote| {
        *remote.data == data
            && is_read_by_istiod(remote.entry)
            && contested != Some(&remote.entry.meta.key.name)
    };
    if rivals.is_empty() && matches!(ours[..], [only] if is_right(only)) {
        return Sequence::new();
    }

    // Our secrets go first. If we stop halfway, what is left must not look finished.
    let (hand_made, of_the_hub): (Vec<&OtherSecret>, Vec<_>) =
        rivals.iter().partition(|rival| rival.origin == Origin::HandMade);
    let to_delete = ours.iter().map(|remote| remote.entry).chain(of_the_hub.iter().map(|rival| rival.entry));
    let secret = objects::remote_secret(settings_uid, source, id, data);
    let switch_off = hand_made.iter().map(|rival| Write::SwitchOff(rival.entry.clone()));
    let mut sequence = delete_then(to_delete, switch_off.chain([Write::Create(secret.clone())]));
    if matches!(sequence.first(), Some(Write::Delete(_) | Write::SwitchOff(_))) {
        sequence.insert(0, Write::DryRun(secret));
    }
    sequence
}

/// The way back to `Direct`. To istiod, a Secret that gains the label is a new one.
pub fn hand_back(inventory: &Inventory, id: &str, direct: &SecretEntry) -> Sequence {
    let ours = ours_for(inventory, id);
    if direct.meta.deleting {
        return Sequence::new();
    }
    match (is_read_by_istiod(direct), ours.is_empty()) {
        (true, true) => Sequence::new(),
        // istiod may have passed the direct secret over for ours, and must see it arrive again.
        (true, false) => vec![Write::SwitchOff(direct.clone())],
        (false, _) => {
            delete_then(ours.iter().map(|remote| remote.entry), Some(Write::SwitchOn(direct.clone())))
        }
    }
}

/// Our remote secrets that have the ID, or whose source has since taken it.
fn ours_for<'a>(inventory: &'a Inventory, id: &str) -> Vec<&'a OwnRemote<'a>> {
    let has_id = |remote: &OwnRemote| remote.data.contains_key(id);
    let source_has_id =
        |remote: &OwnRemote| inventory.access(remote.source).is_some_and(|access| access.id == id);
    inventory.remotes.iter().filter(|remote| has_id(remote) || source_has_id(remote)).collect()
}

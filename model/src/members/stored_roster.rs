//! The roster as a ConfigMap.

use crate::base::{Body, Desired, Managed, Meta, View};
use k8s_openapi::api::core::v1::ConfigMap;
use mesh_api::roster::{self, DATA_KEY, ROSTER, Roster};
use mesh_api::{MeshKey, ObjectKey, labels};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// `None` if the ConfigMap cannot be read.
#[derive(PartialEq)]
pub struct StoredRoster(pub Option<Roster>);

impl View for StoredRoster {
    type Object = ConfigMap;
    const PAGE: u32 = 40;

    fn of(config_map: ConfigMap) -> Self {
        let data = config_map.data.unwrap_or_default();
        Self(data.get(DATA_KEY).and_then(|json| serde_json::from_str(json).ok()))
    }
}

#[derive(Serialize, Deserialize)]
pub struct RosterBody {
    data: BTreeMap<String, String>,
}

impl Body for RosterBody {}

impl Managed for StoredRoster {
    type Body = RosterBody;

    fn is_named_for(meta: &Meta, mesh: &MeshKey) -> bool {
        meta.key.name == roster::name(mesh)
    }
}

/// The ConfigMap is shared, since another controller becomes the roster's writer when one is switched on or off.
pub fn desired(namespace: &str, mesh: &MeshKey, roster: &Roster) -> Desired<StoredRoster> {
    let data = [(DATA_KEY.to_owned(), serde_json::to_string(roster).unwrap_or_default())].into();
    Desired::new(ObjectKey::namespaced(namespace, roster::name(mesh)), None, RosterBody { data })
        .label(labels::CONTENT, ROSTER)
        .backed_up()
        .shared()
}

//! The work agent's four update strategies, and its idea of ownership.

use kube::core::{ApiResource, GroupVersionKind};
use mesh_api::ocm::work::{ManifestConfig, Propagation, ResourceId, Strategy, WorkSpec};
use serde_json::Value;

pub const OWNER_KIND: &str = "AppliedManifestWork";

/// What names a manifest's object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Header {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

/// What the agent does with one manifest.
pub enum Write {
    Nothing,
    Create,
    /// The object stays as it is, and only gains or loses the work as its owner.
    Adopt,
    ServerSideApply {
        force: bool,
    },
    Replace(Value),
    DeleteAndCreate,
}

/// What the agent does with an object that its work no longer has.
pub enum Release {
    Leave,
    SetOwners(Vec<Value>),
    Delete,
}

impl Header {
    pub fn of(manifest: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            api_version: text(&manifest["apiVersion"]),
            kind: text(&manifest["kind"]),
            namespace: text(&manifest["metadata"]["namespace"]),
            name: text(&manifest["metadata"]["name"]),
        }
    }

    pub fn resource(&self) -> ApiResource {
        let (group, version) = self.api_version.split_once('/').unwrap_or(("", &self.api_version));
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &self.kind))
    }

    pub fn id(&self) -> ResourceId {
        let ApiResource { group, plural, .. } = self.resource();
        ResourceId { group, resource: plural, namespace: self.namespace.clone(), name: self.name.clone() }
    }
}

pub fn config_for<'a>(spec: &'a WorkSpec, id: &ResourceId) -> Option<&'a ManifestConfig> {
    spec.manifest_configs.iter().find(|config| config.resource_identifier == *id)
}

pub fn write_for(spec: &WorkSpec, id: &ResourceId, manifest: &Value, live: Option<&Value>) -> Write {
    // An identifier that matches nothing silently means `Update`.
    let strategy = config_for(spec, id).map(|config| config.update_strategy.clone()).unwrap_or_default();
    match (strategy.type_, live) {
        (Strategy::ReadOnly, _) => Write::Nothing,
        (Strategy::ServerSideApply, _) => {
            Write::ServerSideApply { force: strategy.server_side_apply.is_some_and(|options| options.force) }
        }
        (_, None) => Write::Create,
        (Strategy::CreateOnly, Some(_)) => Write::Adopt,
        (Strategy::Update, Some(live)) => update(manifest, live),
    }
}

/// Content is replaced whole. Labels and annotations are merged, and never removed.
fn update(manifest: &Value, live: &Value) -> Write {
    let secret_type = |secret: &Value| secret["type"].as_str().unwrap_or("Opaque").to_owned();
    if manifest["kind"] == "Secret"
        && (live["immutable"] == true || secret_type(live) != secret_type(manifest))
    {
        return Write::DeleteAndCreate;
    }
    let mut merged = manifest.clone();
    merged["metadata"] = live["metadata"].clone();
    for map in ["labels", "annotations"] {
        for (key, value) in manifest["metadata"][map].as_object().into_iter().flatten() {
            merged["metadata"][map][key] = value.clone();
        }
    }
    Write::Replace(merged)
}

/// Orphaning only means that the owner is left off now. Its rules match exactly.
pub fn is_owned(spec: &WorkSpec, id: &ResourceId) -> bool {
    let option = &spec.delete_option;
    match option.propagation_policy {
        Propagation::Foreground => true,
        Propagation::Orphan => false,
        Propagation::SelectivelyOrphan => {
            !option.selectively_orphans.iter().any(|orphans| orphans.orphaning_rules.contains(id))
        }
    }
}

pub fn owners(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"].as_array().map_or(&[], Vec::as_slice)
}

/// The object's new owners, or `None` if they are right already.
pub fn changed_owners(live: &Value, owner: &Value, is_owned: bool) -> Option<Vec<Value>> {
    if owners(live).contains(owner) == is_owned {
        return None;
    }
    let others = owners(live).iter().filter(|other| *other != owner);
    Some(others.chain(is_owned.then_some(owner)).cloned().collect())
}

/// The work's deleteOption no longer counts here, and an owner that is not a work is no protection.
pub fn release(live: &Value, owner: &Value) -> Release {
    match changed_owners(live, owner, false) {
        None => Release::Leave,
        Some(others) if others.iter().any(|other| other["kind"] == OWNER_KIND) => Release::SetOwners(others),
        Some(_) => Release::Delete,
    }
}

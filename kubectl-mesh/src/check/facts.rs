//! What the checks go by. Kinds and schemas come from discovery, which every user may read.

use crate::controllers::Installation;
use crate::fleet::VisibleFleet;
use crate::hub::{Hub, Seen};
use crate::issuer;
use anyhow::{Result, bail};
use futures::{StreamExt, TryStreamExt, stream};
use kube::Resource;
use mesh_api::MeshKey;
use mesh_api::cert_manager::Certificate;
use mesh_api::ocm::{
    addon::ManagedClusterAddOn,
    cluster::{ManagedCluster, ManagedClusterSet},
    msa::{ADDON_NAME, ManagedServiceAccount},
    work::ManifestWork,
};
use mesh_api::spec::MultiClusterMesh;
use mesh_model::{base::Mesh, members::preview::assume::meshes};
use serde_json::Value;
use std::collections::BTreeSet;

const ISSUERS_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Facts {
    pub has_ocm: bool,
    /// The OpenAPI document of ManifestWork, which shows OCM's age.
    pub work_schema: Option<Value>,
    pub has_accounts: bool,
    pub has_cert_manager: bool,
    pub has_meshes: bool,
    /// The clusters that have the managed-serviceaccount add-on. `None` if that is forbidden.
    pub addons: Option<BTreeSet<String>>,
    /// Each mesh that has an issuer, with that issuer and whether it exists, if that can be told.
    pub issuers: Vec<(MeshKey, String, Option<bool>)>,
    pub visible: VisibleFleet,
    pub installation: Installation,
}

impl Facts {
    pub async fn fetch(hub: &Hub) -> Result<Self> {
        let (has_clusters, has_sets, has_works, has_accounts, has_cert_manager, has_meshes) = futures::try_join!(
            serves::<ManagedCluster>(hub),
            serves::<ManagedClusterSet>(hub),
            serves::<ManifestWork>(hub),
            serves::<ManagedServiceAccount>(hub),
            serves::<Certificate>(hub),
            serves::<MultiClusterMesh>(hub),
        )?;
        let schema = format!("/openapi/v3/apis/{}", ManifestWork::api_version(&()));
        let by_name = format!("fieldSelector=metadata.name%3D{ADDON_NAME}");
        let namespaces = [hub.namespace.as_str()];
        let (schema, addons, visible, installation) = futures::try_join!(
            hub.get(&schema),
            hub.list::<ManagedClusterAddOn>(None, &by_name),
            VisibleFleet::fetch(hub, &namespaces, []),
            Installation::fetch(hub),
        )?;
        let with_issuer = meshes(&visible.fleet).filter(|mesh| mesh.spec.issuer().is_some());
        let look_up = async |mesh: &Mesh| {
            anyhow::Ok((mesh.key.clone(), issuer::name(mesh), issuer::exists(hub, mesh).await?))
        };
        let issuers = stream::iter(with_issuer).map(look_up).buffered(ISSUERS_AT_ONCE).try_collect().await?;
        let cluster = |addon: &Value| addon["metadata"]["namespace"].as_str().map(String::from);
        Ok(Self {
            has_ocm: has_clusters && has_sets && has_works,
            work_schema: match schema {
                Seen::Found(schema) => Some(schema),
                Seen::Missing | Seen::Forbidden => None,
            },
            has_accounts,
            has_cert_manager,
            has_meshes,
            addons: addons.map(|addons| addons.iter().filter_map(cluster).collect()),
            issuers,
            visible,
            installation,
        })
    }
}

async fn serves<K: Resource<DynamicType = ()>>(hub: &Hub) -> Result<bool> {
    match hub.get(&format!("/apis/{}", K::api_version(&()))).await? {
        Seen::Found(group) => {
            let mut resources = group["resources"].as_array().into_iter().flatten();
            Ok(resources.any(|resource| resource["name"] == *K::plural(&())))
        }
        Seen::Missing => Ok(false),
        Seen::Forbidden => bail!("you may not ask the hub which kinds it has; log in to it first"),
    }
}

//! The image and the configuration that each cluster's link agent and publisher are to have.
//!
//! | The first of these counts | For the image | For placement, resources and proxy |
//! |---|---|---|
//! | The cluster's annotation `agent-image` | Yes | |
//! | Its AddOnDeploymentConfig | Yes | Yes |
//! | Its annotation `image-registries` | Yes | |
//! | The chart | Yes | Yes |

use super::{AgentSettings, is_image};
use crate::base::Entry;
use crate::base::ocm::addon::{AddonConfig, Addons};
use crate::members::{Member, Pass};
use crate::work::rollout;
use mesh_api::ocm::addon::{self, DeploymentConfig, IMAGE_REGISTRIES, Mirror, PodConfig};
use mesh_api::records::ConfigRecord;
use mesh_api::{ClusterName, Digest, Finding, ObjectKey, Reason, labels};
use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

#[derive(Clone)]
pub struct AgentPod {
    pub image: String,
    pub config: Option<Arc<AddonConfig>>,
}

impl AgentPod {
    pub fn revision(&self) -> String {
        match self.config.as_ref().map(|config| &config.spec.pod).filter(|pod| **pod != PodConfig::default())
        {
            Some(pod) => rollout::revision(&(&self.image, pod)),
            None => rollout::revision(&self.image),
        }
    }
}

pub struct WantedPods<'a> {
    pub settings: &'a AgentSettings,
    by_cluster: HashMap<&'a ClusterName, Result<AgentPod, Finding>>,
    /// The configurations that clusters' own add-ons have named.
    pub records: BTreeMap<ClusterName, ConfigRecord>,
}

impl<'a> WantedPods<'a> {
    pub fn new(pass: &Pass<'a>, settings: &'a AgentSettings, addons: &Addons) -> Self {
        let (mut by_cluster, mut records) = (HashMap::new(), BTreeMap::new());
        let default = addons.on_hub.as_ref().and_then(|addon| addon.view.as_ref()?.default_config.as_ref());
        for member in pass.members() {
            let own = own_config(pass, member, addons);
            let config = own.as_ref().map(|(key, _)| *key).or(default).map(|key| read_config(key, addons));
            let pod = config.transpose().and_then(|config| {
                Ok(AgentPod {
                    image: image(settings, member, config.as_ref().map(|config| &config.spec))?,
                    config,
                })
            });
            by_cluster.insert(&member.name, pod);
            records.extend(own.map(|(_, record)| (member.name.clone(), record)));
        }
        Self { settings, by_cluster, records }
    }

    /// With an error, pods that are there stay as they are.
    pub fn of(&self, member: &Member) -> Result<&AgentPod, Finding> {
        match self.by_cluster.get(&member.name) {
            Some(pod) => pod.as_ref().map_err(Finding::clone),
            None => Err(Reason::ClusterNotFound.into()),
        }
    }

    pub fn lacks_a_config(&self) -> bool {
        self.by_cluster
            .values()
            .any(|pod| pod.as_ref().is_err_and(|cause| cause.reason == Reason::InvalidAddonConfig))
    }
}

/// What an add-on has named outlives that add-on, so that deleting it takes no mirror or proxy away.
fn own_config<'a>(pass: &Pass, member: &Member, addons: &'a Addons) -> Option<(&'a ObjectKey, ConfigRecord)> {
    let digest = |key: &ObjectKey| Digest::of(&key.to_string()).short();
    let entry = addons.of_clusters.get(&ObjectKey::namespaced(&member.name, addon::NAME));
    let addon_id = entry.map(|entry| format!("{:.8}", Digest::of(&entry.meta.uid).short()));
    let of_placements = addons.on_hub.as_ref().and_then(|addon| addon.view.as_ref());
    let record = pass.mesh.status.discovery.as_ref().and_then(|it| it.agent_configs.get(&member.name));
    // When a placement names another configuration, OCM takes a while to tell each add-on.
    let is_placed = |key: &&ObjectKey| {
        of_placements.is_some_and(|addon| addon.placement_configs.contains(key))
            || record.is_some_and(|record| record.config == digest(key))
    };
    let named = entry.and_then(|entry| {
        let addon = entry.view.as_ref()?;
        addon.config.as_ref().or(addon.reported_config.as_ref().filter(is_placed))
    });
    if let Some((key, addon)) = named.zip(addon_id.clone()) {
        return Some((key, ConfigRecord { config: digest(key), addon }));
    }
    let record = record?;
    let key =
        addons.configs.iter().map(|config| &config.meta.key).find(|key| digest(key) == record.config)?;
    (addon_id.as_ref() != Some(&record.addon)).then(|| (key, record.clone()))
}

fn read_config(key: &ObjectKey, addons: &Addons) -> Result<Arc<AddonConfig>, Finding> {
    let invalid =
        |why: &str| Reason::InvalidAddonConfig.because(format!("its AddOnDeploymentConfig {key} {why}"));
    let entry: &Entry<_> = addons
        .configs
        .get(key)
        .ok_or_else(|| invalid("is missing; create it, or stop naming it in the add-on"))?;
    let config = entry.view.clone().ok_or_else(|| invalid("cannot be read; correct it"))?;
    if !config.spec.pod.proxy_config.ca_bundle.is_empty() && config.proxy_ca.is_none() {
        return Err(invalid(
            "has no usable proxyConfig.caBundle; give just the proxy's CA, as PEM in base64",
        ));
    }
    Ok(config)
}

/// A cluster can write its annotations itself, so their image is only ever used on that cluster.
fn image(
    settings: &AgentSettings,
    member: &Member,
    config: Option<&DeploymentConfig>,
) -> Result<String, Finding> {
    let invalid =
        |key: &str, rule: &str| Reason::InvalidAnnotation.because(format!("annotation {key} must {rule}"));
    if let Some(image) = member.meta().annotation(labels::AGENT_IMAGE) {
        let rule = "be an image, such as registry.example.com/multicluster-mesh:0.3.0";
        return is_image(image).then(|| image.into()).ok_or_else(|| invalid(labels::AGENT_IMAGE, rule));
    }
    let image = settings.image.as_deref().ok_or_else(|| {
        Reason::AgentImageMissing.because(
            "the hub has no image for the link agent; set the chart's agent.image to one that the clusters can pull, \
             or spec.security.discovery.mode to Direct",
        )
    })?;
    if let Some(config) = config.filter(|config| !config.registries.is_empty()) {
        return mirrored(image, &config.registries).ok_or_else(|| {
            Reason::InvalidAddonConfig.because(
                "a mirror in its AddOnDeploymentConfig gives no image; write it as registry.example.com/path",
            )
        });
    }
    let annotated = member.cluster.view.as_ref().map_or(Some(&[][..]), |cluster| cluster.mirrors.as_deref());
    annotated.and_then(|mirrors| mirrored(image, mirrors)).ok_or_else(|| {
        invalid(
            IMAGE_REGISTRIES,
            r#"be JSON of at most 16 KiB, such as {"registries":[{"mirror":"mirror.example.com"}]}"#,
        )
    })
}

/// As in OCM, the last mirror that changes the image counts.
fn mirrored(image: &str, mirrors: &[Mirror]) -> Option<String> {
    let rename = |entry: &Mirror| {
        let [source, mirror] = [&entry.source, &entry.mirror].map(|text| text.trim().trim_end_matches('/'));
        let renamed = match source {
            "" => format!("{mirror}/{}", image.rsplit('/').next()?),
            _ => format!("{mirror}{}", image.strip_prefix(source)?),
        };
        Some(renamed.trim_start_matches('/').to_owned()).filter(|renamed| renamed != image)
    };
    Some(mirrors.iter().rev().find_map(rename).unwrap_or_else(|| image.into()))
        .filter(|image| is_image(image))
}

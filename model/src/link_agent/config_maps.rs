//! The ConfigMaps of the control-plane namespace, as the link agent sees them.
//!
//! Parse errors are dropped, since they quote their input.

use super::traffic::Flows;
use crate::base::{Certificates, View};
use k8s_openapi::api::core::v1::ConfigMap;
use mesh_api::istio::{INJECTOR, PUBLISHED_ROOTS};
use mesh_api::link::{self, AgentConfig, AgentReport};
use serde::Deserialize;
use std::collections::BTreeMap;

pub const MESH_CONFIG: &str = "istio";

#[derive(Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "a namespace has few, and each is behind an Arc")]
pub enum LocalConfigMap {
    Settings(AgentConfig),
    Report(AgentReport),
    /// By pod.
    Traffic(BTreeMap<String, Flows>),
    MeshConfig(MeshConfig),
    Injector {
        network: String,
    },
    Roots {
        fingerprints: Vec<String>,
    },
    /// The ConfigMap is of no interest, or unreadable.
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MeshConfig {
    pub trust_domain: Option<String>,
    pub trust_domain_aliases: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct InjectorValues {
    global: GlobalValues,
}

#[derive(Deserialize)]
struct GlobalValues {
    network: String,
}

impl View for LocalConfigMap {
    type Object = ConfigMap;
    const PAGE: u32 = 50;

    fn of(config_map: ConfigMap) -> Self {
        read(&config_map).unwrap_or(Self::Other)
    }
}

/// The roots that istiod hands to its workloads.
pub fn published_roots(config_map: &ConfigMap) -> Option<Certificates> {
    Certificates::from_pem(config_map.data.as_ref()?.get("root-cert.pem")?.as_bytes())
}

fn read(config_map: &ConfigMap) -> Option<LocalConfigMap> {
    let data = config_map.data.as_ref()?;
    Some(match config_map.metadata.name.as_deref()? {
        link::AGENT => LocalConfigMap::Settings(serde_json::from_str(data.get(link::SETTINGS_KEY)?).ok()?),
        link::REPORT => LocalConfigMap::Report(serde_json::from_str(data.get(link::REPORT_KEY)?).ok()?),
        link::TRAFFIC => {
            let decode =
                |(pod, text): (&String, &String)| Some((pod.clone(), serde_json::from_str(text).ok()?));
            LocalConfigMap::Traffic(data.iter().filter_map(decode).collect())
        }
        PUBLISHED_ROOTS => {
            LocalConfigMap::Roots { fingerprints: published_roots(config_map)?.fingerprints() }
        }
        name if name.starts_with(INJECTOR) => {
            let values: InjectorValues = serde_json::from_str(data.get("values")?).ok()?;
            LocalConfigMap::Injector { network: values.global.network }
        }
        name if name.starts_with(MESH_CONFIG) => {
            LocalConfigMap::MeshConfig(serde_saphyr::from_str(data.get("mesh")?).ok()?)
        }
        _ => return None,
    })
}

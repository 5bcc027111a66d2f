//! The proxy that a cluster's istiod injects.
//!
//! The gateway's Deployment names that image itself. With `auto` its pods would get whatever some istiod had when
//! they were made, be pulled at every start, and fail any policy that allows only some registries.

use crate::base::Observed;
use crate::discovery::agent::is_image;
use mesh_api::ocm::work::ManifestConfig;
use mesh_api::spec::Values;
use serde_json::Value;

const VALUES: &str = "values";
const VARIANTS: [&str; 2] = ["-debug", "-distroless"];

pub struct Proxy {
    pub image: String,
    pub pull_policy: String,
}

pub fn ask(injector: &mut ManifestConfig) {
    injector.feed_back(VALUES, ".data.values");
}

impl Proxy {
    /// `injector` has the chart's defaults and the operator's own images, which the hub cannot know.
    pub fn of(injector: &Observed, users: &Values) -> Self {
        let merged: Values =
            injector.value(VALUES).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let variant = users.text(&["meshConfig", "defaultConfig", "image", "imageType"]);
        Self {
            // Values that are too large to be fed back leave the choice to istiod.
            image: image(&merged, variant).filter(|image| is_image(image)).unwrap_or("auto".into()),
            pull_policy: users.text(&["global", "imagePullPolicy"]).unwrap_or("IfNotPresent").into(),
        }
    }
}

fn image(merged: &Values, variant: Option<&str>) -> Option<String> {
    let name = merged.text(&["global", "proxy", "image"]).unwrap_or("proxyv2");
    if name.contains('/') {
        return Some(name.into());
    }
    let tag = match merged.get(&["global", "tag"])? {
        Value::String(tag) => tag.clone(),
        number => number.to_string(),
    };
    let plain_tag = VARIANTS.iter().find_map(|suffix| tag.strip_suffix(suffix)).unwrap_or(&tag);
    let tag = match variant.or(merged.text(&["global", "variant"])) {
        None => tag.clone(),
        Some("default") => plain_tag.into(),
        Some(variant) => format!("{plain_tag}-{variant}"),
    };
    Some(format!("{}/{name}:{tag}", merged.text(&["global", "hub"])?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_image_is_the_one_that_istiod_would_inject() {
        for (global, variant, expected) in [
            (json!({"hub": "h", "tag": "1", "variant": ""}), None, Some("h/proxyv2:1")),
            (json!({"hub": "h", "tag": 7, "proxy": {"image": "p"}}), None, Some("h/p:7")),
            (
                json!({"hub": "h", "tag": "1-debug", "variant": "distroless"}),
                None,
                Some("h/proxyv2:1-distroless"),
            ),
            (
                json!({"hub": "h", "tag": "1-debug", "variant": "distroless"}),
                Some("default"),
                Some("h/proxyv2:1"),
            ),
            (
                json!({"hub": "h", "tag": "1", "proxy": {"image": "m/p@sha256:0"}}),
                Some("debug"),
                Some("m/p@sha256:0"),
            ),
            (json!({}), None, None),
        ] {
            let merged = serde_json::from_value(json!({"global": global})).unwrap();
            assert_eq!(image(&merged, variant).as_deref(), expected);
        }
    }
}

//! The claim on an `Istio` or an `IstioCNI`. An annotation shows which spec it was given, and its generation whether
//! someone has edited that since.

use crate::base::Observed;
use crate::work::claim::{self, Claim, Content, Found};
use mesh_api::ocm::work::{JsonPath, ManifestConfig};
use serde::{Deserialize, Serialize};

pub const DIGEST_KEY: &str = "mesh.open-cluster-management.io/digest";

// The names of the feedback values.
const DIGEST: &str = "digest";
pub const GENERATION: &str = "generation";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claimed {
    #[serde(rename = "hold")]
    pub claim: Claim,
    /// The digest of the object in the work.
    pub digest: String,
    /// The object's generation when it was last seen to be as we wrote it.
    generation: Option<String>,
}

pub fn ask(config: &mut ManifestConfig) -> &mut ManifestConfig {
    claim::ask_for_owner(config)
        .feed_back(DIGEST, &JsonPath::annotation(DIGEST_KEY))
        .feed_back(GENERATION, ".metadata.generation")
}

impl Claimed {
    /// `digest` is the digest of the object that we want.
    pub fn next(&self, found: Found, observed: Option<&Observed>, digest: String) -> Self {
        let content = match observed {
            _ if digest != self.digest => Content::JustChanged,
            Some(observed) if self.is_current(observed) => Content::Current,
            _ => Content::Outdated,
        };
        let claim = self.claim.next(found, content);
        let generation = match (claim, found, content) {
            (Claim::Rest, Found::Ours, Content::Current) => {
                observed.and_then(|object| object.value(GENERATION)).map(Into::into)
            }
            (Claim::Rest, Found::Unknown, _) => self.generation.clone(),
            _ => None,
        };
        Self { claim, digest, generation }
    }

    pub fn is_current(&self, observed: &Observed) -> bool {
        let is_edited = self.generation.is_some() && observed.value(GENERATION) != self.generation.as_deref();
        observed.value(DIGEST) == Some(&self.digest) && !is_edited
    }
}

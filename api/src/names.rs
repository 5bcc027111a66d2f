//! Keys, and the names we give to objects. The names are stored on hubs, so they never change.

use crate::digest::Digest;
use kube::Resource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::{borrow::Borrow, fmt, ops::Deref};

/// A kind whose group, version and plural are known without discovery.
pub trait Kind: Resource<DynamicType = ()> {}

impl<K: Resource<DynamicType = ()>> Kind for K {}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MeshKey {
    pub namespace: String,
    pub name: String,
}

impl From<&ObjectKey> for MeshKey {
    fn from(mesh: &ObjectKey) -> Self {
        Self::new(mesh.namespace(), &mesh.name)
    }
}

impl MeshKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }

    /// The name of a member's first ManagedServiceAccount. Two meshes can run together here,
    /// which membership refuses.
    pub fn reader_name(&self) -> String {
        format!("{}-{}-istio-reader", self.namespace, self.name)
    }

    /// A name for `purpose` that no other mesh shares. At most 63 characters and the purpose.
    pub fn name_for(&self, purpose: &str) -> String {
        format!("{}-{purpose}", unique_name(&[&self.namespace, &self.name]))
    }

    /// The same, for what a mesh has once per cluster in one namespace.
    pub fn name_for_cluster(&self, cluster: &ClusterName, purpose: &str) -> String {
        format!("{}-{purpose}", unique_name(&[&self.namespace, &self.name, cluster]))
    }
}

/// Readable in front, unique through the digest behind.
fn unique_name(parts: &[&str]) -> String {
    let readable: String = parts.join("-").replace('.', "-").chars().take(46).collect();
    format!("{}-{}", readable.trim_end_matches('-'), Digest::of(parts).short())
}

impl fmt::Display for MeshKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The name of a ManagedCluster, and so of its namespace on the hub.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ClusterName(String);

impl From<&str> for ClusterName {
    fn from(name: &str) -> Self {
        Self(name.to_owned())
    }
}

impl Deref for ClusterName {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for ClusterName {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Where an object is. Prints as `namespace/name`, or `name` when cluster-scoped.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub namespace: Option<String>,
    pub name: String,
}

impl ObjectKey {
    pub fn namespaced(namespace: &str, name: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), name: name.into() }
    }

    pub fn global(name: &str) -> Self {
        Self { namespace: None, name: name.into() }
    }

    pub fn namespace(&self) -> &str {
        self.namespace.as_deref().unwrap_or_default()
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_dns_subdomain(text)
}

/// The rule for the names of most kinds: DNS labels with dots between them.
pub fn is_dns_subdomain(text: &str) -> bool {
    let is_part = |part: &str| {
        part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
            && !part.is_empty()
            && !part.starts_with('-')
            && !part.ends_with('-')
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, test_runner::RngSeed};

    const LABEL: &str = "[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?";
    const DOTTED: &str = "[a-z0-9]{1,30}([-.][a-z0-9]{1,15}){0,2}";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn names_are_valid(namespace in LABEL, name in DOTTED, cluster in LABEL) {
            let mesh = MeshKey::new(&namespace, &name);
            for name in [mesh.name_for("x"), mesh.name_for_cluster(&cluster.as_str().into(), "x")] {
                prop_assert!(is_dns_label(name.strip_suffix("-x").unwrap()), "{name}");
            }
            prop_assert!(mesh.reader_name().len() <= 253);
        }

        #[test]
        fn names_differ_wherever_the_dashes_fall(a in "[a-z]{1,30}", b in "[a-z]{1,30}", c in "[a-z]{1,30}") {
            let (ab, bc) = (format!("{a}-{b}"), format!("{b}-{c}"));
            prop_assert_ne!(MeshKey::new(&ab, &c).name_for("x"), MeshKey::new(&a, &bc).name_for("x"));
            prop_assert_ne!(
                MeshKey::new(&a, &bc).name_for("x"),
                MeshKey::new(&a, &format!("{b}.{c}")).name_for("x")
            );
            prop_assert_ne!(
                MeshKey::new("n", &ab).name_for_cluster(&c.as_str().into(), "x"),
                MeshKey::new("n", &a).name_for_cluster(&bc.as_str().into(), "x")
            );
        }

        #[test]
        fn names_differ_past_the_readable_part(long in "[a-z]{63}", a in LABEL, b in LABEL) {
            prop_assume!(a != b);
            prop_assert_ne!(MeshKey::new(&long, &a).name_for("x"), MeshKey::new(&long, &b).name_for("x"));
        }
    }

    #[test]
    fn names_stay_the_same_across_releases() {
        let mesh = MeshKey::new("team", "prod");
        assert_eq!(mesh.reader_name(), "team-prod-istio-reader");
        assert_eq!(mesh.name_for("rbac"), "team-prod-ab0ac7d8bddb5b51-rbac");
        assert_eq!(mesh.name_for_cluster(&"east".into(), "ca"), "team-prod-east-06a51d75f0224915-ca");
    }
}

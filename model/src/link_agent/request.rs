//! Which requests the relay forwards, and as what.
//!
//! Nothing of the caller's text reaches a source as it came. The path must equal a listed one byte for byte,
//! and the query is built anew, so no two parsers can disagree on what was asked.

use mesh_api::link::{COLLECTIONS, NO_SUCH_NAME, Scope};
use std::collections::BTreeMap;
use url::form_urlencoded;

const FIELD_SELECTOR: &str = "fieldSelector";
const PARAMETERS: &[&str] = &[
    "allowWatchBookmarks",
    "continue",
    FIELD_SELECTOR,
    "labelSelector",
    "limit",
    "resourceVersion",
    "resourceVersionMatch",
    "sendInitialEvents",
    "timeout",
    "timeoutSeconds",
    "watch",
];

/// Splits `/clusters/<source>/<rest>` into the source and `/<rest>`.
pub fn split_source(path: &str) -> Option<(&str, &str)> {
    let named = path.strip_prefix("/clusters/")?;
    Some(named.split_at(named.find('/')?))
}

/// The paths that may be read of a source.
pub struct AllowedPaths {
    scopes: BTreeMap<String, Scope>,
}

/// Whether a request with this query is a watch.
pub fn is_watch(query: &str) -> bool {
    let first = form_urlencoded::parse(query.as_bytes()).find(|(name, _)| name == "watch");
    first.is_some_and(|(_, value)| ["true", "1"].contains(&&*value))
}

impl AllowedPaths {
    /// `namespace` is the control plane's, which istiod takes to be the same on its peers.
    pub fn new(namespace: &str) -> Self {
        let mut scopes = BTreeMap::new();
        for collection in COLLECTIONS {
            for version in collection.versions {
                if collection.scope == Scope::ControlPlane {
                    scopes.insert(collection.path(version, None), Scope::Nothing);
                    scopes.insert(collection.path(version, Some(namespace)), collection.scope);
                } else {
                    scopes.insert(collection.path(version, None), collection.scope);
                }
            }
        }
        Self { scopes }
    }

    /// The path and query to ask the source for. `None` refuses the request.
    pub fn rewrite(&self, path: &str, query: &str) -> Option<String> {
        let (path, scope) = self.scopes.get_key_value(path)?;
        let mut parameters = BTreeMap::new();
        for (name, value) in form_urlencoded::parse(query.as_bytes()) {
            if PARAMETERS.contains(&name.as_ref()) {
                // An API server also takes the first of several.
                parameters.entry(name).or_insert(value);
            }
        }
        if *scope == Scope::Nothing {
            parameters.insert(FIELD_SELECTOR.into(), format!("metadata.name={NO_SUCH_NAME}").into());
        }
        if parameters.is_empty() {
            return Some(path.clone());
        }
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        Some(format!("{path}?{query}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTHING: &str = "fieldSelector=metadata.name%3Dmulticluster-mesh%3Anone";

    #[test]
    fn a_query_is_rebuilt_from_known_parameters() {
        let allowed = AllowedPaths::new("mesh");
        for (path, query, expected) in [
            ("/api/v1/pods", "", ""),
            ("/api/v1/pods", "watch=true&pretty=1&limit=5&limit=6", "limit=5&watch=true"),
            (
                "/api/v1/pods",
                "fieldSelector=status.phase%21%3DFailed",
                "fieldSelector=status.phase%21%3DFailed",
            ),
            ("/api/v1/pods", "limit=1;dryRun=All", "limit=1%3BdryRun%3DAll"),
            ("/api/v1/secrets", "", NOTHING),
            ("/api/v1/secrets", "fieldSelector=a&field%53elector=b", NOTHING),
            ("/api/v1/configmaps", "fieldSelector=metadata.name%3Distio", NOTHING),
            ("/api/v1/namespaces/mesh/configmaps", "fieldSelector=a", "fieldSelector=a"),
            ("/apis/networking.istio.io/v1alpha3/workloadentries", "", ""),
        ] {
            let expected = format!("{path}?{expected}");
            assert_eq!(allowed.rewrite(path, query).as_deref(), Some(expected.trim_end_matches('?')));
        }
    }

    #[test]
    fn any_other_path_is_refused() {
        for path in [
            "/",
            "/version",
            "/api/v1/pods/",
            "//api/v1/pods",
            "/api/v1/%70ods",
            "/api/v1/pods/../secrets",
            "/api/v1/./pods",
            "/api/v1/watch/secrets",
            "/api/v1/nodes/a",
            "/api/v1/nodes/a/proxy",
            "/api/v1/namespaces/mesh/secrets",
            "/api/v1/namespaces/other/configmaps",
            "/api/v1/namespaces/mesh/configmaps/istio",
        ] {
            assert_eq!(AllowedPaths::new("mesh").rewrite(path, ""), None, "{path}");
        }
    }
}

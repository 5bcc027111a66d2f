use super::{
    applied,
    documents::{Documents, parse},
    render,
    view::Preview,
};
use crate::fleet::entries;
use crate::samples::*;
use insta::assert_snapshot;
use mesh_api::MeshKey;
use mesh_model::members::Fleet;
use serde_json::json;

const FILE: &str = "---
# Nothing but a comment.
---
apiVersion: v1
kind: Secret
metadata: {name: key}
---
apiVersion: mesh.open-cluster-management.io/v1alpha1
kind: MultiClusterMesh
metadata:
  name: prod
spec:
  clusterSet: fleet
";

fn read(bytes: &[u8]) -> anyhow::Result<Documents> {
    Documents::sort(parse(bytes)?, "team")
}

#[test]
fn a_file_is_read_however_it_was_saved() {
    let windows = format!("\u{feff}{}", FILE.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let list = json!({"kind": "List", "items": parse(FILE.as_bytes()).unwrap()}).to_string();
    for bytes in [FILE.as_bytes(), windows.as_bytes(), &utf16, list.as_bytes()] {
        let documents = read(bytes).unwrap();
        assert_eq!(documents.meshes[&MeshKey::new("team", "prod")]["spec"], json!({"clusterSet": "fleet"}));
        assert_eq!(documents.skipped, ["Secret/key"]);
    }
}

#[test]
fn a_bad_file_is_refused_without_being_quoted() {
    for (text, expected) in [
        (String::new(), "no document is a MultiClusterMesh"),
        ("just words".into(), "has no kind"),
        (FILE.repeat(2), "given twice"),
        (FILE.replace("name: prod", "name: ../secrets"), "a name has only"),
        (FILE.replace("v1alpha1", "v2"), "needs apiVersion"),
        (FILE.replace("spec:", "sepc:"), "has no spec"),
        ("password: hunter2\nkind: [".into(), "line 2"),
    ] {
        let error = read(text.as_bytes()).err().unwrap().to_string();
        assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn adds_changes_and_withdrawals() {
    let stored = mesh(&["a", "b", "c"], &[]);
    let trust = json!({"trust": {"certManager": {"issuerRef": {"name": "root"}}}});
    let typo = json!({"matchLabels": {"evn": "prod"}});
    let cases = [
        ("prod", json!({"clusterSet": "fleet"}), false),
        ("prod", json!({"clusterSet": "fleet", "security": trust}), false),
        ("prod", json!({"clusterSet": "fleet", "clusterSelector": typo}), false),
        ("prod", json!({"clusterSet": "fleet", "clusterSelector": typo}), true),
        ("rival", json!({"clusterSet": "fleet"}), false),
    ];
    let previews = cases.map(|(name, spec, are_clusters_hidden)| {
        let (mut visible, mut edited) = (fleet(&stored), stored.clone());
        visible.hidden.clusters = are_clusters_hidden;
        edited["spec"] = spec;
        if name != "prod" {
            edited["metadata"]["name"] = name.into();
            edited["status"].take();
        }
        let edit = Fleet { meshes: entries([&edited]), ..Fleet::default() };
        Preview::of(&visible, &edit, &Default::default(), Vec::new(), now())
    });
    assert_eq!(previews.each_ref().map(|preview| preview.differs), [false, true, true, true, true]);
    assert_snapshot!(previews.map(|preview| render::page(&preview).text()).join("---\n"));
}

#[test]
fn a_patched_field_stays_only_where_kubectl_apply_would_keep_it() {
    let last = json!({"spec": {"clusterSet": "fleet", "rollout": {"minReady": "1m"}, "topology": {}}});
    let spec =
        json!({"clusterSet": "fleet", "rollout": {"minReady": "1m", "maxConcurrency": 2}, "topology": {}});
    let file = json!({"spec": {"clusterSet": "edge", "rollout": {}}});
    let mut stored = json!({"spec": spec});
    assert_eq!(applied::spec(&stored, &file), file["spec"]);
    stored["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
        last.to_string().into();
    assert_eq!(
        applied::spec(&stored, &file),
        json!({"clusterSet": "edge", "rollout": {"maxConcurrency": 2}})
    );
    stored["metadata"]["managedFields"] = json!([{"operation": "Apply", "fieldsV1": {"f:spec": {}}}]);
    assert_eq!(applied::spec(&stored, &file), file["spec"]);
}

#[test]
fn an_annotation_goes_only_if_an_earlier_file_had_it() {
    let last = json!({"metadata": {"annotations": {"dropped": "1"}}}).to_string();
    let annotations =
        json!({"kubectl.kubernetes.io/last-applied-configuration": last, "dropped": "1", "by-hand": "2"});
    let (stored, file) = (
        json!({"metadata": {"annotations": annotations}}),
        json!({"metadata": {"annotations": {"new": "3"}}}),
    );
    let merged = applied::merged(&stored, &file, &["metadata", "annotations"]);
    assert_eq!(["dropped", "by-hand", "new"].map(|key| merged[key].as_str()), [None, Some("2"), Some("3")]);
}

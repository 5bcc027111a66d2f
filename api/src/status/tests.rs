use super::*;
use serde_json::{Value, json};

fn status(value: Value) -> MeshStatus {
    serde_json::from_value(value).unwrap()
}

#[test]
fn a_controller_replaces_its_own_part_and_nothing_else() {
    let ready = json!({
        "type": "Ready", "status": "True", "reason": "Ready", "lastTransitionTime": "2030-01-01T00:00:00Z",
    });
    let before =
        json!([{"clusterName": "b", "grant": {}}, {"clusterName": "c", "grant": {}, "staged": {"slot": 1}}]);
    let source = status(json!({
        "conditions": [ready],
        "readyClusters": "1/1",
        "clusterStatus": [{"clusterName": "a", "grant": {}, "staged": {"slot": 0}}],
    }));
    let after_rbac = json!([{"clusterName": "a", "grant": {}}, {"clusterName": "c", "staged": {"slot": 1}}]);
    let after_secret = json!([
        {"clusterName": "a", "staged": {"slot": 0}},
        {"clusterName": "b", "grant": {}},
        {"clusterName": "c", "grant": {}},
    ]);
    for (controller, expected) in [
        (Controller::Msa, json!({"clusterStatus": before})),
        (Controller::Rbac, json!({"clusterStatus": after_rbac})),
        (Controller::Secret, json!({"clusterStatus": after_secret})),
        (
            Controller::Manifestwork,
            json!({"conditions": [ready], "readyClusters": "1/1", "clusterStatus": before}),
        ),
    ] {
        let mut whole = status(json!({"clusterStatus": before}));
        whole.replace_part(controller, &source);
        assert_eq!(whole, status(expected), "{controller}");
    }
}

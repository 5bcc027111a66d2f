use super::*;
use serde_json::json;

#[test]
fn an_unknown_field_comes_back_with_its_writer_and_its_parent() {
    let status = |cluster| json!({"clusterStatus": [cluster]});
    let mut stored = status(json!({"clusterName": "a", "new": 1, "grant": {"custom": true, "new": 2}}));
    stored["new"] = 3.into();
    let manager = |controller: Controller, fields| {
        let fields = json!({"f:status": fields});
        json!({"manager": controller.manager(), "fieldsV1": fields})
    };
    let of_a = |fields| json!({"f:clusterStatus": {r#"k:{"clusterName":"a"}"#: fields}});
    let managers = [
        manager(Controller::Msa, json!({"f:new": {}})),
        manager(Controller::Rbac, of_a(json!({"f:grant": {}}))),
        manager(Controller::Secret, of_a(json!({"f:new": {}}))),
    ];
    let unknown = UnknownFields::of(&json!({"metadata": {"managedFields": managers}, "status": stored}));
    let a = status(json!({"clusterName": "a", "grant": {}}));
    let b = status(json!({"clusterName": "b", "grant": {}}));
    for (controller, written, expected) in [
        (Controller::Msa, &json!({}), &json!({"new": 3})),
        (Controller::Rbac, &a, &status(json!({"clusterName": "a", "grant": {"new": 2}}))),
        (Controller::Secret, &a, &status(json!({"clusterName": "a", "grant": {}, "new": 1}))),
        (Controller::Manifestwork, &a, &a),
        (Controller::Rbac, &b, &b),
    ] {
        let mut written = written.clone();
        unknown.restore_part(controller, &mut written);
        assert_eq!(written, *expected, "{controller}");
    }
    let mut whole = status(json!({"clusterName": "a", "grant": {"custom": true}}));
    unknown.restore_all(&mut whole);
    assert_eq!(whole, stored);
}

//! Parses objects that may be large, and that a cluster can nest as deeply as it likes.

use serde_json::{Map, Value, value::RawValue};
use std::collections::BTreeMap;

type Unparsed<'a> = BTreeMap<String, &'a RawValue>;

/// An object past the parser's depth limit keeps only its metadata. It then counts as
/// undecodable, instead of spoiling the whole list that it is in.
pub fn object(text: &str) -> Option<Value> {
    let mut fields: Unparsed = serde_json::from_str(text).ok()?;
    let metadata = fields.remove("metadata").and_then(metadata);
    let mut object = parse_all(fields).unwrap_or_default();
    object.extend(metadata.map(|metadata| ("metadata".to_owned(), metadata)));
    Some(object.into())
}

fn metadata(raw: &RawValue) -> Option<Value> {
    let fields: Unparsed = serde_json::from_str(raw.get()).ok()?;
    let parsed = fields.into_iter().filter_map(|(name, raw)| {
        let value = if name == "managedFields" { managers(raw)? } else { raw.get().parse().ok()? };
        Some((name, value))
    });
    Some(parsed.collect())
}

/// What a manager owns of the status stays text. It is hardly ever read, and parsed it would take forty times its
/// size, which for a large mesh is more than all the caches.
fn managers(raw: &RawValue) -> Option<Value> {
    let entries: Vec<Unparsed> = serde_json::from_str(raw.get()).ok()?;
    let parse = |mut entry: Unparsed| {
        let text = if entry.contains_key("subresource") { entry.remove("fieldsV1") } else { None };
        let mut entry = parse_all(entry)?;
        entry.extend(text.map(|text| ("fieldsV1".to_owned(), text.get().into())));
        Some(Value::from(entry))
    };
    entries.into_iter().map(parse).collect()
}

fn parse_all(fields: Unparsed) -> Option<Map<String, Value>> {
    fields.into_iter().map(|(name, raw)| Some((name, raw.get().parse().ok()?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn only_the_fields_of_a_status_manager_stay_text() {
        let with = |fields: Value| {
            let managers =
                json!([{"fieldsV1": {"f:spec": {}}}, {"subresource": "status", "fieldsV1": fields}]);
            json!({"metadata": {"name": "a", "managedFields": managers}, "spec": [1]})
        };
        assert_eq!(
            object(&with(json!({"f:status": {}})).to_string()),
            Some(with(json!(r#"{"f:status":{}}"#)))
        );
    }

    #[test]
    fn of_an_object_that_is_too_deep_the_metadata_is_left() {
        let deep = format!(
            r#"{{"metadata":{{"name":"a"}},"kind":"Any","spec":{}{}}}"#,
            "[".repeat(200),
            "]".repeat(200)
        );
        assert_eq!(object(&deep), Some(json!({"metadata": {"name": "a"}})));
    }
}

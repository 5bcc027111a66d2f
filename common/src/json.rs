//! Parses objects that a cluster can nest as deeply as it likes.

use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};
use std::collections::BTreeMap;

#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    metadata: BTreeMap<String, &'a RawValue>,
}

/// Of an object past the parser's depth limit only the metadata is kept. It then counts as
/// undecodable, instead of spoiling the whole list that it is in.
pub fn object(text: &str) -> Option<Value> {
    serde_json::from_str(text).ok().or_else(|| {
        let fields = serde_json::from_str::<Head>(text).ok()?.metadata.into_iter();
        let metadata: Value =
            fields.filter_map(|(key, raw)| Some((key, raw.get().parse::<Value>().ok()?))).collect();
        Some(json!({"metadata": metadata}))
    })
}

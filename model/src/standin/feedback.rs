//! What the work agent feeds back of an object.

use mesh_api::ocm::work::{ConditionRule, FeedbackValue, FieldValue, ManifestConfig};
use serde_json::Value;

#[derive(Default)]
pub struct Feedback {
    pub values: Vec<FeedbackValue>,
    /// One for each field that is there, and is neither a text, a whole number nor a boolean.
    pub errors: Vec<String>,
}

pub fn of(config: &ManifestConfig, object: &Value) -> Feedback {
    let mut feedback = Feedback::default();
    for rule in config.feedback_rules.iter().flat_map(|rule| &rule.json_paths) {
        let typed = |type_: &str| FieldValue { type_: type_.into(), ..FieldValue::default() };
        let field_value = match select(object, &rule.path) {
            None | Some(Value::Null) => continue,
            Some(Value::String(text)) => FieldValue { string: text.clone(), ..typed("String") },
            Some(Value::Number(number)) if number.is_i64() => {
                FieldValue { integer: number.as_i64(), ..typed("Integer") }
            }
            Some(Value::Bool(_)) => typed("Boolean"),
            Some(_) => {
                feedback.errors.push(format!("the type other of the value for {} is not found", rule.name));
                continue;
            }
        };
        feedback.values.push(FeedbackValue { name: rule.name.clone(), field_value });
    }
    feedback
}

/// The one kind of CEL that we use: the label keys with a prefix.
pub fn message_of(rule: &ConditionRule, object: &Value) -> String {
    let prefix =
        rule.message_expression.split("startsWith('").nth(1).and_then(|rest| rest.split('\'').next());
    let keys = object["metadata"]["labels"].as_object().into_iter().flat_map(|labels| labels.keys());
    let keys = keys.filter(|key| prefix.is_some_and(|prefix| key.starts_with(prefix)));
    keys.cloned().collect::<Vec<_>>().join(" ")
}

/// As much of JSONPath as our works use: keys, `[0]`, `[*]` and `[?(@.key=="text")]`. Of several values, the agent
/// reports the first.
fn select<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    if let Some(path) = path.strip_prefix('.') {
        let (key, rest) = split_key(path);
        return select(object.get(key)?, rest);
    }
    let Some(path) = path.strip_prefix('[') else { return Some(object) };
    let ((inside, rest), items) = (path.split_once(']')?, object.as_array()?);
    if let Ok(index) = inside.parse::<usize>() {
        return select(items.get(index)?, rest);
    }
    let filter =
        inside.strip_prefix("?(@.").and_then(|filter| filter.strip_suffix("\")")?.split_once("==\""));
    let mut chosen = items.iter().filter(|item| filter.is_none_or(|(key, text)| item[key] == text));
    chosen.find_map(|item| select(item, rest))
}

fn split_key(path: &str) -> (String, &str) {
    let (mut key, mut letters) = (String::new(), path.char_indices());
    while let Some((index, letter)) = letters.next() {
        match letter {
            '.' | '[' => return (key, &path[index..]),
            '\\' => key.extend(letters.next().map(|(_, escaped)| escaped)),
            _ => key.push(letter),
        }
    }
    (key, "")
}

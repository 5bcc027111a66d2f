//! Fields of a mesh's status that this release does not know, as a newer one leaves them.
//!
//! A server-side apply removes each field that its manager applied before and now leaves out. So the unknown
//! fields are noted when a mesh is read, and put back into each status that is written.

use mesh_api::{Controller, crd};
use serde_json::Value;
use std::sync::LazyLock;

static STATUS_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let mut crd = serde_json::to_value(crd::mesh()).unwrap_or_default();
    let schema = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/status");
    schema.map(Value::take).unwrap_or_default()
});

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UnknownFields(Vec<UnknownField>);

#[derive(Clone, Debug, PartialEq)]
struct UnknownField {
    /// The way from the status to the object that has the field.
    parent: Vec<Segment>,
    name: String,
    value: Value,
    applied_by: Vec<Controller>,
}

#[derive(Clone, Debug, PartialEq)]
enum Segment {
    Field(String),
    /// The item of a list that has this value for the list's key.
    Item {
        key: String,
        value: Value,
    },
}

impl UnknownFields {
    pub fn of(mesh: &Value) -> Self {
        let mut found = Vec::new();
        collect(&mesh["status"], &STATUS_SCHEMA, &mut Vec::new(), &mut found);
        if found.is_empty() {
            return Self::default();
        }
        for controller in Controller::ALL {
            let Some(owned) = fields_of(mesh, controller) else { continue };
            for field in found.iter_mut().filter(|field| field.is_among(&owned["f:status"])) {
                field.applied_by.push(controller);
            }
        }
        Self(found)
    }

    /// Puts back the fields that `controller` applied. The server keeps other managers' fields by itself.
    pub fn restore_part(&self, controller: Controller, status: &mut Value) {
        self.0
            .iter()
            .filter(|field| field.applied_by.contains(&controller))
            .for_each(|field| field.restore(status));
    }

    /// Puts back every field, for a write that replaces the whole status.
    pub fn restore_all(&self, status: &mut Value) {
        self.0.iter().for_each(|field| field.restore(status));
    }
}

fn collect(value: &Value, schema: &Value, path: &mut Vec<Segment>, found: &mut Vec<UnknownField>) {
    if let (Some(fields), Some(known)) = (value.as_object(), schema["properties"].as_object()) {
        for (name, value) in fields {
            let Some(schema) = known.get(name) else {
                found.push(UnknownField {
                    parent: path.clone(),
                    name: name.clone(),
                    value: value.clone(),
                    applied_by: Vec::new(),
                });
                continue;
            };
            if value.is_object() || value.is_array() {
                path.push(Segment::Field(name.clone()));
                collect(value, schema, path, found);
                path.pop();
            }
        }
    } else if let (Some(items), Some(key)) =
        (value.as_array(), schema["x-kubernetes-list-map-keys"][0].as_str())
    {
        for item in items {
            path.push(Segment::Item { key: key.into(), value: item[key].clone() });
            collect(item, &schema["items"], path, found);
            path.pop();
        }
    }
}

/// What the controller's field manager owns. A watch leaves that as text.
fn fields_of(mesh: &Value, controller: Controller) -> Option<Value> {
    let mut managers = mesh["metadata"]["managedFields"].as_array()?.iter();
    match &managers.find(|entry| entry["manager"] == controller.manager().as_str())?["fieldsV1"] {
        Value::String(text) => text.parse().ok(),
        fields => Some(fields.clone()),
    }
}

impl UnknownField {
    fn is_among(&self, mut owned: &Value) -> bool {
        for segment in self.parent.iter().chain([&Segment::Field(self.name.clone())]) {
            owned = match segment {
                Segment::Field(name) => &owned[format!("f:{name}")],
                Segment::Item { key, value } => &owned[format!(r#"k:{{"{key}":{value}}}"#)],
            };
            // An empty set stands for a value that is owned whole, as each of our records is.
            if owned.as_object().is_some_and(|inner| inner.is_empty()) {
                return true;
            }
        }
        !owned.is_null()
    }

    /// A field goes with the object that has it, so that nothing brings a cluster back that has left.
    fn restore(&self, status: &mut Value) {
        let parent = self.parent.iter().try_fold(status, |value, segment| match segment {
            Segment::Field(name) => value.get_mut(name),
            Segment::Item { key, value: wanted } => {
                value.as_array_mut()?.iter_mut().find(|item| item[key] == *wanted)
            }
        });
        if let Some(Value::Object(fields)) = parent {
            fields.insert(self.name.clone(), self.value.clone());
        }
    }
}

#[cfg(test)]
mod tests;

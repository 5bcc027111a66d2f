//! The manual names everything that a user can meet.

use crate::prelude::*;
use mesh_api::conditions::Reason;
use mesh_e2e::tools::{binary, output, repository};
use mesh_model::status::Gauge;
use std::fs;
use strum::{IntoEnumIterator, VariantNames};
use tokio::process::Command;

fn assert_names(page: &str, words: impl IntoIterator<Item = String>) -> Result<()> {
    let text = fs::read_to_string(repository().join("docs").join(page))?;
    let (found, missing): (Vec<_>, Vec<_>) = words.into_iter().partition(|word| text.contains(word));
    ensure!(!found.is_empty() && missing.is_empty(), "docs/{page} lacks {missing:?}");
    Ok(())
}

/// The names of the fields in a schema, at any depth.
fn fields(schema: &Value) -> Vec<String> {
    let own = schema["properties"].as_object().into_iter().flatten();
    let nested = schema.get("items").map(fields).unwrap_or_default();
    own.flat_map(|(name, inner)| fields(inner).into_iter().chain([name.clone()])).chain(nested).collect()
}

#[test]
fn every_reason_metric_and_field() -> Result<()> {
    assert_names("troubleshooting.md", Reason::VARIANTS.iter().map(|it| format!("`{it}`")))?;
    assert_names("metrics.md", Gauge::iter().map(|it| format!("`{}`", it.as_ref())))?;
    let crd = serde_json::to_value(mesh_api::crd::crd())?;
    assert_names(
        "api.md",
        fields(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]),
    )
}

#[tokio::test]
async fn every_flag_and_chart_value() -> Result<()> {
    for controller in Controller::ALL {
        let help = output(Command::new(binary(controller.name())?).arg("--help")).await?;
        let flags = help.split([' ', '[', '\n']).filter(|it| it.starts_with("--"));
        assert_names("configuration.md", flags.map(|it| format!("`{it}")))?;
    }
    let schema: Value = fs::read_to_string(repository().join("deploy/chart/values.schema.json"))?.parse()?;
    let values = fields(&schema).into_iter().chain(fields(&schema["definitions"]["controller"]));
    assert_names("configuration.md", values.filter(|it| it != "global"))
}

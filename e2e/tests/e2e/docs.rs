//! The manual names everything that a user can meet.

use crate::prelude::*;
use mesh_api::conditions::Reason;
use mesh_e2e::tools::{binary, output, repository};
use mesh_model::status::Gauge;
use std::{collections::BTreeSet, fs};
use strum::{IntoEnumIterator, VariantNames};
use tokio::process::Command;

/// Each piece of inline code on the page, and each part of those that are dotted paths.
fn documented_names(page: &str) -> BTreeSet<&str> {
    let prose = page.split("```").step_by(2);
    let inline_code = prose.flat_map(|prose| prose.split('`').skip(1).step_by(2));
    inline_code.flat_map(|code| code.split('.')).collect()
}

fn assert_names(page: &str, names: impl IntoIterator<Item = String>) -> Result<()> {
    let text = fs::read_to_string(repository().join("docs").join(page))?;
    let documented = documented_names(&text);
    let (found, missing): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| documented.contains(name.as_str()));
    ensure!(!found.is_empty() && missing.is_empty(), "docs/{page} lacks {missing:?}");
    Ok(())
}

#[test]
fn a_name_counts_only_as_a_whole_and_as_code() {
    let page = "The name of `operator.namespace`:\n```yaml\nkind\n```\nSee `--help`.";
    assert_eq!(documented_names(page), ["--help", "namespace", "operator"].into());
}

/// The names of the fields in a schema, at any depth.
fn fields(schema: &Value) -> Vec<String> {
    let own = schema["properties"].as_object().into_iter().flatten();
    let nested = schema.get("items").map(fields).unwrap_or_default();
    own.flat_map(|(name, inner)| fields(inner).into_iter().chain([name.clone()])).chain(nested).collect()
}

#[test]
fn every_reason_metric_and_field() -> Result<()> {
    assert_names("troubleshooting.md", Reason::VARIANTS.iter().map(ToString::to_string))?;
    assert_names("metrics.md", Gauge::iter().map(|gauge| gauge.as_ref().to_owned()))?;
    let crd = serde_json::to_value(mesh_api::crd::mesh())?;
    assert_names(
        "api.md",
        fields(&crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]),
    )
}

#[tokio::test]
async fn every_flag_and_chart_value() -> Result<()> {
    for controller in Controller::ALL {
        let help = output(Command::new(binary(controller.name())?).arg("--help")).await?;
        let flags = help.split([' ', '[', '\n']).filter(|word| word.starts_with("--"));
        assert_names("configuration.md", flags.map(str::to_owned))?;
    }
    let schema: Value = fs::read_to_string(repository().join("deploy/chart/values.schema.json"))?.parse()?;
    let values = fields(&schema).into_iter().chain(fields(&schema["definitions"]["controller"]));
    assert_names("configuration.md", values.filter(|value| value != "global"))
}

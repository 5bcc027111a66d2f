//! The alerts and the dashboard.

use crate::{
    chart::{objects, render},
    prelude::*,
};
use mesh_e2e::tools::{chart, output, promtool, repository};
use mesh_model::status::Gauge;
use std::{collections::BTreeSet, fs};
use strum::IntoEnumIterator;
use tokio::process::Command;

const EVERYTHING: &str =
    "serviceMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true";

/// The words of PromQL that no parenthesis follows at once.
const KEYWORDS: [&str; 8] = ["and", "by", "max", "min", "on", "or", "sum", "unless"];

async fn rules(set: &str) -> Result<Vec<Value>> {
    let all = objects(&render(set).await?)?;
    let groups = items(&all["PrometheusRule/multicluster-mesh"]["spec"]["groups"]);
    Ok(groups.iter().flat_map(|group| items(&group["rules"])).cloned().collect())
}

/// The PromQL of every panel, variable and alert that the chart renders.
async fn queries() -> Result<Vec<String>> {
    let config_map = &objects(&render(EVERYTHING).await?)?["ConfigMap/multicluster-mesh-dashboard"];
    assert_eq!(config_map["metadata"]["labels"]["grafana_dashboard"], "1");
    let dashboard: Value = text(&config_map["data"]["multicluster-mesh.json"]).parse()?;
    let mut queries = Vec::new();
    for panel in items(&dashboard["panels"]) {
        let targets = items(&panel["targets"]);
        ensure!(!targets.is_empty(), "the panel {} has no query", panel["title"]);
        queries.extend(targets.iter().map(|target| text(&target["expr"]).replace("$__rate_interval", "5m")));
    }
    for variable in
        items(&dashboard["templating"]["list"]).iter().filter(|variable| variable["type"] == "query")
    {
        let call =
            text(&variable["query"]).strip_prefix("label_values(").and_then(|call| call.strip_suffix(')'));
        let (series, label) = call.and_then(|call| call.rsplit_once(", ")).context("not label_values")?;
        queries.push(format!("sum by ({label}) ({series})"));
    }
    queries.extend(rules(EVERYTHING).await?.iter().map(|rule| text(&rule["expr"]).to_owned()));
    Ok(queries)
}

/// The names of the metrics and labels in a query or a series, without functions, keywords and quoted text.
fn names(query: &str) -> BTreeSet<&str> {
    let is_separator = |letter: char| !letter.is_alphanumeric() && letter != '_';
    let unquoted = query.split('"').step_by(2);
    unquoted
        .flat_map(|part| part.split_inclusive(is_separator))
        .filter(|word| !word.ends_with('('))
        .map(|word| word.trim_end_matches(is_separator))
        .filter(|word| word.starts_with(char::is_alphabetic) && !KEYWORDS.contains(word))
        .collect()
}

#[test]
fn names_are_those_of_metrics_and_labels() {
    let query = r#"sum by (le) (rate(a_total{kind="b_c"}[5m])) or up * 0"#;
    assert_eq!(names(query), ["a_total", "kind", "le", "up"].into());
}

/// Makes a mesh of `ABC` whose first write fails, since the counter of errors is served only after one.
pub async fn mesh_after_a_failed_write(sandbox: &Sandbox) -> Result<Mesh<'_>> {
    let (accounts, taken) = (sandbox.hub.within(MSA, "a"), "team-prod-istio-reader");
    accounts.create(&json!({"metadata": {"name": taken}, "spec": {"rotation": {}}})).await?;
    let mesh = sandbox.mesh(json!({})).await?;
    let controller = sandbox.replica(Controller::Msa)?;
    until("a failed write", async || check!(controller.metric("errors_total").await? > 0.0)).await?;
    accounts.delete(taken).await?;
    mesh.converged(ABC).await?;
    Ok(mesh)
}

/// Another test calls this, to save a sandbox.
pub async fn check_queries_name_only_what_is_exported(sandbox: &Sandbox) -> Result<()> {
    let mut pages = String::new();
    for controller in Controller::ALL {
        pages += &sandbox.replica(controller)?.metrics().await?;
    }
    let series = pages.lines().filter(|line| !line.starts_with('#'));
    let mut known: BTreeSet<_> = series.flat_map(names).map(str::to_owned).collect();
    // Some gauges are served only while they apply, as during a change of root.
    known.extend(Gauge::iter().map(|gauge| format!("multicluster_mesh_{}", gauge.as_ref())));
    // Prometheus adds the rest.
    let monitor = &objects(&render(EVERYTHING).await?)?["ServiceMonitor/multicluster-mesh"];
    known.extend(
        items(&monitor["spec"]["podTargetLabels"]).iter().map(|label| text(label).replace(['.', '/'], "_")),
    );
    known.extend(["up", "job"].map(str::to_owned));
    for query in queries().await? {
        for name in names(&query) {
            ensure!(known.contains(name), "nothing exports {name}, which is in {query}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_query_parses() -> Result<()> {
    let queries = queries().await?;
    let rules = queries
        .iter()
        .enumerate()
        .map(|(index, query)| json!({"record": format!("query{index}"), "expr": query}));
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, json!({"groups": [{"name": "queries", "rules": Vec::from_iter(rules)}]}).to_string())?;
    let said = output(Command::new(promtool()?).args(["check", "rules"]).arg(file.path())).await?;
    assert_has(&said, &format!("SUCCESS: {} rules found", queries.len()));
    Ok(())
}

#[tokio::test]
async fn the_alerts_fire_when_they_should() -> Result<()> {
    let cases = repository().join("e2e/tests/alerts.yaml");
    assert_has(&output(Command::new(promtool()?).args(["test", "rules"]).arg(cases)).await?, "SUCCESS");
    Ok(())
}

#[tokio::test]
async fn the_chart_has_the_tested_alerts_and_each_names_its_runbook() -> Result<()> {
    let tested: Value = serde_saphyr::from_str(&fs::read_to_string(chart().join("files/alerts.yaml"))?)?;
    assert_eq!(rules(EVERYTHING).await?, items(&tested["groups"][0]["rules"]));
    for rule in rules(&format!("{EVERYTHING},prometheusRule.repositoryURL=https://git.test/mesh/")).await? {
        let runbook = format!("docs/runbooks.md#{}", text(&rule["alert"]).to_lowercase());
        assert_eq!(rule["annotations"]["runbook"], runbook);
        assert_eq!(rule["annotations"]["runbook_url"], format!("https://git.test/mesh/{runbook}"));
    }
    Ok(())
}

#[tokio::test]
async fn only_a_controller_that_is_enabled_and_scraped_can_be_missing() -> Result<()> {
    for (set, expected) in [
        ("controllers.msa.replicas=0", "msa rbac secret manifestwork"),
        ("controllers.rbac.enabled=false", "msa secret manifestwork"),
        ("serviceMonitor.enabled=false", ""),
    ] {
        let rules = rules(&format!("{EVERYTHING},{set}")).await?;
        let watched: Vec<_> = rules
            .iter()
            .filter(|rule| rule["alert"] == "MulticlusterMeshControllerMissing")
            .map(|rule| text(&rule["labels"]["app_kubernetes_io_component"]).trim_end_matches("-controller"))
            .collect();
        assert_eq!(watched.join(" "), expected, "{set}");
    }
    Ok(())
}

//! The chart, and what is generated from it.

use crate::prelude::*;
use mesh_e2e::{
    install::{RELEASE, helm},
    tools::{chart, output, promtool, repository, tool},
};
use std::{collections::BTreeMap, fs};
use tokio::process::Command;

async fn render(set: &str) -> Result<String> {
    let home = tempfile::tempdir()?;
    output(helm(home.path())?.args(["template", RELEASE, "--include-crds", "--set", set]).arg(chart())).await
}

fn objects(yaml: &str) -> Result<BTreeMap<String, Value>> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(yaml)?;
    Ok(documents
        .into_iter()
        .map(|object| (format!("{}/{}", text(&object["kind"]), name(&object)), object))
        .collect())
}

#[tokio::test]
async fn values_are_checked_and_reach_their_objects() -> Result<()> {
    for (set, cause) in [
        ("replicas=2", "replicas"),
        ("controllers.secrets.enabled=false", "secrets"),
        ("controllers.msa.replica=2", "replica"),
        ("agent.replicas=3", "replicas"),
        ("restoreGrace=soon", "restoreGrace"),
        ("logLevel=loud", "logLevel"),
        ("readerRole.existingClusterRole=x,readerRole.extraRules[0].verbs[0]=get", "not both"),
    ] {
        assert_has(&refusal(render(set).await), cause);
    }
    let plain = objects(&render("logLevel=info").await?)?;
    let set = "controllers.msa.replicas=2,controllers.msa.nodeSelector.zone=a,controllers.msa.extraArgs[0]=--x=a: b,\
               serviceMonitor.enabled=true,prometheusRule.enabled=true,clusterManagementAddOn.enabled=false,image.tag=20261231";
    let tuned = objects(&render(set).await?)?;
    let only_in = |a: &BTreeMap<String, Value>, b: &BTreeMap<String, Value>| {
        a.keys().filter(|key| !b.contains_key(*key)).cloned().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(only_in(&plain, &tuned), "ClusterManagementAddOn/multicluster-mesh");
    assert_eq!(
        only_in(&tuned, &plain),
        "PodDisruptionBudget/multicluster-mesh-msa-controller PrometheusRule/multicluster-mesh \
         Service/multicluster-mesh-metrics ServiceMonitor/multicluster-mesh"
    );
    let pod = &tuned["Deployment/multicluster-mesh-msa-controller"]["spec"]["template"]["spec"];
    assert_eq!(pod["nodeSelector"], json!({"zone": "a"}));
    assert_eq!(pod["containers"][0]["image"], "multicluster-mesh:20261231");
    assert_eq!(items(&pod["containers"][0]["args"]).last().unwrap(), "--x=a: b");
    Ok(())
}

#[tokio::test]
async fn the_policy_is_left_out_only_for_a_hub_that_is_known_to_lack_the_kind() -> Result<()> {
    let [webhooks, policies] = ["ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy"]
        .map(|kind| format!("--api-versions=admissionregistration.k8s.io/v1/{kind}"));
    for (served, has_policy) in [(vec![], true), (vec![&webhooks], false), (vec![&webhooks, &policies], true)]
    {
        let home = tempfile::tempdir()?;
        let yaml = output(helm(home.path())?.args(["template", RELEASE]).arg(chart()).args(&served)).await?;
        assert_eq!(yaml.contains("kind: ValidatingAdmissionPolicy"), has_policy, "{served:?}");
    }
    Ok(())
}

/// The value of one of manifestwork-controller's flags.
async fn delivery_flag(set: &str, flag: &str) -> Result<Option<String>> {
    let deployment = &objects(&render(set).await?)?["Deployment/multicluster-mesh-manifestwork-controller"];
    let args = items(&deployment["spec"]["template"]["spec"]["containers"][0]["args"]);
    Ok(args.iter().find_map(|arg| text(arg).strip_prefix(&format!("--{flag}="))).map(Into::into))
}

#[tokio::test]
async fn the_agent_gets_its_values_and_never_an_image_from_a_default_registry() -> Result<()> {
    for (set, image) in [
        ("image.repository=mesh", None),
        ("image.repository=mesh.v2", None),
        ("image.repository=team/mesh", None),
        ("image.repository=registry.test/mesh", Some("registry.test/mesh:7")),
        ("image.repository=registry:5000/team/mesh", Some("registry:5000/team/mesh:7")),
        ("image.repository=localhost/mesh", Some("localhost/mesh:7")),
        ("image.repository=registry.test/mesh,agent.image=mirror:1", Some("mirror:1")),
    ] {
        let flag = delivery_flag(&format!("image.tag=7,{set}"), "agent-image").await?;
        assert_eq!(flag.as_deref(), image, "{set}");
    }
    let set = "agent.pullSecrets[0]=pull,agent.nodeSelector.zone=a,agent.env[0].name=NO_PROXY,\
               agent.env[0].value=.svc,restoreGrace=2h";
    let pod = json!({
        "imagePullSecrets": [{"name": "pull"}],
        "imagePullPolicy": "IfNotPresent",
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}},
        "nodeSelector": {"zone": "a"},
        "env": [{"name": "NO_PROXY", "value": ".svc"}],
    });
    assert_eq!(delivery_flag(set, "agent-pod").await?.context("no flag")?.parse::<Value>()?, pod);
    assert_eq!(delivery_flag(set, "restore-grace").await?.as_deref(), Some("2h"));
    Ok(())
}

#[tokio::test]
async fn kustomize_is_current_and_gives_the_charts_objects() -> Result<()> {
    let folder = repository().join("deploy/kustomize");
    let rendered = render("logLevel=info").await?;
    let mut files = BTreeMap::<&str, String>::new();
    for document in format!("\n{rendered}").split("\n---\n").filter(|text| text.contains("kind:")) {
        let object: Value = serde_saphyr::from_str(document)?;
        let component = Controller::ALL
            .map(Controller::name)
            .into_iter()
            .find(|component| object["metadata"]["labels"][labels::COMPONENT] == *component);
        let file = files
            .entry(component.unwrap_or("base"))
            .or_insert("# Generated from deploy/chart by `make generate`.\n".into());
        file.push_str("---\n");
        file.extend(
            document
                .lines()
                .filter(|line| !line.starts_with('#') && !line.is_empty())
                .map(|line| format!("{line}\n")),
        );
    }
    for (part, content) in files {
        let path = folder.join(part).join("objects.yaml");
        if std::env::var_os("MESH_GENERATE").is_some() {
            fs::write(&path, &content)?;
        }
        assert!(fs::read_to_string(&path)? == content, "{} is stale: run `make generate`", path.display());
    }
    let mut built = objects(&output(Command::new(tool("kubectl")?).arg("kustomize").arg(folder)).await?)?;
    assert!(built.remove(&format!("Namespace/{OUR_NAMESPACE}")).is_some());
    // kustomize writes a schema's bound of 1.0 as 1.
    let whole = |line: &str| {
        let is_bound = line.contains("minimum: ") || line.contains("maximum: ");
        format!("{}\n", line.strip_suffix(".0").filter(|_| is_bound).unwrap_or(line))
    };
    assert!(built == objects(&rendered.lines().map(whole).collect::<String>())?);
    Ok(())
}

#[tokio::test]
async fn the_alerts_fire_when_they_should() -> Result<()> {
    let cases = repository().join("e2e/tests/alerts.yaml");
    assert_has(&output(Command::new(promtool()?).args(["test", "rules"]).arg(cases)).await?, "SUCCESS");
    Ok(())
}

#[tokio::test]
async fn pods_are_restricted_and_upgrade_and_uninstall_touch_nothing_delivered() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABC).await?;
            sandbox
                .hub
                .all(NAMESPACE)
                .label(OUR_NAMESPACE, "pod-security.kubernetes.io/enforce", "restricted")
                .await?;
            let pods = sandbox.hub.within(Kind { api_version: "v1", name: "Pod" }, OUR_NAMESPACE);
            for deployment in sandbox.hub.within(DEPLOYMENT, OUR_NAMESPACE).list("").await? {
                let mut pod = deployment["spec"]["template"].clone();
                assert!(!pod.to_string().contains("runAsUser"));
                pod["metadata"]["name"] = name(&deployment).into();
                pods.create(&pod).await?;
                pod["spec"]["securityContext"] = Value::Null;
                until("the level enforced", async || {
                    check!(refusal(pods.create(&pod).await).contains("PodSecurity"))
                })
                .await?;
            }
            let ours = async || {
                let mut all = Vec::new();
                for kind in [MSA, SECRET, WORK] {
                    all.extend(sandbox.hub.all(kind).list(&mesh.selector()).await?);
                }
                anyhow::Ok(all)
            };
            let before = ours().await?;

            assert_has(
                &sandbox.install(&json!({"image": {"tag": "next"}, "logFormat": "json"})).await?,
                "clusterset bind",
            );
            sandbox.roll_out().await?;
            settle(sandbox).await?;
            let log = sandbox.replica(Controller::Msa)?.log();
            assert_eq!(log.lines().next().unwrap().parse::<Value>()?["message"], "started");
            assert!(ours().await? == before);

            let needs_image = "Relayed meshes need";
            assert!(!sandbox.install(&json!({})).await?.contains(needs_image));
            assert_has(&sandbox.install(&json!({"agent": {"image": ""}})).await?, needs_image);

            sandbox.kill_all();
            sandbox.uninstall().await?;
            assert_eq!(sandbox.hub.all(DEPLOYMENT).names("").await?, [""; 0]);
            assert!(ours().await? == before);
            mesh.ready().await
        })
        .await
}

//! The chart, and what is generated from it.

use crate::{monitoring, prelude::*};
use mesh_e2e::{
    install::{RELEASE, helm},
    tools::{chart, output, repository, tool},
};
use std::{collections::BTreeMap, fs};
use tokio::process::Command;

pub async fn render(set: &str) -> Result<String> {
    let home = tempfile::tempdir()?;
    output(helm(home.path())?.args(["template", RELEASE, "--include-crds", "--set", set]).arg(chart())).await
}

pub fn objects(yaml: &str) -> Result<BTreeMap<String, Value>> {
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
        ("image.digest=sha256:abc", "digest"),
        (r"commonLabels.app\.kubernetes\.io/component=x", "commonLabels"),
        ("env[0].value=x", "name"),
        ("networkPolicy.ingress=x", "ingress"),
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

fn pod<'a>(objects: &'a BTreeMap<String, Value>, controller: &str) -> &'a Value {
    &objects[&format!("Deployment/multicluster-mesh-{controller}-controller")]["spec"]["template"]["spec"]
}

#[tokio::test]
async fn a_digest_replaces_the_tag_for_the_agent_too() -> Result<()> {
    let digest = format!("sha256:{}", "a".repeat(64));
    let set = format!("image.repository=registry.test/mesh,image.tag=7,image.digest={digest}");
    let image = format!("registry.test/mesh@{digest}");
    assert_eq!(pod(&objects(&render(&set).await?)?, "msa")["containers"][0]["image"], image);
    assert_eq!(delivery_flag(&set, "agent-image").await?, Some(image));
    Ok(())
}

#[tokio::test]
async fn common_labels_are_on_objects_and_pods_and_nowhere_else() -> Result<()> {
    let set = "serviceMonitor.enabled=true,prometheusRule.enabled=true,grafanaDashboard.enabled=true,\
               networkPolicy.enabled=true,controllers.msa.replicas=2";
    let mut expected = objects(&render(set).await?)?;
    for object in expected.values_mut().filter(|object| object["kind"] != "CustomResourceDefinition") {
        object["metadata"]["labels"]["team"] = "net".into();
        if object["kind"] == "Deployment" {
            object["spec"]["template"]["metadata"]["labels"]["team"] = "net".into();
        }
    }
    expected.get_mut("ServiceMonitor/multicluster-mesh").unwrap()["metadata"]["labels"]["team"] =
        "own".into();
    let labelled =
        objects(&render(&format!("{set},commonLabels.team=net,serviceMonitor.labels.team=own")).await?)?;
    for (key, object) in expected {
        assert_eq!(labelled[&key], object);
    }
    Ok(())
}

#[tokio::test]
async fn shared_settings_reach_each_pod_and_a_controllers_placement_replaces_them() -> Result<()> {
    let set = "nodeSelector.role=infra,tolerations[0].operator=Exists,priorityClassName=high,\
               controllers.msa.nodeSelector.zone=a,controllers.msa.priorityClassName=,\
               env[0].name=NO_PROXY,env[0].value=.svc,podSecurityContext.runAsUser=7,\
               podSecurityContext.seccompProfile=null,securityContext.runAsGroup=8";
    let all = objects(&render(set).await?)?;
    let (msa, rbac) = (pod(&all, "msa"), pod(&all, "rbac"));
    assert_eq!(rbac["nodeSelector"], json!({"role": "infra"}));
    assert_eq!(rbac["priorityClassName"], "high");
    assert_eq!(msa["nodeSelector"], json!({"zone": "a"}));
    assert_eq!(msa["priorityClassName"], Value::Null);
    for pod in [msa, rbac] {
        assert_eq!(pod["tolerations"], json!([{"operator": "Exists"}]));
        assert_eq!(pod["securityContext"], json!({"runAsNonRoot": true, "runAsUser": 7}));
        let container = &pod["containers"][0];
        assert_eq!(container["securityContext"]["runAsGroup"], 8);
        assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
        assert_eq!(
            Vec::from_iter(items(&container["env"]).iter().map(|it| text(&it["name"]))),
            ["POD_NAMESPACE", "NO_PROXY"]
        );
    }
    Ok(())
}

#[tokio::test]
async fn the_network_policy_admits_only_the_given_readers_of_metrics() -> Result<()> {
    let only = |peer| json!([{"ports": [{"protocol": "TCP", "port": 8080}], "from": [peer]}]);
    for (set, ingress) in [
        ("logLevel=info", only(json!({"namespaceSelector": {}}))),
        (
            "networkPolicy.metricsFrom[0].podSelector.matchLabels.a=b",
            only(json!({"podSelector": {"matchLabels": {"a": "b"}}})),
        ),
        ("networkPolicy.metricsFrom=null", Value::Null),
    ] {
        let all = objects(&render(&format!("networkPolicy.enabled=true,{set}")).await?)?;
        let policy = &all["NetworkPolicy/multicluster-mesh"]["spec"];
        assert_eq!(policy["ingress"], ingress, "{set}");
        assert_eq!(policy["policyTypes"], json!(["Ingress", "Egress"]));
        assert!(items(&policy["egress"][0]["ports"]).contains(&json!({"protocol": "TCP", "port": 6443})));
    }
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
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}},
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
async fn pods_are_restricted_and_upgrade_and_uninstall_touch_nothing_delivered() -> Result<()> {
    Options::hub_only(ABC)
        .run(async |sandbox| {
            let mesh = monitoring::mesh_after_a_failed_write(sandbox).await?;
            monitoring::check_queries_name_only_what_is_exported(sandbox).await?;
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

            // The server would refuse labels that changed a selector, and a malformed NetworkPolicy.
            let values = json!({
                "image": {"tag": "next"},
                "logFormat": "json",
                "commonLabels": {"team": "net"},
                "networkPolicy": {"enabled": true},
                "grafanaDashboard": {"enabled": true},
            });
            let notes = sandbox.install(&values).await?;
            assert_has(&notes, "clusterset bind");
            assert_has(&notes, "kubectl mesh status");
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

//! A refused write shows its real cause, unless that could quote a credential.

use crate::{outages::throttle_controllers, prelude::*};
use kube::api::PatchParams;
use mesh_e2e::crds::{edit_schema, field};

const ABCD: &[&str] = &["a", "b", "c", "d"];
pub const POLICY: Kind =
    Kind { api_version: "admissionregistration.k8s.io/v1", name: "ValidatingAdmissionPolicy" };
pub const POLICY_BINDING: Kind = Kind { name: "ValidatingAdmissionPolicyBinding", ..POLICY };

/// Begins each message that quotes an object's data.
const QUOTE: &str = "the policy saw";
const PLAIN_MESSAGE: &str = "'ask the platform team'";

/// Denies one operation on the objects of one kind that have these labels.
struct Policy {
    name: &'static str,
    kind: Kind,
    operation: &'static str,
    labels: Value,
    /// In CEL.
    message: String,
}

impl Policy {
    /// Returns the message with which the hub refuses the test's own dry run of the operation.
    async fn enforce(&self, sandbox: &Sandbox) -> Result<String> {
        let resource = self.kind.resource();
        let rule = json!({
            "apiGroups": [resource.group],
            "apiVersions": ["*"],
            "resources": [resource.plural],
            "operations": [self.operation],
        });
        let policy = json!({
            "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": self.labels}},
            "validations": [{"expression": "false", "messageExpression": self.message}],
        });
        let binding = json!({"policyName": self.name, "validationActions": ["Deny"]});
        for (kind, spec) in [(POLICY, policy), (POLICY_BINDING, binding)] {
            sandbox.hub.all(kind).create(&json!({"metadata": {"name": self.name}, "spec": spec})).await?;
        }

        let pairs = self.labels.as_object().context("no labels")?.iter();
        let selector: Vec<_> = pairs.map(|(key, value)| format!("{key}={}", text(value))).collect();
        let selector = selector.join(",");
        let mut dry_run = match self.operation {
            "DELETE" => vec!["delete", &resource.plural],
            _ => vec!["annotate", &resource.plural, "probe=true"],
        };
        dry_run.extend(["-A", "-l", &selector, "--dry-run=server"]);
        until("the policy in force", async || {
            let error = sandbox.hub.kubectl(&dry_run).await.err().context("it was allowed")?;
            let message = format!("{error:#}");
            ensure!(message.contains(self.name), "{message}");
            Ok(message)
        })
        .await
    }

    /// Also shows that the policy's message does hold the data.
    async fn enforce_quoting(&self, sandbox: &Sandbox) -> Result<()> {
        let message = self.enforce(sandbox).await?;
        let (_, quoted) = message.split_once(QUOTE).context("the policy quotes nothing")?;
        let data = quoted.split_whitespace().next().context("the quote is empty")?;
        check!(decode(&data.into())?.contains("token"), "the quote is no kubeconfig")
    }
}

fn labels_of(cluster: &str, content: &str) -> Value {
    json!({labels::CLUSTER_NAME: cluster, labels::CONTENT: content})
}

/// A CEL expression that quotes the first value in a Secret's data.
fn quoting(secret: &str) -> String {
    format!("'{QUOTE} ' + {secret}.data.map(key, string({secret}.data[key]))[0]")
}

async fn lift_policies(sandbox: &Sandbox) -> Result<()> {
    let bindings = sandbox.hub.all(POLICY_BINDING);
    for binding in bindings.names("").await? {
        bindings.delete(&binding).await?;
    }
    Ok(())
}

async fn shows_the_message_where_no_credential_is_held(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    for (name, kind, labels) in [
        ("frozen-accounts", MSA, json!({labels::CLUSTER_NAME: "a"})),
        ("frozen-grants", WORK, json!({labels::CLUSTER_NAME: "b", labels::COMPONENT: "rbac-controller"})),
    ] {
        Policy { name, kind, operation: "UPDATE", labels, message: PLAIN_MESSAGE.into() }
            .enforce(sandbox)
            .await?;
    }
    mesh.edit(json!({"security": {"discovery": {"tokenValidity": "2h", "readSecrets": false}}})).await?;
    for (cluster, type_) in [("a", "TokenIssued"), ("b", "AccessGranted")] {
        mesh.explains_of(cluster, type_, "WriteFailed", PLAIN_MESSAGE.trim_matches('\'')).await?;
    }
    Ok(())
}

async fn only_names_a_policy_that_quotes_a_credential(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    let peers = Policy {
        name: "frozen-peers",
        kind: WORK,
        operation: "UPDATE",
        labels: labels_of("c", "peers"),
        message: quoting("object.spec.workload.manifests[0]"),
    };
    let staged = Policy {
        name: "frozen-secrets",
        kind: SECRET,
        operation: "UPDATE",
        labels: labels_of("d", "remote-secret"),
        message: quoting("object"),
    };
    for (policy, source, cluster, type_) in
        [(peers, "a", "c", "PeersDelivered"), (staged, "d", "d", "RemoteSecretReady")]
    {
        policy.enforce_quoting(sandbox).await?;
        sandbox.rotate(source).await?;
        let message = mesh.says_of(cluster, type_, "WriteFailed").await?;
        assert_has(&message, policy.name);
        assert!(!message.contains(QUOTE), "{type_} quotes the policy");
    }
    Ok(())
}

/// A leaver has no conditions, so only the log can tell.
async fn only_names_a_policy_that_denies_a_deletion(sandbox: &Sandbox) -> Result<()> {
    let policy = Policy {
        name: "kept-peers",
        kind: WORK,
        operation: "DELETE",
        labels: labels_of("d", "peers"),
        message: quoting("oldObject.spec.workload.manifests[0]"),
    };
    policy.enforce_quoting(sandbox).await?;
    sandbox.leave("d").await?;
    let delivery = sandbox.replica(Controller::Manifestwork)?;
    until("the policy named in the log", async || check!(delivery.log().contains(policy.name))).await
}

async fn shows_the_path_of_an_invalid_field(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<()> {
    let path = "spec.workload.manifests";
    edit_schema(&sandbox.hub, WORK, |schema| field(schema, path)["maxItems"] = 1.into()).await?;
    let manifest = |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    let spec = json!({"workload": {"manifests": [manifest("one"), manifest("two")]}});
    let probe = json!({"metadata": {"name": "probe"}, "spec": spec});
    until("the stricter schema", async || {
        let dry_run = PatchParams::apply("probe").dry_run();
        check!(sandbox.hub.within(WORK, "a").apply_as(&dry_run, &probe).await.is_err())
    })
    .await?;
    sandbox.rotate("a").await?;
    mesh.explains_of("b", "PeersDelivered", "WriteFailed", path).await?;
    Ok(())
}

#[tokio::test]
async fn a_refusal_shows_as_much_of_its_cause_as_is_safe() -> Result<()> {
    Options::hub_only(ABCD)
        .direct()
        .run(async |sandbox| {
            let mesh = sandbox.mesh(json!({})).await?;
            mesh.converged(ABCD).await?;
            shows_the_message_where_no_credential_is_held(sandbox, &mesh).await?;
            lift_policies(sandbox).await?;
            mesh.converged(ABCD).await?;

            only_names_a_policy_that_quotes_a_credential(sandbox, &mesh).await?;
            lift_policies(sandbox).await?;
            mesh.converged(ABCD).await?;

            only_names_a_policy_that_denies_a_deletion(sandbox).await?;
            lift_policies(sandbox).await?;
            mesh.converged(ABC).await?;
            mesh.leaves_nothing_but_for(ABC).await?;

            shows_the_path_of_an_invalid_field(sandbox, &mesh).await?;
            for controller in Controller::ALL {
                assert!(!sandbox.replica(controller)?.log().contains(QUOTE), "a log quotes a policy");
            }
            Ok(())
        })
        .await
}

#[tokio::test]
async fn a_hub_that_keeps_answering_429_is_not_called_silent() -> Result<()> {
    let launch = Launch::with(&["--leader-elect=false", "--request-timeout=8s"]);
    Options { launch, ..Options::default() }
        .run(async |sandbox| {
            throttle_controllers(sandbox).await?;
            // The hub lets some requests through, so it may take several starts until one is refused for long.
            let log = until("a complaint about the hub", async || {
                let mut replicas = Vec::new();
                for controller in Controller::ALL {
                    replicas.push(sandbox.start(controller).await?);
                }
                let mut log = String::new();
                for replica in replicas {
                    until("it ready or complaining", async || {
                        check!(complains(&replica.log()) || replica.probe("/readyz").await.is_ok())
                    })
                    .await?;
                    log.push_str(&replica.log());
                }
                ensure!(complains(&log), "every request got through");
                Ok(log)
            })
            .await?;
            assert!(!log.contains("did not answer in time"), "{log}");
            Ok(())
        })
        .await
}

fn complains(log: &str) -> bool {
    log.contains("HTTP 429") || log.contains("did not answer in time")
}

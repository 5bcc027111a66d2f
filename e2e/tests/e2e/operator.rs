//! The mesh operator, with the stand-in for OLM.

use crate::prelude::*;
use mesh_e2e::server::ApiServer;

pub const HOME: &str = "multicluster-mesh-operator";
pub const PACKAGE: &str = "servicemeshoperator3";
const OWNER: &str = "mesh.open-cluster-management.io/owner";

/// The numbers of Subscriptions, OperatorGroups and ClusterServiceVersions on the whole cluster.
pub async fn has(spoke: &ApiServer, expected: [usize; 3]) -> Result<()> {
    until(&format!("{expected:?} OLM objects"), async || {
        for (kind, count) in [SUBSCRIPTION, OPERATOR_GROUP, CSV].into_iter().zip(expected) {
            let names = spoke.all(kind).names("").await?;
            ensure!(names.len() == count, "{}: {names:?}", kind.name);
        }
        Ok(())
    })
    .await
}

/// Installs an operator by hand, and returns its Subscription once that is done.
pub async fn subscribe(spoke: &ApiServer, namespace: &str, name: &str, package: &str) -> Result<Value> {
    spoke.add_namespace(namespace).await?;
    spoke
        .within(OPERATOR_GROUP, namespace)
        .apply(&json!({"metadata": {"name": "theirs"}, "spec": {}}))
        .await?;
    let spec = json!({"name": package, "channel": "stable", "source": "theirs", "sourceNamespace": "olm"});
    let subscriptions = spoke.within(SUBSCRIPTION, namespace);
    subscriptions.create(&json!({"metadata": {"name": name}, "spec": spec})).await?;
    until("it installed", async || {
        let subscription = subscriptions.get(name).await?;
        let csv_name = subscription["status"]["installedCSV"].as_str().context("no installedCSV")?;
        let csv = spoke.within(CSV, namespace).get(csv_name).await?;
        ensure!(csv["status"]["phase"] == "Succeeded", "{}", csv["status"]);
        Ok(subscription)
    })
    .await
}

#[tokio::test]
async fn meshes_share_one_installation_and_it_can_be_installed_again() -> Result<()> {
    Options::spokes(&["a"])
        .and_hub_only(&["b"])
        .direct()
        .run(async |sandbox| {
            let spoke = sandbox.spoke("a")?;
            sandbox.hub.all(CLUSTER).label("b", labels::OPERATOR, "disabled").await?;
            let first = sandbox.mesh(json!({"operator": {}})).await?;
            first.says_of("a", "OperatorInstalled", "OlmMissing").await?;
            first.links(&["a", "b"]).await?;

            sandbox.agents.start_olm(spoke).await?;
            assert_has(&first.says_of("a", "OperatorInstalled", "Installed").await?, PACKAGE);
            first.ready().await?;
            has(spoke, [1, 1, 1]).await?;
            let subscription = async || spoke.within(SUBSCRIPTION, HOME).get(PACKAGE).await;
            let installed = subscription().await?;
            assert_eq!(installed["spec"]["source"], "redhat-operators");

            let spec = json!({"controlPlane": {"namespace": "other"}, "operator": {"channel": "candidates"}});
            let other = sandbox.mesh_named("team", "other", spec).await?;
            let spec = json!({"controlPlane": {"namespace": "same"}, "operator": {}});
            let same = sandbox.mesh_named("team", "same", spec).await?;
            same.ready().await?;
            assert_has(&other.says("Ready", "OperatorConfigConflict").await?, "team/prod");
            first.edit(json!({"operator": {"name": "sailoperator"}})).await?;
            assert_has(&first.says("Ready", "OperatorConfigConflict").await?, "team/same");
            first.delete().await?;
            first.leaves_nothing_but_for(&[]).await?;
            same.ready().await?;
            assert_eq!(subscription().await?, installed);

            same.delete().await?;
            // A cluster is ready with its old settings too, while it waits for its turn.
            until("the other channel", async || {
                check!(subscription().await?["spec"]["channel"] == "candidates")
            })
            .await?;
            other.ready().await?;
            assert_eq!(subscription().await?["metadata"]["uid"], installed["metadata"]["uid"]);

            other.edit(json!({"operator": {"name": "sailoperator"}})).await?;
            until("the other package", async || {
                let csvs = spoke.all(CSV).names("").await?;
                check!(csvs == ["sailoperator.v1.0.0"])
            })
            .await?;
            other.ready().await?;

            spoke.all(ISTIO).create(&json!({"metadata": {"name": "default"}})).await?;
            other.delete().await?;
            other.leaves_nothing_but_for(&[]).await?;
            has(spoke, [0, 1, 0]).await?;
            spoke.all(ISTIO).get("default").await?;
            assert_eq!(spoke.all(NAMESPACE).get(HOME).await?["status"]["phase"], "Active");

            let again = sandbox.mesh(json!({"operator": {}})).await?;
            again.ready().await?;
            has(spoke, [1, 1, 1]).await?;

            // The user takes it over, and it outlives the mesh.
            spoke.within(SUBSCRIPTION, HOME).label(PACKAGE, OWNER, Value::Null).await?;
            again.says_of("a", "OperatorInstalled", "UsingExisting").await?;
            again.delete().await?;
            again.leaves_nothing_but_for(&[]).await?;
            has(spoke, [1, 1, 1]).await
        })
        .await
}

#[tokio::test]
async fn an_operator_that_was_there_first_is_used_or_reported_and_never_doubled() -> Result<()> {
    Options::spokes(&["a"])
        .run(async |sandbox| {
            let spoke = sandbox.spoke("a")?;
            sandbox.agents.start_olm(spoke).await?;
            let theirs = subscribe(spoke, "elsewhere", &format!("my-{PACKAGE}"), PACKAGE).await?;
            let mesh = sandbox.mesh(json!({"operator": {}})).await?;
            mesh.explains_of("a", "OperatorInstalled", "UsingExisting", "elsewhere").await?;
            mesh.ready().await?;
            for operator in
                [json!({"channel": "other"}), json!({"channel": "stable", "name": "sailoperator"})]
            {
                mesh.edit(json!({"operator": operator})).await?;
                mesh.explains("Ready", "ForeignOperator", "another package or channel").await?;
            }
            assert_eq!(spoke.all(SUBSCRIPTION).list("").await?, [theirs]);
            spoke.all(NAMESPACE).gone(HOME).await?;

            // Now only the CRD's label tells of it.
            subscribe(spoke, "hidden", "any-name", "sailoperator").await?;
            spoke
                .all(CRD)
                .label(&ISTIO.crd_name(), &format!("operators.coreos.com/{PACKAGE}.elsewhere"), Value::Null)
                .await?;
            until("the hint reported", async || {
                check!(mesh.condition("Ready").await?.message.contains("in namespace hidden"))
            })
            .await?;
            mesh.delete().await?;
            mesh.leaves_nothing_but_for(&[]).await?;
            has(spoke, [2, 2, 2]).await
        })
        .await
}

#[tokio::test]
async fn a_namespace_that_was_there_first_gets_no_second_operator_group() -> Result<()> {
    Options::spokes(&["a"])
        .run(async |sandbox| {
            let spoke = sandbox.spoke("a")?;
            sandbox.agents.start_olm(spoke).await?;
            spoke.add_namespace(HOME).await?;
            let mesh = sandbox.mesh(json!({"operator": {}})).await?;
            until("the advice", async || {
                check!(mesh.condition("Ready").await?.message.contains("no OperatorGroup"))
            })
            .await?;
            let groups = spoke.within(OPERATOR_GROUP, HOME);
            let theirs = groups.create(&json!({"metadata": {"name": "theirs"}, "spec": {}})).await?;
            mesh.ready().await?;

            sandbox.hub.all(CLUSTER).label("a", labels::OPERATOR, "disabled").await?;
            has(spoke, [0, 1, 0]).await?;
            sandbox.hub.all(CLUSTER).label("a", labels::OPERATOR, Value::Null).await?;
            has(spoke, [1, 1, 1]).await?;
            assert_eq!(groups.list("").await?, [theirs]);
            Ok(())
        })
        .await
}

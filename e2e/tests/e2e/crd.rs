//! rbac-controller looks after the mesh CRD.

use crate::prelude::*;
use mesh_api::crd::{SCHEMA_REVISION, SCHEMA_REVISION_ANNOTATION};

#[tokio::test]
async fn it_is_created_and_updated_but_never_downgraded() -> Result<()> {
    Options::hub_only(ABC).without_grace().run(async |sandbox| {
        let (crds, crd) = (sandbox.hub.all(CRD), MESH.crd_name());
        let crd_writes = |mark| {
                let writes = sandbox.audit.writes_since(mark)?;
                anyhow::Ok(writes.iter().filter(|write| write.object_ref.resource == "customresourcedefinitions").count())
            };
        let mesh = sandbox.mesh(json!({})).await?;
        mesh.converged(ABC).await?;
        assert_eq!(crd_writes(0)?, 0, "it matched what helm installed");

                    // An upgrade finds the hub without this one.
            sandbox.kill_all();
            crds.delete(&MEMBER.crd_name()).await?;
            until("the CRD gone", async || crds.gone(&MEMBER.crd_name()).await).await?;
            for controller in [Controller::Manifestwork, Controller::Msa, Controller::Secret, Controller::Rbac] {
                sandbox.start(controller).await?.ready().await?;
            }
            let members = sandbox.hub.within(MEMBER, "team");
            until("the members listed", async || check!(members.names("").await?.len() == 3)).await?;

            let good = crds.get(&crd).await?["spec"]["versions"].take();
        let mut edited = good.clone();
        edited[0]["additionalPrinterColumns"] = Value::Null;
        let edit = |revision: u32| {
            json!({"metadata": {"annotations": {SCHEMA_REVISION_ANNOTATION: revision.to_string()}}, "spec": {"versions": edited}})
        };
        for revision in [SCHEMA_REVISION, SCHEMA_REVISION - 1] {
            crds.patch(&crd, edit(revision)).await?;
            until("the CRD restored", async || check!(crds.get(&crd).await?["spec"]["versions"] == good)).await?;
        }
        settle(sandbox).await?;
        let mark = sandbox.audit.mark()?;
        crds.patch(&crd, edit(SCHEMA_REVISION + 1)).await?;
        sandbox.roll_out().await?;
        settle(sandbox).await?;
        assert_eq!(crd_writes(mark)?, 0);

        sandbox.kill_all();
        crds.delete(&crd).await?;
        until("the CRD gone", async || crds.gone(&crd).await).await?;
        for controller in [Controller::Msa, Controller::Secret, Controller::Manifestwork] {
            let replica = sandbox.start(controller).await?;
            until("it waiting", async || check!(replica.log().contains("CRD is not installed"))).await?;
        }
        sandbox.start(Controller::Rbac).await?.ready().await?;
        mesh.leaves_nothing_but_for(&[]).await?;
        sandbox.mesh(json!({})).await?.converged(ABC).await
    })
    .await
}

#[tokio::test]
async fn a_gitops_hub_keeps_it_to_itself_and_delivery_needs_no_right_to_members() -> Result<()> {
    Options { values: json!({"manageCRD": false}), expects_forbidden: true, ..Options::hub_only(ABC) }
        .run(async |sandbox| {
            sandbox.hub.all(CRD).annotate(&MESH.crd_name(), SCHEMA_REVISION_ANNOTATION, "0").await?;
            let (roles, manager) = (sandbox.hub.all(CLUSTER_ROLE), Controller::Manifestwork.manager());
            let mut rules = items(&roles.get(&manager).await?["rules"]).to_vec();
            rules.retain(|rule| rule["resources"][0] != "meshmembers");
            roles.patch(&manager, json!({"rules": rules})).await?;
            let replica = sandbox.start(Controller::Manifestwork).await?;
            sandbox.mesh(json!({})).await?.converged(ABC).await?;
            until("a warning", async || check!(replica.log().contains("going on without it"))).await?;
            assert!(
                sandbox
                    .audit
                    .since(0)?
                    .iter()
                    .all(|request| request.object_ref.resource != "customresourcedefinitions")
            );
            let role = sandbox.hub.all(CLUSTER_ROLE).get(&Controller::Rbac.manager()).await?;
            assert!(!role["rules"].to_string().contains("customresourcedefinitions"));
            Ok(())
        })
        .await
}

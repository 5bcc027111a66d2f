//! Who reads whom.

use crate::prelude::*;

pub fn star() -> Value {
    let core = json!({"matchLabels": {"tier": "core"}});
    json!({"links": [{"readers": core, "sources": {}}, {"readers": {}, "sources": core}]})
}

#[tokio::test]
async fn links_are_one_way_add_up_and_change_only_the_works_concerned() -> Result<()> {
    Options::hub_only(&["core", "a", "b", "c"]).run_in_both_modes(async |sandbox| {
        let clusters = sandbox.hub.all(CLUSTER);
        clusters.label("core", "tier", "core").await?;
        let inward = json!({"links": [star()["links"][1]]});
        let mesh = sandbox.mesh(json!({"topology": inward, "security": {"discovery": {"revokeOnLeave": false}}})).await?;
        mesh.says("Ready", "Ready").await?;
        mesh.reads("core", &[]).await?;
        for edge in ABC {
            mesh.reads(edge, &["core"]).await?;
            mesh.says_of(edge, "TokenIssued", "NotRead").await?;
            assert_eq!(mesh.accounts(edge).await?, [""; 0]);
            sandbox.hub.within(WORK, edge).gone(&mesh.key.name_for("rbac")).await?;
        }

        let mut topology = star();
        let pair = json!({"readers": {"matchLabels": {"reads": "pair"}}, "sources": {"matchLabels": {"is": "pair"}}});
        topology["links"].as_array_mut().unwrap().push(pair);
        mesh.edit(json!({"topology": topology})).await?;
        mesh.explains("Ready", "EmptyLink", "links[2], the readers").await?;
        mesh.reads("core", ABC).await?;
        mesh.steady(4).await?;

        let mark = sandbox.audit.mark()?;
        clusters.label("a", "reads", "pair").await?;
        clusters.label("b", "is", "pair").await?;
        mesh.reads("a", &["core", "b"]).await?;
        mesh.says("Ready", "Ready").await?;
        clusters.label("a", "reads", Value::Null).await?;
        mesh.reads("a", &["core"]).await?;
        settle(sandbox).await?;
        let writes = sandbox.audit.writes_since(mark)?;
        let touched: Vec<_> = writes.iter().map(|write| &write.object_ref.namespace).filter(|namespace| !["team", OUR_NAMESPACE].contains(&namespace.as_str())).collect();
        assert_eq!(touched, ["a", "a"]);
        assert_eq!(withdrawn(sandbox), ["a<b"]);

        mesh.edit(json!({"topology": null})).await?;
        mesh.converged(&["core", "a", "b", "c"]).await?;
        assert_eq!(withdrawn(sandbox), ["a<b"]);
        Ok(())
    })
    .await
}

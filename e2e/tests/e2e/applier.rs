//! The applier, against the real server.

use crate::prelude::*;
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef};
use mesh_common::{
    apply::{Applier, Body, Desired, Fault, Managed, Outcome},
    digest::Digest,
    hub::Hub,
    names::{MeshKey, ObjectKey},
    staged::{SecretBody, SecretData},
    watch::{Fill, Filter, View, Watch},
};
use serde::{Deserialize, Serialize};
use std::time::Duration;

#[derive(PartialEq)]
struct Binding;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct BindingBody {
    role_ref: RoleRef,
}

impl View for Binding {
    type Object = RoleBinding;

    fn of(_: RoleBinding) -> Self {
        Self
    }
}

impl Managed for Binding {
    type Body = BindingBody;
}

impl Body for BindingBody {
    const HAS_IMMUTABLE_FIELDS: bool = true;

    fn immutable(&self) -> Option<Digest> {
        Some(Digest::of(&self.role_ref))
    }
}

async fn applier<V: Managed>(sandbox: &Sandbox) -> Result<Applier<V>> {
    let hub = Hub::new(sandbox.hub.client.clone(), Duration::from_secs(60));
    let watch = Watch::<V>::applied_by(Controller::Msa, Filter::labels(labels::MESH_NAME), |_, _| {});
    let cache = watch.cache.clone();
    tokio::spawn(watch.follow(hub.clone(), Duration::from_secs(200)));
    cache.fill().wait_for(|fill| *fill == Fill::Current).await?;
    Ok(Applier::new(hub, Controller::Msa, Default::default(), cache))
}

fn secret(namespace: &str, name: &str, type_: &str, value: &str) -> Desired<SecretData> {
    let data = [("key".to_owned(), k8s_openapi::ByteString(value.into()))].into();
    Desired::new(
        ObjectKey::namespaced(namespace, name),
        None,
        SecretBody { type_: type_.into(), data, immutable: false },
    )
}

#[tokio::test]
async fn each_outcome_and_each_refusal() -> Result<()> {
    Options::default()
        .run(async |sandbox| {
            let (mesh, live) = (MeshKey::new("team", "prod"), sandbox.hub.within(SECRET, "default"));
            let secrets = applier::<SecretData>(sandbox).await?;
            let outcome =
                async |desired: &Desired<SecretData>| secrets.apply(&mesh, desired).await.map(|it| it.0);
            let ours = secret("default", "ours", "Opaque", "1");
            assert_eq!(outcome(&ours).await?, Outcome::Created);
            assert_eq!(outcome(&ours).await?, Outcome::Unchanged);
            assert_eq!(
                applier(sandbox).await?.apply(&mesh, &ours).await?.0,
                Outcome::Unchanged,
                "after a restart"
            );

            let annotated = secret("default", "ours", "Opaque", "1").annotation("note", "new");
            assert_eq!(outcome(&annotated).await?, Outcome::Updated);
            live.patch("ours", json!({"data": {"key": encode("drift"), "theirs": encode("stays")}})).await?;
            until("the drift repaired", async || check!(outcome(&annotated).await? == Outcome::Updated))
                .await?;
            let repaired = live.get("ours").await?;
            assert_eq!(repaired["data"], json!({"key": encode("1"), "theirs": encode("stays")}));
            assert_eq!(outcome(&annotated).await?, Outcome::Unchanged);

            assert_eq!(
                outcome(&secret("default", "ours", "example.com/other", "1")).await?,
                Outcome::Recreated
            );
            assert_ne!(live.get("ours").await?["metadata"]["uid"], repaired["metadata"]["uid"]);

            let theirs =
                live.create(&json!({"metadata": {"name": "theirs"}, "stringData": {"key": "x"}})).await?;
            let error = outcome(&secret("default", "theirs", "Opaque", "1")).await.unwrap_err();
            assert_eq!(error.fault, Fault::Foreign);
            assert_has(&error.to_string(), "Secret default/theirs");
            let other_mesh = secrets.apply(&MeshKey::new("team", "other"), &ours).await;
            assert_eq!(other_mesh.err().unwrap().fault, Fault::Foreign);
            let error = outcome(&secret("nowhere", "x", "Opaque", "1")).await.unwrap_err();
            assert_eq!(error.to_string(), "Secret nowhere/x: its namespace does not exist (HTTP 404)");
            assert!(secrets.sweep(&mesh).await);
            assert_eq!(live.list("").await?, [theirs]);

            let bindings = applier::<Binding>(sandbox).await?;
            for (role, expected) in
                [("view", Outcome::Created), ("view", Outcome::Unchanged), ("edit", Outcome::Recreated)]
            {
                let role_ref = RoleRef {
                    api_group: "rbac.authorization.k8s.io".into(),
                    kind: "ClusterRole".into(),
                    name: role.into(),
                };
                let desired =
                    Desired::new(ObjectKey::namespaced("default", "ours"), None, BindingBody { role_ref });
                assert_eq!(bindings.apply(&mesh, &desired).await?.0, expected);
            }
            assert_eq!(
                sandbox.hub.within(ROLE_BINDING, "default").get("ours").await?["roleRef"]["name"],
                "edit"
            );
            Ok(())
        })
        .await
}

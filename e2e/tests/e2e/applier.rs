//! Deciding what to write and writing it, against the real server.

use crate::prelude::*;
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef};
use mesh_api::{
    digest::Digest,
    names::{MeshKey, ObjectKey},
};
use mesh_common::{
    apply::{Outcome, WriteError, Writer},
    client::Client,
    watch::{AnyCache, CacheState, Filter, Watch},
};
use mesh_model::base::{
    Body, Changes, Desired, Live, Managed, Obstacle, Owner, SecretData, View, staged::SecretBody,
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

    fn is_named_for(_: &mesh_model::base::object::Meta, _: &mesh_api::names::MeshKey) -> bool {
        false
    }
}

impl Body for BindingBody {
    const HAS_IMMUTABLE_FIELDS: bool = true;

    fn immutable(&self) -> Option<Digest> {
        Some(Digest::of(&self.role_ref))
    }
}

async fn writer<V: Managed>(sandbox: &Sandbox) -> Result<Writer<V>> {
    let client = Client::new(sandbox.hub.client.clone(), Duration::from_secs(60));
    let watch = Watch::<V>::applied_by(Controller::Msa, Filter::labels(labels::MESH_NAME), |_, _| {});
    let cache = watch.cache.clone();
    tokio::spawn(watch.follow(client.clone(), Duration::from_secs(200)));
    cache.state().wait_for(|state| *state == CacheState::Current).await?;
    Ok(Writer { client, cache })
}

fn owner(mesh: &str) -> Owner {
    Owner { controller: Controller::Msa, mesh: MeshKey::new("team", mesh) }
}

/// Writes the object if a plan for the mesh would find that due.
async fn apply<V: Managed>(
    writer: &Writer<V>,
    mesh: &str,
    desired: Desired<V>,
) -> Result<Outcome, WriteError> {
    let live = Live::from(writer.cache.of_mesh(&owner(mesh).mesh));
    let mut changes = Changes::new(owner(mesh), &live);
    let _ = changes.apply(desired);
    match changes.prune().apply.pop() {
        Some(due) => writer.apply(&owner(mesh), due).await.map(|done| done.outcome),
        None => Ok(Outcome::Unchanged),
    }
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
            let live = sandbox.hub.within(SECRET, "default");
            let secrets = writer::<SecretData>(sandbox).await?;
            let outcome = async |desired| apply(&secrets, "prod", desired).await;
            let ours = || secret("default", "ours", "Opaque", "1");
            assert_eq!(outcome(ours()).await, Ok(Outcome::Created));
            assert_eq!(outcome(ours()).await, Ok(Outcome::Unchanged));
            assert_eq!(
                apply(&writer(sandbox).await?, "prod", ours()).await,
                Ok(Outcome::Unchanged),
                "after a restart"
            );

            let annotated = || ours().annotation("note", "new");
            assert_eq!(outcome(annotated()).await, Ok(Outcome::Updated));
            live.patch("ours", json!({"data": {"key": encode("drift"), "theirs": encode("stays")}})).await?;
            until("the drift repaired", async || check!(outcome(annotated()).await == Ok(Outcome::Updated)))
                .await?;
            let repaired = live.get("ours").await?;
            assert_eq!(repaired["data"], json!({"key": encode("1"), "theirs": encode("stays")}));
            assert_eq!(outcome(annotated()).await, Ok(Outcome::Unchanged));

            assert_eq!(
                outcome(secret("default", "ours", "example.com/other", "1")).await,
                Ok(Outcome::Recreated)
            );
            assert_ne!(live.get("ours").await?["metadata"]["uid"], repaired["metadata"]["uid"]);

            let theirs =
                live.create(&json!({"metadata": {"name": "theirs"}, "stringData": {"key": "x"}})).await?;
            assert_eq!(outcome(secret("default", "theirs", "Opaque", "1")).await, Err(WriteError::Foreign));
            assert_eq!(apply(&secrets, "other", ours()).await, Err(WriteError::Foreign));
            let error = outcome(secret("nowhere", "x", "Opaque", "1")).await.unwrap_err();
            assert_eq!(Obstacle::from(error).to_string(), "its namespace does not exist (HTTP 404)");
            for unwanted in Changes::new(owner("prod"), &Live::from(secrets.cache.all())).prune().delete {
                secrets.delete(&unwanted).await?;
            }
            assert_eq!(live.list("").await?, [theirs]);

            let bindings = writer::<Binding>(sandbox).await?;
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
                assert_eq!(apply(&bindings, "prod", desired).await, Ok(expected));
            }
            assert_eq!(
                sandbox.hub.within(ROLE_BINDING, "default").get("ours").await?["roleRef"]["name"],
                "edit"
            );
            Ok(())
        })
        .await
}

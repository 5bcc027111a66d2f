//! A hub that loses its objects and gets them back with new UIDs, under running controllers. `model` tries
//! more orders; these show that the servers and the agents agree.

use crate::{
    orphan::{holdings, links_work},
    prelude::*,
    trust::{sign_with, trusting, with_issuer},
    withdrawal::{careful, with_delay},
};
use mesh_e2e::{
    kinds::Kind,
    objects::{code, namespace},
    pki::Pair,
};

const AB: &[&str] = &["a", "b"];
/// In an order in which deleting them sets nothing off.
const KINDS: [Kind; 9] = [WORK, CERTIFICATE, SECRET, MSA, CONFIG_MAP, MESH, BINDING, SET, CLUSTER];

struct Way {
    order: &'static [Kind],
    with_status: bool,
    with_managers: bool,
}

const WAYS: [Way; 3] = [
    Way { order: &[MESH, SET, BINDING, MSA, SECRET, CLUSTER, WORK], with_status: true, with_managers: false },
    Way { order: &[SET, BINDING, WORK, MSA, SECRET, CLUSTER, MESH], with_status: false, with_managers: true },
    Way {
        order: &[CONFIG_MAP, SECRET, MESH, MSA, SET, BINDING, CLUSTER],
        with_status: false,
        with_managers: false,
    },
];

/// Takes everything off the hub without any cluster noticing, and returns it.
async fn lose_hub(sandbox: &Sandbox, mesh: &Mesh<'_>) -> Result<Vec<Value>> {
    sandbox.kill_all();
    for cluster in AB {
        sandbox
            .agents
            .change(cluster, |agents| (agents.token_agent, agents.work_agent) = (false, false))
            .await;
    }
    let mut backup = Vec::new();
    for kind in KINDS {
        let selector =
            if [SECRET.name, CONFIG_MAP.name].contains(&kind.name) { mesh.selector() } else { String::new() };
        for object in sandbox.hub.all(kind).list(&selector).await? {
            let objects = sandbox.hub.within(kind, namespace(&object));
            objects.patch(name(&object), json!({"metadata": {"finalizers": null}})).await?;
            objects.delete(name(&object)).await?;
            backup.push(object);
        }
    }
    sandbox.roll_out().await?;
    Ok(backup)
}

impl Way {
    /// Returns the UIDs of the issued Secrets that it created.
    async fn restore(&self, sandbox: &Sandbox, backup: &[Value]) -> Result<Vec<Value>> {
        let mut issued = Vec::new();
        for kind in self.order {
            for object in backup.iter().filter(|object| object["kind"] == kind.name) {
                let created = self.create(sandbox, *kind, object).await?;
                issued.extend(created.filter(is_issued).map(|secret| secret["metadata"]["uid"].clone()));
                if kind.name == CLUSTER.name {
                    sandbox.set_online(name(object), true).await?;
                    settle(sandbox).await?;
                }
            }
            settle(sandbox).await?;
        }
        Ok(issued)
    }

    /// As Velero does, it leaves an object that exists.
    async fn create(&self, sandbox: &Sandbox, kind: Kind, object: &Value) -> Result<Option<Value>> {
        let objects = sandbox.hub.within(kind, namespace(object));
        let mut object = object.clone();
        let dropped = ["uid", "resourceVersion", "creationTimestamp", "generation"];
        for field in dropped.into_iter().chain((!self.with_managers).then_some("managedFields")) {
            object["metadata"][field].take();
        }
        let created = match objects.create(&object).await {
            Err(error) if code(&error) == Some(409) => return Ok(None),
            created => created?,
        };
        if self.with_status && object["status"].is_object() {
            objects.patch_status(name(&object), object["status"].clone()).await?;
        }
        Ok(Some(created))
    }
}

fn is_issued(object: &Value) -> bool {
    object["metadata"]["labels"][labels::CONTENT] == "issued-ca"
}

#[tokio::test]
async fn no_cluster_loses_anything_to_a_restore_or_a_failover() -> Result<()> {
    with_delay("1m", Options::spokes(AB))
        .run_in_both_modes(async |sandbox| {
            // It would take a CA that the link agent wrote along with the sealed Secret.
            if sandbox.mode == Mode::Relayed {
                sandbox.spoke("a")?.start_controller_manager()?;
            }
            let root = with_issuer(sandbox).await?;
            let mesh = sandbox.mesh(careful(trusting())).await?;
            mesh.converged(AB).await?;
            let before = holdings(sandbox, &mesh).await?;
            for (number, way) in WAYS.iter().enumerate() {
                let backup = lose_hub(sandbox, &mesh).await?;
                let issued = way.restore(sandbox, &backup).await?;
                mesh.converged(AB).await.with_context(|| format!("way {number}"))?;
                links_work(&mesh, AB).await?;
                assert_eq!(holdings(sandbox, &mesh).await?, before, "way {number}");
                let secrets = sandbox.hub.within(SECRET, "team").list(&mesh.selector()).await?;
                assert_eq!(
                    Vec::from_iter(secrets.iter().map(|secret| secret["metadata"]["uid"].clone())),
                    issued
                );
            }

            // ACM takes our ConfigMaps and Secrets only by their label. Then even those are lost.
            for keeps_labelled in [true, false] {
                let mut backup = lose_hub(sandbox, &mesh).await?;
                backup.retain(|object| {
                    let is_labelled = object["metadata"]["labels"][labels::BACKUP].is_string();
                    ![SECRET.name, CONFIG_MAP.name].contains(&text(&object["kind"]))
                        || (keeps_labelled && is_labelled)
                });
                let other = Pair::root("other")?;
                sign_with(sandbox, &other, &other).await?;
                WAYS[2].restore(sandbox, &backup).await?;
                let condition = if keeps_labelled { "CertificateIssued" } else { "TrustDelivered" };
                for cluster in AB {
                    mesh.says_of(cluster, condition, "RootChanged").await?;
                }
                mesh.links(AB).await?;
                settle(sandbox).await?;
                for cluster in AB {
                    assert_eq!(mesh.ca_on(cluster, |_| true).await?.1, root.certificate);
                }
                assert_eq!(holdings(sandbox, &mesh).await?, before);
            }
            Ok(())
        })
        .await
}

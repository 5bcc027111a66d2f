//! Today's controllers take over what the release before the link agent stored and delivered.

use super::replay::{self, CLUSTERS};
use crate::prelude::*;
use futures::future::try_join_all;
use mesh_e2e::{
    mesh::unauthorized,
    objects::{Objects, code},
    pki::Pair,
    server::connect,
    standin::istiod::{Gap, Istiod},
    tools::repository,
};
use std::collections::BTreeMap;

const DIRECT_NAME: &str = "istio-remote-secret-";
const RELAYED_NAME: &str = "multicluster-mesh-remote-";

#[tokio::test]
async fn a_mesh_that_stays_on_direct_has_only_its_cas_renewed() -> Result<()> {
    Options::spokes(CLUSTERS)
        .run(async |sandbox| {
            let mesh = replay::format_1(sandbox).await?;
            let before = delivered(sandbox).await?;
            ensure!(
                before.len() == 3 * 5,
                "two remote secrets, cacerts and a grant each: {:?}",
                before.keys()
            );

            let old_cas = cas(&mesh).await?;

            let crds = repository().join("deploy/chart/crds");
            let apply = ["apply", "--server-side", "--force-conflicts", "-f", &crds.to_string_lossy()];
            sandbox.hub.kubectl(&apply).await?;
            until("the new schema in force", async || {
                set_mode(&mesh, Mode::Direct).await?;
                check!(mesh.mode().await? == Mode::Direct)
            })
            .await?;
            let mark = sandbox.audit.mark()?;
            sandbox.roll_out().await?;
            // Each is issued again, for a name in the trust domain.
            for (cluster, (old_ca, old_root)) in CLUSTERS.iter().zip(old_cas) {
                assert_eq!(mesh.ca_on(cluster, |ca| *ca != old_ca).await?.1, old_root);
            }
            mesh.converged(CLUSTERS).await?;
            sandbox.settle().await?;

            let mut writes = sandbox.audit.writes_since(mark)?;
            let kept = ["manifestworks", "managedserviceaccounts", "certificates"];
            writes.retain(|write| kept.contains(&write.object_ref.resource.as_str()));
            writes.retain(|write| write.verb != "patch" || !write.object_ref.name.ends_with("-cacerts"));
            // Each account gets the backup label, and each Certificate loses its owner and gets that name.
            let is_expected = |name: &str| name.contains("istio-reader") || name.ends_with("-ca");
            let all_expected =
                writes.iter().all(|write| write.verb == "patch" && is_expected(&write.object_ref.name));
            ensure!(all_expected && writes.len() == 2 * CLUSTERS.len(), "the upgrade wrote {writes:#?}");
            assert_eq!(sandbox.hub.all(MSA).names(labels::BACKUP).await?.len(), CLUSTERS.len());
            let certificates = sandbox.hub.all(CERTIFICATE).list(&mesh.selector()).await?;
            assert!(
                certificates.iter().all(|certificate| certificate["metadata"]["ownerReferences"].is_null())
            );
            ensure!(delivered(sandbox).await? == before, "an object on a cluster changed");
            assert_eq!(rounds(&mesh).await?, 1);

            // Controllers that ignored the old objects would have passed so far.
            sandbox.rotate("east").await?;
            mesh.converged(CLUSTERS).await
        })
        .await
}

#[tokio::test]
async fn a_mesh_without_a_mode_moves_link_by_link_and_can_move_back() -> Result<()> {
    Options::spokes(CLUSTERS)
        .run(async |sandbox| {
            let mesh = replay::format_1(sandbox).await?;
            let mut fleet = Fleet { sandbox, mesh, istiods: BTreeMap::new() };
            let old_cas = cas(&fleet.mesh).await?;
            for cluster in CLUSTERS {
                fleet.istiods.insert(cluster, fleet.mesh.istiod(cluster).await?);
            }
            fleet.all_see_a_new_slice("before").await?;
            let mut old_tokens = Vec::from_iter(fleet.mesh.remote_secrets("east").await?);
            old_tokens.extend(fleet.mesh.remote_secrets("west").await?);
            for (_, kubeconfig) in &old_tokens {
                assert_eq!(secret_answers(kubeconfig).await?, [None, None]);
            }

            fleet.upgrade_with_two_stragglers().await?;
            // The upgrade issues each CA again, while the peers can still read it.
            let mut exposed_keys = Vec::new();
            for (cluster, (old_ca, _)) in CLUSTERS.iter().zip(&old_cas) {
                let staged = async || {
                    let key = Pair::from_secret(&fleet.mesh.staged(cluster, "cacerts").await?)?.key;
                    ensure!(key != old_ca.key, "it is the old one");
                    Ok(key)
                };
                exposed_keys.extend([old_ca.key.clone(), until("the CA issued again", staged).await?]);
            }
            fleet.let_the_stragglers_follow().await?;

            let mesh = &fleet.mesh;
            for (source, kubeconfig) in &old_tokens {
                unauthorized(kubeconfig, source).await?;
            }
            for (cluster, (_, old_root)) in CLUSTERS.iter().zip(old_cas) {
                let (ca, root) = mesh.ca_on(cluster, |ca| !exposed_keys.contains(&ca.key)).await?;
                assert_eq!(root, old_root);
                ca.signs_workloads_for(&root)?;
            }
            mesh.converged(CLUSTERS).await?;
            for reader in CLUSTERS {
                for (_, kubeconfig) in mesh.held_by(reader).await? {
                    assert_eq!(secret_answers(&kubeconfig).await?, [Some(403), Some(403)]);
                }
            }
            fleet.all_see_a_new_slice("relayed").await?;
            fleet.assert_each_link_was_replaced(1);
            assert_eq!(rounds(mesh).await?, 2, "the fixture has one round, and the move needs one");
            until("nothing in the clear", async || sandbox.check_no_leaks().await).await?;

            fleet.move_back().await
        })
        .await
}

struct Fleet<'a> {
    sandbox: &'a Sandbox,
    mesh: Mesh<'a>,
    istiods: BTreeMap<&'static str, Istiod>,
}

impl Fleet<'_> {
    /// North's link agents cannot start, and west is offline, so it has no publisher either.
    async fn upgrade_with_two_stragglers(&self) -> Result<()> {
        let Self { sandbox, mesh, istiods } = self;
        sandbox.kubelet("north")?.hold_down().await;
        sandbox.set_online("west", false).await?;
        sandbox.roll_out().await?;

        let secrets = sandbox.spoke("east")?.within(SECRET, &mesh.control_plane);
        until("east's link to north moved", async || {
            let names = secrets.names("istio/multiCluster=true").await?;
            check!(matches!(&names[..], [west, north] if west == "istio-remote-secret-west" && north.starts_with(RELAYED_NAME)))
        })
        .await?;
        self.direct_readers_are(CLUSTERS).await?;
        mesh.explains_of("north", "LinksHealthy", "AgentUnavailable", "pull the image").await?;
        // East's link to west fails too, as west lacks its new role. So the reason of `Ready` may be any of the three.
        until("Ready name west", async || {
            let ready = mesh.condition("Ready").await?;
            check!(ready.message.contains("west (ClusterUnreachable)"), "{ready:?}")
        })
        .await?;
        assert_eq!(istiods["north"].gaps(), []);

        let token = sandbox.rotate("east").await?;
        until("north's direct secret rotated", async || {
            let secrets = mesh.remote_secrets("north").await?;
            check!(secrets.get("east").is_some_and(|kubeconfig| kubeconfig.contains(&token)))
        })
        .await?;
        until("north's istiod take it up", async || check!(!istiods["north"].gaps().is_empty())).await?;
        self.all_see_a_new_slice("meanwhile").await?;
        for straggler in ["north", "west"] {
            self.has_secrets_named(straggler, DIRECT_NAME).await?;
        }
        assert_eq!(istiods["north"].gaps(), [Gap::Rebuilt("east".into())]);
        assert_eq!(istiods["west"].gaps(), []);
        assert_eq!(rounds(mesh).await?, 1);
        Ok(())
    }

    async fn let_the_stragglers_follow(&self) -> Result<()> {
        let Self { sandbox, mesh, .. } = self;
        sandbox.set_online("west", true).await?;
        self.has_secrets_named("west", RELAYED_NAME).await?;
        self.direct_readers_are(&["north"]).await?;
        until("Ready name north's agent", async || {
            let ready = mesh.condition("Ready").await?;
            check!(ready.reason == "AgentUnavailable" && ready.message.contains("north"), "{ready:?}")
        })
        .await?;
        self.has_secrets_named("north", DIRECT_NAME).await?;

        sandbox.kubelet("north")?.release().await;
        self.has_secrets_named("north", RELAYED_NAME).await?;
        self.direct_readers_are(&[]).await
    }

    async fn move_back(&self) -> Result<()> {
        let Self { sandbox, mesh, .. } = self;
        set_mode(mesh, Mode::Direct).await?;
        for cluster in CLUSTERS {
            self.has_secrets_named(cluster, DIRECT_NAME).await?;
            sandbox.kubelet(cluster)?.ready_pods(0).await?;
            let agent = format!("{}={}", labels::COMPONENT, link::COMPONENT);
            until("all that was the agent's gone", async || {
                for kind in [DEPLOYMENT, SERVICE, SERVICE_ACCOUNT, ROLE, CONFIG_MAP, SECRET] {
                    let left = sandbox.spoke(cluster)?.all(kind).names(&agent).await?;
                    ensure!(left.is_empty(), "{cluster} has {} {left:?}", kind.name);
                }
                check!(mesh.works(cluster, link::LINKS).await?.is_empty())
            })
            .await?;
        }
        sandbox.settle().await?;
        mesh.converged(CLUSTERS).await?;
        self.all_see_a_new_slice("back").await?;
        self.assert_each_link_was_replaced(2);
        Ok(())
    }

    /// istiod loses a peer when its Secret is deleted, and rebuilds one when it changes in place.
    fn assert_each_link_was_replaced(&self, times: usize) {
        for (reader, istiod) in &self.istiods {
            let gaps = istiod.gaps();
            let count = |wanted: Gap| gaps.iter().filter(|gap| **gap == wanted).count();
            for source in others(reader) {
                // A relay identity that peers could read is renewed, which replaces the link once more.
                assert!((times..=times + 1).contains(&count(Gap::Lost(source.into()))), "{reader}: {gaps:?}");
                // East's token was rotated while the others had direct secrets.
                let rotations = usize::from(source == "east");
                assert!(count(Gap::Rebuilt(source.into())) <= rotations, "{reader}: {gaps:?}");
            }
            assert_eq!(istiod.denials(), [], "{reader}");
        }
    }

    async fn all_see_a_new_slice(&self, slice: &str) -> Result<()> {
        let object = json!({"metadata": {"name": slice}, "addressType": "IPv4", "endpoints": []});
        for source in CLUSTERS {
            self.sandbox.spoke(source)?.within(ENDPOINT_SLICE, "default").create(&object).await?;
        }
        for (reader, istiod) in &self.istiods {
            for source in others(reader) {
                istiod.sees(source, &format!("default/{slice}")).await?;
            }
            istiod.synced(&others(reader)).await?;
        }
        Ok(())
    }

    async fn has_secrets_named(&self, reader: &str, prefix: &str) -> Result<()> {
        let secrets = self.sandbox.spoke(reader)?.within(SECRET, &self.mesh.control_plane);
        until(&format!("two Secrets {prefix}* on {reader}"), async || {
            let names = secrets.names("istio/multiCluster=true").await?;
            check!(names.len() == 2 && names.iter().all(|name| name.starts_with(prefix)), "{names:?}")
        })
        .await
    }

    async fn direct_readers_are(&self, wanted: &[&str]) -> Result<()> {
        until(&format!("the direct readers {wanted:?}"), async || {
            let readers = self.mesh.status().await?.discovery.context("no record")?.direct_readers;
            check!(readers.iter().map(|reader| &**reader).eq(wanted.iter().copied()), "{readers:?}")
        })
        .await
    }
}

fn others(cluster: &str) -> Vec<&'static str> {
    CLUSTERS.iter().copied().filter(|other| *other != cluster).collect()
}

async fn cas(mesh: &Mesh<'_>) -> Result<Vec<(Pair, String)>> {
    try_join_all(CLUSTERS.iter().map(|cluster| mesh.ca_on(cluster, |_| true))).await
}

async fn set_mode(mesh: &Mesh<'_>, mode: Mode) -> Result<()> {
    mesh.edit(json!({"security": {"discovery": {"mode": mode}}})).await
}

async fn rounds(mesh: &Mesh<'_>) -> Result<i64> {
    Ok(mesh.status().await?.revocation.context("no record")?.rounds)
}

/// The codes with which a source refuses a get and a list of its Secrets. `None` where it answers.
async fn secret_answers(kubeconfig: &str) -> Result<[Option<u16>; 2]> {
    let secrets = Objects::new(connect(kubeconfig).await?, SECRET.resource(), "istio-system");
    let refusal = |error: Option<anyhow::Error>| error.map(|error| code(&error).ok_or(error)).transpose();
    Ok([refusal(secrets.get("cacerts").await.err())?, refusal(secrets.list("").await.err())?])
}

/// The remote secrets and grants on all clusters, whole and with their versions, and the UID of each `cacerts`.
async fn delivered(sandbox: &Sandbox) -> Result<BTreeMap<String, Value>> {
    let ours = format!("{}={}", labels::MANAGED_BY, labels::PRODUCT);
    let mut objects = BTreeMap::new();
    for spoke in &sandbox.spokes {
        for kind in [SECRET, CLUSTER_ROLE, CLUSTER_ROLE_BINDING, DEPLOYMENT] {
            for object in spoke.all(kind).list(&ours).await? {
                let compared = if name(&object) == "cacerts" { &object["metadata"]["uid"] } else { &object };
                objects
                    .insert(format!("{} {} on {}", kind.name, name(&object), spoke.name), compared.clone());
            }
        }
    }
    Ok(objects)
}

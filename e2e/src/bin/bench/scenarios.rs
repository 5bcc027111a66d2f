//! What is measured. Each scenario has a hub of its own.

use crate::{
    floor,
    meter::{Cost, KIB, MIB, Meter, Usage, patiently},
    table::Table,
};
use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use mesh_api::{controllers::Controller, labels, staged::SLOTS_PER_WORK};
use mesh_e2e::{
    Sandbox,
    controller::{Launch, Replica},
    kinds::{CLUSTER, SECRET, WORK},
    mesh::Mesh,
    objects::encode,
};
use serde_json::{Value, json};
use std::time::{Duration, Instant};

/// Seven certificates of 1.1 KB. Together they are the size of OpenShift's bundle.
const CAS: &str = include_str!("rsa-2048-cas.pem");
const QUIET: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
struct Agents {
    report_works: bool,
    cas: usize,
}

const REPORTING: Agents = Agents { report_works: true, cas: 1 };
const SILENT: Agents = Agents { report_works: false, cas: 1 };

async fn add_clusters(sandbox: &Sandbox, set: &str, count: usize, agents: Agents) -> Result<Vec<String>> {
    let names: Vec<_> = (0..count).map(|n| format!("{set}-cluster-{n:03}")).collect();
    let ca: String = CAS.split_inclusive("-----END CERTIFICATE-----\n").take(agents.cas).collect();
    sandbox.add_set(set).await?;
    sandbox.bind("team", set).await?;
    let add = async |name: &String| {
        sandbox.add_cluster(name, set).await?;
        sandbox
            .agents
            .change(name, |behaviour| {
                (behaviour.answers_only_for_link_agent, behaviour.ca) = (!agents.report_works, ca.clone())
            })
            .await;
        anyhow::Ok(())
    };
    stream::iter(&names).map(add).buffer_unordered(8).try_collect::<()>().await?;
    Ok(names)
}

fn no_revocation() -> Value {
    json!({"security": {"discovery": {"revokeOnLeave": false}}})
}

async fn links_written(sandbox: &Sandbox, links: usize) -> Result<()> {
    patiently("every link written", async || Ok(sandbox.agents.tally().remote_secrets == links)).await
}

async fn ready(mesh: &Mesh<'_>) -> Result<()> {
    patiently("the mesh ready", async || Ok(mesh.condition("Ready").await?.reason == "Ready")).await
}

/// Creates a mesh and prints what that cost. Returns the seconds until the last work was written.
async fn create<'a>(
    table: &Table,
    sandbox: &'a Sandbox,
    spec: Value,
    links: usize,
    agents: Agents,
) -> Result<(Mesh<'a>, f64)> {
    let (meter, began) = (Meter::start(sandbox).await?, Instant::now());
    let mesh = sandbox.mesh(spec).await?;
    links_written(sandbox, links).await?;
    if agents.report_works {
        ready(&mesh).await?;
        table.note("mesh created, until Ready", format!("{:.1} s", began.elapsed().as_secs_f64()));
    }
    let (cost, tally) = (meter.finish(QUIET).await?, sandbox.agents.tally());
    let seconds = cost.last_work_written()?;
    table.note("mesh created, until the last work is written", format!("{seconds:.2} s"));
    table.note("works", tally.works);
    table.at_most(
        "writes per work",
        cost.writes("manifestworks").count() as f64 / tally.works as f64,
        1.25,
        "",
    );
    table.at_most("slowest request", cost.slowest_request(), 10.0, " s");
    table.note("MeshMember writes", cost.writes("meshmembers").count());
    table.note("status writes", cost.writes("multiclustermeshes").count());
    table.note(
        "all requests, and bytes stored",
        format!("{}, {:.0} MiB", cost.requests.len(), cost.bytes_stored / MIB),
    );
    table.at_most(
        "largest work",
        tally.largest as f64 / KIB,
        if agents.cas == 1 { 256.0 } else { 500.0 },
        " KiB",
    );
    ensure!(sandbox.agents.refusals().is_empty(), "OCM would have refused a work");
    Ok((mesh, seconds))
}

async fn rotate(sandbox: &Sandbox, cluster: &str, readers: usize) -> Result<Cost> {
    let meter = Meter::start(sandbox).await?;
    sandbox.agents.change(cluster, |agent| agent.rotations += 1).await;
    patiently(
        "the token sent",
        async || Ok(meter.so_far().await?.writes("manifestworks").count() >= readers),
    )
    .await?;
    meter.finish(QUIET).await
}

/// Prints each controller's share, and returns the sum of their peaks.
fn memory(table: &Table, sandbox: &Sandbox, when: &str) -> Result<f64> {
    let usages = Usage::of_controllers(sandbox)?;
    let each = |part: fn(&Usage) -> f64| {
        usages.iter().map(|usage| format!("{:.1}", part(usage))).collect::<Vec<_>>().join(", ")
    };
    table.note(&format!("peak MiB{when}: msa, rbac, secret, manifestwork"), each(|usage| usage.peak_mib));
    table.note(&format!("CPU seconds{when}, in that order"), each(|usage| usage.cpu_seconds));
    Ok(usages.iter().map(|usage| usage.peak_mib).sum())
}

/// Returns the sum of the peaks after each new process has made a pass.
async fn restart(sandbox: &Sandbox) -> Result<f64> {
    let meter = Meter::start(sandbox).await?;
    for controller in Controller::ALL {
        let replica = sandbox.start(controller).await?;
        patiently("a pass", async || Ok(replica.metric("passes_total").await? > 0.0)).await?;
    }
    ensure!(meter.finish(QUIET).await?.writes("").count() == 0, "a restart caused writes");
    Ok(Usage::of_controllers(sandbox)?.iter().map(|usage| usage.peak_mib).sum())
}

async fn against_the_floor(
    table: &Table,
    sandbox: &Sandbox,
    clusters: &[String],
    seconds: f64,
) -> Result<()> {
    let floor = floor::seconds(sandbox, clusters).await?;
    table.note("floor", format!("{floor:.2} s"));
    match clusters.len() {
        ..100 => table.at_most("mesh created, until the last work is written", seconds, 1.0, " s"),
        _ => table.at_most("time over floor", seconds / floor, 3.0, "×"),
    }
    Ok(())
}

async fn mesh_kib(mesh: &Mesh<'_>) -> Result<f64> {
    Ok(mesh.api().get(&mesh.key.name).await?.to_string().len() as f64 / KIB)
}

pub async fn unreported(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let clusters = add_clusters(sandbox, "fleet", 100, SILENT).await?;
    let (_, seconds) = create(table, sandbox, no_revocation(), 100 * 99, SILENT).await?;
    let mut costs = Vec::new();
    for cluster in clusters.iter().step_by(20) {
        let cost = rotate(sandbox, cluster, 99).await?;
        costs.push((cost.last_work_written()?, cost));
    }
    costs.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (median, cost) = &costs[2];
    table.at_most("one token rotated, until the last work is written (median of five)", *median, 1.5, " s");
    table.note("the slowest of those", format!("{:.2} s", costs[4].0));
    table.at_most("writes for that rotation", cost.writes("").count() as f64, 110.0, "");
    table.at_most("bytes stored for that rotation", cost.bytes_stored / MIB, 10.0, " MiB");
    table.at_most("peak memory of all four", memory(table, sandbox, "")?, 100.0, " MiB");

    against_the_floor(table, sandbox, &clusters, seconds).await?;

    // The floor's copies have our labels, so the controllers take them over.
    sandbox.roll_out().await?;
    Meter::start(sandbox).await?.finish(QUIET).await?;
    let alone = restart(sandbox).await?;
    let add_unrelated = async |n: usize| {
        let (namespace, metadata) = (&clusters[n % 100], json!({"name": format!("unrelated-{n}")}));
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"key": encode([0; 2000])}});
        match n < 20_000 {
            true => sandbox.hub.within(SECRET, namespace).create(&secret).await,
            false => {
                let work = json!({"metadata": metadata, "spec": {"workload": {"manifests": [secret]}}});
                sandbox.hub.within(WORK, namespace).create(&work).await
            }
        }
        .map(drop)
    };
    stream::iter(0..25_000).map(add_unrelated).buffer_unordered(8).try_collect::<()>().await?;
    let growth = restart(sandbox).await? / alone * 100.0 - 100.0;
    table.at_most("memory change with 20,000 unrelated Secrets and 5,000 works", growth.abs(), 10.0, "%");
    Ok(())
}

pub async fn one_mesh(table: &Table, sandbox: &Sandbox, size: usize) -> Result<()> {
    let clusters = add_clusters(sandbox, "fleet", size, REPORTING).await?;
    let (mesh, seconds) = create(table, sandbox, no_revocation(), size * (size - 1), REPORTING).await?;
    let cost = rotate(sandbox, &clusters[0], size - 1).await?;
    ready(&mesh).await?;
    table.note(
        "one token rotated, until the last work is written",
        format!("{:.2} s", cost.last_work_written()?),
    );
    let per_peer = cost.writes("manifestworks").count() as f64 / (size - 1) as f64;
    table.at_most("works written per peer for that rotation", per_peer, 1.0, "");
    table.at_most(
        "bytes stored per peer, with all status",
        cost.bytes_stored / KIB / (size - 1) as f64,
        150.0,
        " KiB",
    );
    if size == 100 {
        let meter = Meter::start(sandbox).await?;
        for cluster in &clusters {
            sandbox.agents.change(cluster, |agent| agent.rotations += 1).await;
        }
        patiently("every token staged", async || Ok(meter.so_far().await?.writes("secrets").count() >= size))
            .await?;
        let writes = meter.finish(QUIET).await?.writes("manifestworks").count();
        let works = size * size.div_ceil(SLOTS_PER_WORK.into());
        table.at_most(
            "writes per work when every token rotates at once",
            writes as f64 / works as f64,
            2.0,
            "",
        );
        ready(&mesh).await?;

        for (change, set, members) in [("leave", "default", 99), ("join", "fleet", 100)] {
            let meter = Meter::start(sandbox).await?;
            sandbox.move_to_set(&clusters[50], set).await?;
            links_written(sandbox, members * (members - 1)).await?;
            let cost = meter.finish(QUIET).await?;
            // Each MeshMember counts its links.
            let listed = cost.writes("meshmembers").count();
            table.note(&format!("MeshMembers written for one {change}"), listed);
            let writes = (cost.writes("").count() - listed) as f64;
            table.at_most(
                &format!("other writes per peer for one {change}, without revocation"),
                writes / 99.0,
                1.5,
                "",
            );
        }
    }
    ready(&mesh).await?;
    table.at_most("mesh object", mesh_kib(&mesh).await?, 1024.0, " KiB");
    let limit = match size {
        10 => 80.0,
        100 => 100.0,
        _ => 250.0,
    };
    table.at_most("peak memory of all four", memory(table, sandbox, "")?, limit, " MiB");
    table.at_most("the same after a restart", restart(sandbox).await?, limit, " MiB");
    against_the_floor(table, sandbox, &clusters, seconds).await
}

pub async fn many_meshes(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let sets: Vec<_> = (0..200).map(|n| format!("small-{n:03}")).collect();
    for set in &sets {
        add_clusters(sandbox, set, 10, REPORTING).await?;
    }
    add_clusters(sandbox, "fleet", 150, REPORTING).await?;
    let began = Instant::now();
    let mut meshes = Vec::new();
    for set in &sets {
        meshes.push(sandbox.mesh_named("team", set, json!({"clusterSet": set})).await?);
    }
    for mesh in &meshes {
        ready(mesh).await?;
    }
    table.note("200 meshes created, until all are Ready", format!("{:.1} s", began.elapsed().as_secs_f64()));

    let large = sandbox.mesh(json!({})).await?;
    let mut slowest: f64 = 0.0;
    for (set, links) in sets.iter().zip([1, 4000, 8000, 12_000, 16_000]) {
        patiently("the large mesh under way", async || {
            Ok(sandbox.agents.tally().remote_secrets >= 18_000 + links)
        })
        .await?;
        let meter = Meter::start(sandbox).await?;
        sandbox.agents.change(&format!("{set}-cluster-000"), |agent| agent.rotations += 1).await;
        let last = async || {
            let cost = meter.so_far().await?;
            cost.seconds_until(
                cost.writes("manifestworks")
                    .filter(|write| write.object_ref.namespace.starts_with(set))
                    .nth(8),
            )
        };
        patiently("the token sent", async || last().await.map(|_| true)).await?;
        slowest = slowest.max(last().await?);
    }
    table.at_most("slowest of five rotations while a mesh of 150 more converges", slowest, 2.0, " s");
    ready(&large).await?;
    table.at_most("peak memory of all four", memory(table, sandbox, "")?, 250.0, " MiB");
    Ok(())
}

pub async fn large_cas(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let agents = Agents { cas: 7, ..REPORTING };
    add_clusters(sandbox, "fleet", 200, agents).await?;
    create(table, sandbox, json!({}), 200 * 199, agents).await?;
    table.at_most("peak memory of all four", memory(table, sandbox, "")?, 250.0, " MiB");
    Ok(())
}

pub async fn star(table: &Table, sandbox: &Sandbox) -> Result<()> {
    // This gives the clusters the longest names there are.
    let set = "x".repeat(51);
    let clusters = add_clusters(sandbox, &set, 500, REPORTING).await?;
    sandbox.hub.all(CLUSTER).label(&clusters[0], "tier", "core").await?;
    let core = json!({"matchLabels": {"tier": "core"}});
    let links = json!([{"readers": core, "sources": {}}, {"readers": {}, "sources": core}]);
    let (mesh, _) =
        create(table, sandbox, json!({"clusterSet": set, "topology": {"links": links}}), 2 * 499, REPORTING)
            .await?;
    table.at_most("peak memory of all four", memory(table, sandbox, "")?, 250.0, " MiB");

    // The largest status there is: every condition fails with a message, in mid-revocation.
    let trust = json!({"certManager": {"issuerRef": {"name": "none"}}});
    mesh.edit(json!({"security": {"trust": trust}, "operator": {}})).await?;
    for cluster in &clusters {
        sandbox
            .agents
            .change(cluster, |agents| {
                (agents.refusal, agents.token_agent) = (Some("is forbidden".into()), false)
            })
            .await;
        sandbox.hub.all(CLUSTER).annotate(cluster, labels::API_SERVER, "http://wrong").await?;
    }
    mesh.api().annotate(&mesh.key.name, labels::ROTATE_IDENTITIES, "now").await?;
    patiently("every condition failing", async || {
        let status = mesh.status().await?;
        let failing = |condition: &&mesh_api::status::Condition| {
            condition.status == mesh_api::status::ConditionStatus::False
        };
        Ok(status.cluster_status.iter().all(|cluster| cluster.conditions.iter().filter(failing).count() == 7))
    })
    .await?;
    Meter::start(sandbox).await?.finish(QUIET * 4).await?;
    table.at_most(
        "mesh object with trust and the operator on and all failing",
        mesh_kib(&mesh).await?,
        1280.0,
        " KiB",
    );
    table.at_most("peak memory of all four by then", memory(table, sandbox, " by then")?, 250.0, " MiB");
    Ok(())
}

pub async fn revocation(table: &Table, sandbox: &Sandbox) -> Result<()> {
    let clusters = add_clusters(sandbox, "fleet", 101, REPORTING).await?;
    let mesh = sandbox.mesh(json!({})).await?;
    ready(&mesh).await?;
    let meter = Meter::start(sandbox).await?;
    sandbox.leave(&clusters[100]).await?;
    let deleted = async || {
        anyhow::Ok(
            meter
                .so_far()
                .await?
                .writes("managedserviceaccounts")
                .filter(|write| write.verb == "delete")
                .count(),
        )
    };
    patiently("the old identities deleted", async || Ok(deleted().await? == 101)).await?;
    let cost = meter.finish(QUIET).await?;
    ready(&mesh).await?;
    let seconds = cost.seconds_until(cost.writes("managedserviceaccounts").last())?;
    table.note(
        "one cluster leaves, until the last of 100 old identities is deleted",
        format!("{seconds:.0} s"),
    );
    table.note(
        "writes, and bytes stored",
        format!("{}, {:.0} MiB", cost.writes("").count(), cost.bytes_stored / MIB),
    );
    table.at_most("peak memory of all four", memory(table, sandbox, "")?, 100.0, " MiB");
    Ok(())
}

pub async fn failover(table: &Table, sandbox: &Sandbox) -> Result<()> {
    sandbox.kill_all();
    let start = async || {
        let replica = sandbox.launch(Controller::Msa, &Launch::default()).await?;
        replica.ready().await.map(|()| replica)
    };
    let leads = async |replica: &Replica| {
        patiently("a leader", async || Ok(replica.metric("leader ").await? == 1.0)).await
    };
    let mut leader = start().await?;
    leads(&leader).await?;
    for (signal, limit) in [("TERM", 2.0), ("KILL", 15.0)] {
        let mut slowest = Duration::ZERO;
        for _ in 0..4 {
            let standby = start().await?;
            tokio::time::sleep(Duration::from_millis(fastrand::u64(2000..4000))).await;
            let began = Instant::now();
            leader.process.lock().signal(signal)?;
            leads(&standby).await?;
            (slowest, leader) = (slowest.max(began.elapsed()), standby);
        }
        table.at_most(
            &format!("slowest of four handovers after SIG{signal}"),
            slowest.as_secs_f64(),
            limit,
            " s",
        );
    }
    Ok(())
}

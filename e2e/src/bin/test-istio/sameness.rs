//! Two real istiods read one source, one through its publisher and one at its API server. They must know the same.

use crate::{READER, SOURCE, SPOKES};
use anyhow::{Result, ensure};
use mesh_api::{labels, link::COLLECTIONS};
use mesh_e2e::{
    Sandbox, check, crds,
    kinds::{CRD, POD, SECRET, SERVICE},
    objects::encode,
    real_istiod::{Build, Istiod},
    server::ApiServer,
    until,
};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// It is no member, and has a hand-made remote secret.
pub const OUTSIDER: &str = "north";

const AMBIENT: &[(&str, &str)] =
    &[("PILOT_ENABLE_AMBIENT", "true"), ("AMBIENT_ENABLE_MULTI_NETWORK", "true")];

/// Each debug page, with what it must mention for the comparison to mean anything.
type Pages = &'static [(&'static str, &'static [&'static str])];

const SIDECAR_PAGES: Pages = &[
    ("endpointShardz", &["10.1.0.1", "10.1.0.2", "10.0.0.1", "10.9.0.1", "example.org", "db-0", "zone-a"]),
    ("registryz", &["db.shop.svc", "web.shop.svc", "31443"]),
    ("networkz", &["192.0.2.1", "31443"]),
];
const AMBIENT_PAGES: Pages =
    &[("ambientz", &["web.shop.svc", "NetworkGateway/west"]), ("endpointShardz", &["10.1.0.3"])];

pub async fn show(sandbox: &Sandbox, build: &Build) -> Result<()> {
    sandbox.leave(OUTSIDER).await?;
    for spoke in &sandbox.spokes {
        build.install_crds(spoke).await?;
    }
    for kind in COLLECTIONS.iter().filter(|kind| kind.resource == "gateways") {
        let mut crd = crds::without_schema(kind);
        crd["metadata"]["annotations"]["gateway.networking.k8s.io/bundle-version"] = "v1.4.0".into();
        sandbox.spoke(SOURCE)?.all(CRD).apply(&crd).await?;
    }
    sandbox.mesh(json!({})).await?.converged(SPOKES).await?;
    let (source, outsider) = (sandbox.spoke(SOURCE)?, sandbox.spoke(OUTSIDER)?);
    source.apply_all(&serde_saphyr::from_str(include_str!("workloads.yaml"))?).await?;
    let namespace = json!({"name": "istio-system", "labels": {labels::ISTIO_NETWORK: READER}});
    outsider.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": namespace})).await?;
    let secret = json!({
        "metadata": {"name": "by-hand", "labels": {labels::ISTIO_MULTICLUSTER: "true"}},
        "data": {SOURCE: encode(std::fs::read(&source.kubeconfig)?)},
    });
    outsider.within(SECRET, "istio-system").apply(&secret).await?;

    for (mode, settings, pages) in [("sidecars", &[][..], SIDECAR_PAGES), ("ambient", AMBIENT, AMBIENT_PAGES)]
    {
        let settings = [settings, &[("CLUSTER_ID", READER)]].concat();
        let published = Istiod::start(sandbox, &build.program, READER, &settings).await?;
        let direct = Istiod::start(sandbox, &build.program, OUTSIDER, &settings).await?;
        let facts = agree(source, &published, &direct, pages).await?;
        let track = format!("after-{mode}");
        source.within(POD, "shop").label("web-1", "track", track.as_str()).await?;
        until("the pod's new label", async || {
            have_istiod_look_again(source).await?;
            check!(direct.view.page("endpointShardz").await?.to_string().contains(&track))
        })
        .await?;
        agree(source, &published, &direct, pages).await?;
        published.check_nothing_was_refused()?;
        println!(
            "With {mode}, istiod knows the same {facts} values through the publisher as from the API server"
        );
        // Ambient shows a peer's pods only for a Service that the reader has too.
        for reader in [sandbox.spoke(READER)?, outsider] {
            let metadata = json!({"name": "web", "labels": {"istio.io/global": "true"}});
            let spec = json!({"clusterIP": "10.0.0.9", "ports": [{"name": "http", "port": 80}]});
            reader.add_namespace("shop").await?;
            reader.within(SERVICE, "shop").apply(&json!({"metadata": metadata, "spec": spec})).await?;
        }
    }
    Ok(())
}

/// What istiod makes of an object depends on what else it had read by then, such as the trust domain, and it
/// does not go back. That order is a race on either path, so a label that says nothing makes it convert them anew.
async fn have_istiod_look_again(source: &ApiServer) -> Result<()> {
    let look = format!("look={}", fastrand::u32(..));
    source.kubectl(&["label", "--overwrite", "-n=istio-system", "service/eastwest", &look]).await?;
    let kinds = "services,workloadentries,endpointslices";
    source.kubectl(&["label", "--overwrite", "-n=shop", kinds, "--all", &look]).await.map(drop)
}

/// Returns how many values were compared.
async fn agree(source: &ApiServer, published: &Istiod, direct: &Istiod, pages: Pages) -> Result<usize> {
    until("both istiods have read the source", async || {
        for istiod in [published, direct] {
            ensure!(istiod.view.is_synced(SOURCE).await?);
        }
        Ok(())
    })
    .await?;
    have_istiod_look_again(source).await?;
    until("both istiods agree", async || {
        let mut count = 0;
        for (page, must_mention) in pages {
            let [ours, theirs] =
                [published.view.page(page).await?, direct.view.page(page).await?].map(|page| facts(&page));
            let lacking = must_mention.iter().find(|text| !theirs.iter().any(|fact| fact.contains(*text)));
            ensure!(lacking.is_none(), "{page} lacks {lacking:?}: {theirs:?}");
            let [extra, missing] = [ours.difference(&theirs), theirs.difference(&ours)].map(Vec::from_iter);
            ensure!(ours == theirs, "through the publisher, {page} has {extra:#?} and lacks {missing:#?}");
            count += ours.len();
        }
        Ok(count)
    })
    .await
}

/// Each value with its path, in which an item of a list goes by its name or address. Left out are the versions, which
/// are the publisher's own, and what each reader has of itself.
fn facts(page: &Value) -> BTreeSet<String> {
    fn add(path: &str, value: &Value, all: &mut BTreeSet<String>) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(name, value)| add(&format!("{path}.{name}"), value, all))
            }
            Value::Array(items) => {
                for item in items {
                    let names = ["uid", "hostname", "Addresses", "ServicePortName", "Addr", "name"];
                    let name: String =
                        names.iter().filter_map(|name| item.get(name)).map(Value::to_string).collect();
                    add(&format!("{path}[{name}]"), item, all);
                }
            }
            _ => _ = all.insert(format!("{path} = {value}")),
        }
    }
    let mut all = BTreeSet::new();
    add("", page, &mut all);
    all.retain(|fact| {
        !fact.contains(".ResourceVersion")
            && !fact.contains("kubernetes.default.svc")
            && !fact.contains("multicluster-mesh-")
    });
    all
}

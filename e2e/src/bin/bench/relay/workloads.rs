//! Deployments of ten injected pods each, and the writes with which a kubelet and the controllers replace a pod.

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, stream};
use mesh_e2e::{
    kinds::{ENDPOINT_SLICE, POD, SERVICE, SERVICE_ACCOUNT},
    objects::name,
    server::ApiServer,
};
use serde_json::{Value, json};
use std::{ops::Range, sync::LazyLock};

pub const NAMESPACE: &str = "default";
pub const REPLICAS: usize = 10;
const NODES: usize = 60;

static INJECTED: LazyLock<String> = LazyLock::new(|| {
    serde_saphyr::from_str::<Value>(include_str!("injected-pod.yaml")).unwrap_or_default().to_string()
});

pub async fn for_each(numbers: Range<usize>, write: impl AsyncFn(usize) -> Result<()>) -> Result<()> {
    stream::iter(numbers).map(|number| write(number)).buffer_unordered(8).try_collect().await
}

pub async fn add_nodes(source: &ApiServer) -> Result<()> {
    source.within(SERVICE_ACCOUNT, NAMESPACE).apply(&json!({"metadata": {"name": "default"}})).await?;
    for_each(0..NODES, async |number| {
        let node = format!("node-{number}");
        let labels = json!({"kubernetes.io/hostname": node, "topology.kubernetes.io/zone": format!("zone-{}", number % 3)});
        let image = |index| json!({"names": [format!("registry.test/app-{index}@sha256:{}", hex(index, 2))], "sizeBytes": 1});
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": format!("10.255.0.{number}")}],
            "images": Vec::from_iter((number..number + 30).map(image)),
        });
        source.apply_all(&json!([{"apiVersion": "v1", "kind": "Node", "metadata": {"name": node, "labels": labels}, "status": status}])).await
    })
    .await
}

/// So many times 32 digits that depend on the seed alone.
pub fn hex(seed: usize, parts: usize) -> String {
    let mut random = fastrand::Rng::with_seed(seed as u64);
    (0..parts).map(|_| format!("{:032x}", random.u128(..))).collect()
}

/// `generation` counts how often it was replaced.
pub fn pod(number: usize, generation: usize) -> Result<Value> {
    let (app, seed) = (number / REPLICAS, generation * 1_000_000 + number);
    let (of_app, own) = (hex(usize::MAX - app - generation * 100_000, 3), hex(seed, 6));
    let values = [
        ("$APP", format!("app-{app}")),
        ("$HASH", of_app[..10].into()),
        ("$OWNER", of_app[..32].into()),
        ("$DIGEST", of_app[32..].into()),
        ("$SUFFIX", own[..5].into()),
        ("$ID1", own[..64].into()),
        ("$ID2", own[64..128].into()),
        ("$ID3", own[128..].into()),
        ("$NODE", format!("node-{}", seed % NODES)),
        ("$IP", format!("10.{}.{}.{}", 1 + generation, number / 250, 1 + number % 250)),
    ];
    Ok(values.iter().fold(INJECTED.clone(), |text, (key, value)| text.replace(key, value)).parse()?)
}

/// The same served fields but for the status, in an object that an API server stores ten times as fast.
pub fn slim_pod(number: usize) -> Result<Value> {
    let mut pod = pod(number, 0)?;
    (pod["metadata"]["annotations"], pod["spec"]["volumes"]) = Default::default();
    for list in ["containers", "initContainers"] {
        for container in
            pod["spec"][list].as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut)
        {
            container
                .retain(|field, _| ["name", "image", "ports", "restartPolicy"].contains(&field.as_str()));
        }
    }
    Ok(pod)
}

/// Runs these apps: each has its pods, a Service and an EndpointSlice.
pub async fn deploy(source: &ApiServer, apps: Range<usize>) -> Result<()> {
    for_each(apps, async |app| {
        let all: Vec<_> = (0..REPLICAS).map(|index| pod(app * REPLICAS + index, 0)).collect::<Result<_>>()?;
        for pod in &all {
            source.within(POD, NAMESPACE).create(pod).await?;
            source.within(POD, NAMESPACE).patch_status(name(pod), pod["status"].clone()).await?;
        }
        let spec = json!({"clusterIP": "None", "selector": {"app": format!("app-{app}")}, "ports": [{"name": "http", "port": 80}]});
        source.within(SERVICE, NAMESPACE).create(&json!({"metadata": {"name": format!("app-{app}")}, "spec": spec})).await?;
        write_slice(source, &all, None).await
    })
    .await
}

async fn write_slice(source: &ApiServer, pods: &[Value], unready: Option<&Value>) -> Result<()> {
    let endpoint = |pod: &Value| {
        json!({
            "addresses": [pod["status"]["podIP"]], "nodeName": pod["spec"]["nodeName"],
            "conditions": {"ready": Some(pod) != unready, "serving": Some(pod) != unready, "terminating": false},
            "targetRef": {"kind": "Pod", "namespace": NAMESPACE, "name": name(pod), "uid": pod["metadata"]["annotations"]["sandbox"]},
        })
    };
    let app = &pods[0]["metadata"]["labels"]["app"];
    let slice = json!({
        "metadata": {"name": app, "labels": {"kubernetes.io/service-name": app}},
        "addressType": "IPv4", "ports": [{"name": "http", "port": 8080}],
        "endpoints": Vec::from_iter(pods.iter().map(endpoint)),
    });
    source.within(ENDPOINT_SLICE, NAMESPACE).apply(&slice).await.map(drop)
}

/// A rolling update of each of these apps, one pod at a time: eight writes of Pods and three of the EndpointSlice.
pub async fn replace(source: &ApiServer, apps: Range<usize>) -> Result<()> {
    let api = source.within(POD, NAMESPACE);
    for_each(apps, async |app| {
        let mut all: Vec<_> =
            (0..REPLICAS).map(|index| pod(app * REPLICAS + index, 0)).collect::<Result<_>>()?;
        for index in 0..REPLICAS {
            let (old, new) = (all[0].clone(), pod(app * REPLICAS + index, 1)?);
            api.create(&new).await?;
            for (phase, has_address, conditions_met) in
                [("Pending", false, 1), ("Pending", true, 2), ("Running", true, 3)]
            {
                api.patch_status(name(&new), status(&new, phase, has_address, conditions_met)).await?;
            }
            all.push(new.clone());
            write_slice(source, &all, Some(&new)).await?;
            api.patch_status(name(&new), new["status"].clone()).await?;
            api.delete(name(&old)).await?;
            write_slice(source, &all, Some(&old)).await?;
            api.patch_status(name(&old), status(&old, "Running", true, 3)).await?;
            let now = format!("/api/v1/namespaces/{NAMESPACE}/pods/{}?gracePeriodSeconds=0", name(&old));
            source.client.request_text(http::Request::delete(now).body(Vec::new())?).await?;
            all.remove(0);
            write_slice(source, &all, None).await?;
        }
        Ok(())
    })
    .await
}

fn status(pod: &Value, phase: &str, has_address: bool, conditions_met: usize) -> Value {
    let mut status = pod["status"].clone();
    status["phase"] = phase.into();
    if !has_address {
        (status["podIP"], status["podIPs"]) = Default::default();
    }
    status["conditions"]
        .as_array_mut()
        .into_iter()
        .flatten()
        .skip(conditions_met)
        .for_each(|it| it["status"] = "False".into());
    status
}

//! Steps 2 to 4 of the walk-through, and the way back.

use crate::{
    fleet::{Fleet, ISTIO_SYSTEM, Member, SET, TEAM},
    sample,
};
use anyhow::{Context, Result, ensure};
use mesh_api::{istio::PUBLISHED_ROOTS, labels};
use mesh_e2e::{
    check,
    install::{NAMESPACE as OUR_NAMESPACE, RELEASE},
    kinds::{
        self, CERTIFICATE, CLUSTER, CLUSTER_ROLE, CONFIG_MAP, CRD, ISTIO, ISTIO_CNI, MEMBER, MESH, MSA,
        NAMESPACE, WORK,
    },
    objects::{items, name, namespace},
    tools::repository,
    until,
};
use serde_json::{Value, json};

const CNI_NAMESPACE: &str = "istio-cni";
const AGGREGATED_ROLE: &str = "multicluster-mesh-control-plane";
const MEMBER_NAMESPACES: [&str; 3] = [sample::NAMESPACE, ISTIO_SYSTEM, CNI_NAMESPACE];
/// istiod writes such ConfigMaps into every namespace.
const ISTIODS_CONFIG_MAPS: &str = "istio.io/config=true";

/// The test deletes all that has these names, so none of it may be there before.
pub async fn check_is_unused(fleet: &Fleet) -> Result<()> {
    let mut names = vec![
        (&fleet.hub, CRD, MESH.crd_name()),
        (&fleet.hub, CRD, MEMBER.crd_name()),
        (&fleet.hub, NAMESPACE, OUR_NAMESPACE.into()),
        (&fleet.hub, NAMESPACE, TEAM.into()),
        (&fleet.hub, kinds::SET, SET.into()),
    ];
    fleet.hub.all(CRD).get(&CERTIFICATE.crd_name()).await.context("the hub lacks cert-manager")?;
    let in_our_set = fleet.hub.all(CLUSTER).names(&format!("{}={SET}", labels::CLUSTER_SET)).await?;
    for cluster in in_our_set {
        let is_tested = fleet.members().into_iter().any(|member| member.name == cluster);
        ensure!(
            is_tested,
            "{cluster} is labelled for the set {SET}, and would join the mesh; remove that label"
        );
    }
    for member in fleet.members() {
        // A cluster that leaves its set loses what Placements have delivered to it.
        let set = member.original["metadata"]["labels"][labels::CLUSTER_SET].as_str().unwrap_or(SET);
        ensure!(
            ["default", SET].contains(&set),
            "{} is in the set {set}; use a cluster that is in none",
            member.name
        );
        names.push((&**member, CLUSTER_ROLE, AGGREGATED_ROLE.into()));
        names.extend(MEMBER_NAMESPACES.map(|namespace| (&**member, NAMESPACE, namespace.into())));
        for kind in [ISTIO, ISTIO_CNI] {
            let all =
                member.all(kind).names("").await.with_context(|| format!("{} lacks Sail", member.context))?;
            names.extend(all.into_iter().map(|name| (&**member, kind, name)));
        }
        let has_istiod = !member.all(CONFIG_MAP).names(ISTIODS_CONFIG_MAPS).await?.is_empty();
        ensure!(!has_istiod, "{} has {PUBLISHED_ROOTS} of an Istio; use a fleet without one", member.context);
    }
    for (cluster, kind, name) in names {
        let (context, is_free) = (&cluster.context, cluster.all(kind).find(&name).await?.is_none());
        ensure!(is_free, "{context} has the {} {name}; use a fleet without a mesh or an Istio", kind.name);
    }
    Ok(())
}

pub fn image_values(image: &str) -> Result<String> {
    let (repository, tag) = image.rsplit_once(':').context("the image needs a tag")?;
    Ok(format!("image.repository={repository},image.tag={tag},agent.image={image}"))
}

pub async fn install(fleet: &Fleet) -> Result<()> {
    let (chart, image) = match (&fleet.cli.from_chart, &fleet.cli.from_image) {
        (Some(chart), Some(image)) => (chart.clone(), image),
        _ => (mesh_e2e::tools::chart(), &fleet.cli.image),
    };
    fleet.install_chart(&chart, &format!("{},withdrawalDelay=10s", image_values(image)?)).await?;
    fleet.hub.all(kinds::SET).create(&json!({"metadata": {"name": SET}})).await?;
    for member in fleet.members() {
        fleet.hub.all(CLUSTER).label(&member.name, labels::CLUSTER_SET, SET).await?;
        let has_url = member.original["metadata"]["annotations"][labels::API_SERVER].is_string()
            || !items(&member.original["spec"]["managedClusterClientConfigs"]).is_empty();
        if !has_url {
            fleet.hub.all(CLUSTER).annotate(&member.name, labels::API_SERVER, member.url.as_str()).await?;
        }
        // The istiod of 0.2.0 does not pass that level.
        if fleet.cli.from_chart.is_none() {
            restrict_istio_system(member).await?;
        }
    }
    Ok(())
}

pub async fn restrict_istio_system(member: &Member) -> Result<()> {
    let metadata =
        json!({"name": ISTIO_SYSTEM, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
    member.all(NAMESPACE).create(&json!({"metadata": metadata})).await.map(drop)
}

/// The documents of a file in `deploy/examples`.
pub fn example(file: &str) -> Result<Vec<Value>> {
    let yaml = std::fs::read_to_string(repository().join("deploy/examples").join(file))?;
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&yaml)?;
    // A step signs with the root's key, and our library reads no other form.
    for certificate in objects.iter_mut().filter(|object| object["kind"] == "Certificate") {
        certificate["spec"]["privateKey"]["encoding"] = "PKCS8".into();
    }
    Ok(objects)
}

/// As the walk-through has it, but Sail is there already.
pub async fn create_mesh(fleet: &Fleet) -> Result<()> {
    let mut mesh = example("walkthrough/mesh.yaml")?.pop().context("the example is empty")?;
    mesh["spec"].as_object_mut().context("the example has no spec")?.remove("operator");
    mesh["spec"]["controlPlane"]["istio"] = fleet.istio.clone();
    mesh["spec"]["rollout"] = json!({"minReady": "10s"});
    for object in [example("minimal.yaml")?, example("cert-manager-root.yaml")?, vec![mesh]].concat() {
        fleet.hub.apply(&object).await?;
    }
    Ok(())
}

/// For any state in which the test may have stopped.
pub async fn remove(fleet: &Fleet) -> Result<()> {
    fleet.mesh.delete().await?;
    for member in fleet.members() {
        member.all(NAMESPACE).delete(sample::NAMESPACE).await?;
    }
    for kind in [WORK, MSA] {
        until(&format!("the mesh's {}s gone", kind.name), async || {
            check!(fleet.hub.all(kind).names(&fleet.mesh.selector()).await?.is_empty())
        })
        .await?;
    }
    for member in fleet.members() {
        remove_istio(member).await?;
        member.remove(NAMESPACE, sample::NAMESPACE).await?;
        let before = &member.original["metadata"];
        let metadata = json!({
            "labels": {labels::CLUSTER_SET: before["labels"][labels::CLUSTER_SET], labels::DRAIN: before["labels"][labels::DRAIN]},
            "annotations": {labels::API_SERVER: before["annotations"][labels::API_SERVER]},
        });
        fleet.hub.all(CLUSTER).patch(&member.name, json!({"metadata": metadata})).await?;
    }
    fleet.helm(&["uninstall", "--ignore-not-found", RELEASE]).await?;
    for (kind, name) in [
        (NAMESPACE, TEAM),
        (NAMESPACE, OUR_NAMESPACE),
        (kinds::SET, SET),
        (CRD, &MESH.crd_name()),
        (CRD, &MEMBER.crd_name()),
    ] {
        fleet.hub.remove(kind, name).await?;
    }
    Ok(())
}

/// All that stays on a cluster which has left.
pub async fn remove_istio(member: &Member) -> Result<()> {
    for (kind, name) in [
        (ISTIO, "default"),
        (ISTIO_CNI, "default"),
        (NAMESPACE, ISTIO_SYSTEM),
        (NAMESPACE, CNI_NAMESPACE),
        (CLUSTER_ROLE, AGGREGATED_ROLE),
    ] {
        member.remove(kind, name).await?;
    }
    for config_map in member.all(CONFIG_MAP).list(ISTIODS_CONFIG_MAPS).await? {
        member.within(CONFIG_MAP, namespace(&config_map)).delete(name(&config_map)).await?;
    }
    Ok(())
}

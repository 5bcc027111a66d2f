//! One run of the CronJob that looks after a CA which the mesh no longer renews. [`job`] has its decisions.

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use mesh_api::link::{CACERTS, SEALED_CA};
use mesh_api::{Kind, duration::parse_duration, istio::PUBLISHED_ROOTS, labels};
use mesh_common::client::{Client, requests};
use mesh_common::process;
use mesh_model::base::{Certificates, certificates::OWN_ROOT_NAME, refusal::Disclosure};
use mesh_model::link_agent::config_maps::published_roots;
use mesh_model::trust::own_root::NAME;
use mesh_model::trust::own_root::job::{self, OwnRoot, Seen, Step, Timing};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, KeyPair, KeyUsagePurpose};
use serde::de::DeserializeOwned;
use serde_json::json;
use std::time::{Duration, SystemTime};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// That of the root which istiod makes for itself.
const ROOT_LIFE: Duration = Duration::from_hours(10 * 365 * 24);
const CLOCK_SKEW: Duration = Duration::from_hours(1);

#[derive(clap::Args)]
pub struct Flags {
    /// How long each phase lasts. It must be longer than the life of a workload's certificate
    #[arg(long, value_parser = parse_duration)]
    soak: Duration,

    /// The time between two runs
    #[arg(long, value_parser = parse_duration)]
    period: Duration,
}

struct Namespace<'a> {
    client: Client,
    name: &'a str,
}

pub async fn run(flags: &Flags, namespace: &str) -> Result<()> {
    let namespace =
        Namespace { client: process::connect("the cluster", REQUEST_TIMEOUT).await?, name: namespace };
    let timing = Timing { soak: SignedDuration::try_from(flags.soak)?, period: flags.period.try_into()? };
    let new_root = new_root()?;
    loop {
        match job::next(namespace.look().await?, timing, &new_root, Timestamp::now()) {
            Step::Wait => return Ok(()),
            Step::Write(cacerts, why) => {
                namespace.replace(&cacerts).await?;
                tracing::info!(secret = CACERTS, "{why}");
            }
            Step::AskForRestart => bail!(
                "the mesh no longer renews this cluster's CA, and istiod has not loaded the root that is to replace it; \
                 restart istiod now, or calls inside the cluster fail once that CA expires"
            ),
            Step::RemoveItself => return namespace.remove_the_job().await,
        }
    }
}

fn new_root() -> Result<OwnRoot> {
    let (key, mut params) = (KeyPair::generate()?, CertificateParams::default());
    params.distinguished_name.push(DnType::CommonName, OWN_ROOT_NAME);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
    params.not_before = (SystemTime::now() - CLOCK_SKEW).into();
    params.not_after = (SystemTime::now() + ROOT_LIFE).into();
    let certificate =
        Certificates::from_der(params.self_signed(&key)?.der()).context("the new root is unreadable")?;
    Ok(OwnRoot { certificate, key: key.serialize_pem() })
}

impl Namespace<'_> {
    async fn look(&self) -> Result<Seen> {
        // `cacerts` is read first, so that a CA which arrives meanwhile makes our write fail.
        let cacerts = self.get::<Secret>(CACERTS).await?;
        let published = self.get::<ConfigMap>(PUBLISHED_ROOTS).await?.as_ref().and_then(published_roots);
        Ok(Seen {
            hub_delivers: self.get::<ConfigMap>(NAME).await?.is_some(),
            cacerts,
            published: published.unwrap_or_default(),
        })
    }

    async fn get<K: Kind + DeserializeOwned>(&self, name: &str) -> Result<Option<K>> {
        let call = requests::<K>(Some(self.name)).get(name, &Default::default());
        match self.client.send(call, Disclosure::Redacted).await {
            // A decoder's error quotes the object.
            Ok(object) => {
                K::deserialize(object).ok().map(Some).with_context(|| format!("cannot decode {name}"))
            }
            Err(error) if error.code() == Some(404) => Ok(None),
            Err(error) => Err(error).with_context(|| format!("cannot read {name}")),
        }
    }

    async fn replace(&self, cacerts: &Secret) -> Result<()> {
        let params = PostParams { dry_run: false, field_manager: Some(NAME.into()) };
        let call =
            requests::<Secret>(Some(self.name)).replace(CACERTS, &params, serde_json::to_vec(cacerts)?);
        self.client.send(call, Disclosure::Redacted).await.context("cannot write cacerts").map(drop)
    }

    /// The garbage collector takes the job's rights along with its CronJob, since it needs them to the last.
    async fn remove_the_job(&self) -> Result<()> {
        self.remove_sealed_ca().await?;
        let Some(uid) = self.get::<CronJob>(NAME).await?.and_then(|job| job.metadata.uid) else {
            return Ok(());
        };
        let owner = json!({"apiVersion": "batch/v1", "kind": "CronJob", "name": NAME, "uid": uid});
        let patch = Patch::Merge(json!({"metadata": {"ownerReferences": [owner]}}));
        let namespace = Some(self.name);
        for kind in [
            requests::<ServiceAccount>(namespace),
            requests::<Role>(namespace),
            requests::<RoleBinding>(namespace),
        ] {
            self.client.call(kind.patch(NAME, &PatchParams::default(), &patch)).await?;
        }
        self.client.call(requests::<CronJob>(namespace).delete(NAME, &DeleteParams::background())).await?;
        tracing::info!("no CA of the mesh is left to look after, so the job has removed itself");
        Ok(())
    }

    /// The hub leaves that Secret behind while it is the owner of a `cacerts` that must stay.
    async fn remove_sealed_ca(&self) -> Result<()> {
        let Some(sealed) = self.get::<Secret>(SEALED_CA).await?.map(|sealed| sealed.metadata) else {
            return Ok(());
        };
        let cacerts_owners =
            self.get::<Secret>(CACERTS).await?.and_then(|cacerts| cacerts.metadata.owner_references);
        let owns_cacerts = cacerts_owners.iter().flatten().any(|owner| owner.name == SEALED_CA);
        let is_ours = sealed.labels.is_some_and(|all| all.contains_key(labels::OWNER));
        if is_ours && !owns_cacerts && sealed.owner_references.is_none() {
            let unchanged = Preconditions { uid: sealed.uid, resource_version: sealed.resource_version };
            let call = requests::<Secret>(Some(self.name))
                .delete(SEALED_CA, &DeleteParams::default().preconditions(unchanged));
            self.client.send(call, Disclosure::Redacted).await?;
        }
        Ok(())
    }
}

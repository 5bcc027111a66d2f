//! The work that carries the CronJob.

use super::{COMPONENT, NAME, job::Timing};
use crate::base::check_applied;
use crate::discovery::agent::{AgentImages, AgentSettings};
use crate::members::{Member, Pass};
use crate::work::{
    WorkContent, Works, pods,
    rbac::{role_ref, rule, service_account},
};
use k8s_openapi::api::batch::v1::{CronJob, CronJobSpec, JobSpec, JobTemplateSpec};
use k8s_openapi::api::core::v1::{ConfigMap, PodSpec, PodTemplateSpec, ServiceAccount};
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mesh_api::link::{self, CACERTS, SEALED_CA};
use mesh_api::ocm::work::{Ownership, Strategy, WorkSpec};
use mesh_api::{Finding, Mode, ObjectKey, istio::PUBLISHED_ROOTS, labels};

/// The job runs the link agent's image, where and as the link agent does.
pub struct JobPods<'a> {
    pub settings: &'a AgentSettings,
    pub images: &'a AgentImages,
}

/// For a member that gets its CA from the mesh. `is_sealed` says that the CA's work carries it to the link agent.
pub fn deliver(
    pass: &Pass,
    member: &Member,
    is_sealed: bool,
    has_own_cacerts: bool,
    job_pods: &JobPods,
    works: &mut Works,
) -> Result<(), Finding> {
    let key = ObjectKey::namespaced(&member.name, pass.mesh.key.name_for(COMPONENT));
    let live = works.live().get(&key);
    if pass.mode() == Mode::Direct || has_own_cacerts {
        // Nothing would tell a job that stayed in `Direct` that the hub still delivers. One that is moving the
        // cluster has made `cacerts` the user's, and must stay.
        if let Some(live) = live.filter(|_| !has_own_cacerts) {
            works.own_before_deleting(live);
        }
        return Ok(());
    }
    // An image that cannot run must not replace one that can.
    let image = job_pods.images.get(&member.name).filter(|image| image.is_running || live.is_none());
    let written = match image {
        Some(image) if is_sealed => {
            let spec = spec(pass, job_pods.settings.pod.once(&image.pod, NAME, COMPONENT));
            works.apply(WorkContent::OwnRoot.work(&member.name, key.name, spec))
        }
        _ if live.is_none() => return Ok(()),
        _ => works.keep(&key),
    };
    match check_applied(&written) {
        Err(cause) if cause.is_fault() => Err(cause),
        _ => Ok(()),
    }
}

fn spec(pass: &Pass, pod: PodSpec) -> WorkSpec {
    let namespace = &pass.mesh.spec.control_plane.namespace;
    let metadata = || ObjectMeta {
        name: Some(NAME.into()),
        namespace: Some(namespace.clone()),
        labels: Some(labels::from_pairs([
            (labels::MANAGED_BY, labels::PRODUCT),
            (labels::COMPONENT, COMPONENT),
        ])),
        ..ObjectMeta::default()
    };
    let account = service_account(namespace, NAME);
    let binding =
        RoleBinding { metadata: metadata(), role_ref: role_ref("Role", NAME), subjects: Some(vec![account]) };
    let timing = Timing::of(&pass.mesh.spec.security.trust);
    let (apply, stays) = (Strategy::ServerSideApply, Ownership::Orphaned);
    let mut spec = WorkSpec::default();
    spec.add(&ConfigMap { metadata: metadata(), ..ConfigMap::default() }, apply, Ownership::Owned);
    spec.add(&ServiceAccount { metadata: metadata(), ..ServiceAccount::default() }, apply, stays);
    spec.add(&Role { metadata: metadata(), rules: Some(rules()) }, apply, stays);
    spec.add(&binding, apply, stays);
    spec.add(
        &CronJob { metadata: metadata(), spec: Some(cron_job(timing, pod)), status: None },
        apply,
        stays,
    );
    spec
}

fn rules() -> Vec<PolicyRule> {
    let rbac = "rbac.authorization.k8s.io";
    vec![
        rule("", "secrets", Some(CACERTS), &["get", "update"]),
        rule("", "secrets", Some(SEALED_CA), &["get", "delete"]),
        rule("", "configmaps", Some(NAME), &["get"]),
        rule("", "configmaps", Some(PUBLISHED_ROOTS), &["get"]),
        // The job makes its CronJob the owner of the rest, which OpenShift allows only to someone who may delete them.
        rule("batch", "cronjobs", Some(NAME), &["get", "delete"]),
        rule("", "serviceaccounts", Some(NAME), &["patch", "delete"]),
        rule(rbac, "roles", Some(NAME), &["patch", "delete"]),
        rule(rbac, "rolebindings", Some(NAME), &["patch", "delete"]),
    ]
}

fn cron_job(timing: Timing, mut pod: PodSpec) -> CronJobSpec {
    let (soak, minutes) = (timing.soak.as_secs(), timing.period.as_mins());
    pod.service_account_name = Some(NAME.into());
    for container in &mut pod.containers {
        container.command = Some(vec![format!("/{}", link::COMPONENT)]);
        container.args =
            Some(vec![COMPONENT.into(), format!("--soak={soak}s"), format!("--period={minutes}m")]);
    }
    let labels = pods::without_sidecar(labels::of_pods(COMPONENT));
    let job = JobSpec {
        template: PodTemplateSpec {
            metadata: Some(ObjectMeta { labels: Some(labels), ..ObjectMeta::default() }),
            spec: Some(pod),
        },
        backoff_limit: Some(2),
        // A pod that cannot start must not keep the next from trying.
        active_deadline_seconds: Some(600),
        ..JobSpec::default()
    };
    CronJobSpec {
        schedule: if minutes == 60 { "@hourly".into() } else { format!("*/{minutes} * * * *") },
        concurrency_policy: Some("Forbid".into()),
        successful_jobs_history_limit: Some(1),
        failed_jobs_history_limit: Some(1),
        job_template: JobTemplateSpec { metadata: None, spec: Some(job) },
        ..CronJobSpec::default()
    }
}

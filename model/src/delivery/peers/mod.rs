//! Each member's namespace and remote secrets, and its `PeersDelivered`.

mod shards;
mod source;

use super::{namespace, works::Works};
use crate::{
    membership::Member,
    object::{Entries, Live, Obstacle},
    ocm::work::{Progress, Work, check_applied},
    pass::Pass,
    revocation::gate::{self, Gate, Receipt},
    staged::SecretData,
    status::Report,
};
use mesh_api::conditions::{ConditionType, Finding, Reason};
use source::{Deliverable, Source};

pub fn plan(
    pass: &Pass,
    staged: &Entries<SecretData>,
    live: &Live<Work>,
    works: &mut Works,
    report: &mut Report,
) {
    let (sources, burst_ends) = source::all(pass, staged);
    report.requeue_at(burst_ends);
    for member in pass.members() {
        let gate = Gate::of(pass, member, works_are_terminating(pass, member, live));
        let shards =
            shards::plan(&pass.mesh.key, member, &gate, &sources, live.objects.in_namespace(&member.name));

        let mut problems = Vec::new();
        for work in [namespace::work(pass.mesh, member)].into_iter().chain(shards.works) {
            problems.extend(check_applied(&works.apply(work)).err());
        }
        problems.extend(shards.withheld.map(|cause| Reason::Pending.because(cause)));
        if let Ok(index) = sources.binary_search_by(|source| source.member.name.cmp(&member.name)) {
            problems.extend(check_own_secret(&sources[index], pass).err());
        }
        let finding = Finding::worst(problems).unwrap_or(Reason::Delivered.into());
        report.set(&member.name, ConditionType::PeersDelivered, member.unless_offline(finding));
    }
    for source in &sources {
        let Ok(secret) = &source.secret else { continue };
        report.requeue_at(secret.not_after);
        let receipt = |reader: &Member| receipt(pass, source, secret, reader, live);
        report.records_of(&source.member.name).delivery =
            gate::progress(pass, source.member, secret.serial, receipt);
    }
}

/// A missing or expired secret counts against its source, not against the healthy clusters that read it.
fn check_own_secret(source: &Source, pass: &Pass) -> Result<(), Finding> {
    match source.secret.as_ref().map_err(Finding::clone)?.not_after {
        Some(expiry) if expiry <= pass.now => {
            Err(Reason::TokenExpired.because(format!("the token that its peers hold expired at {expiry}")))
        }
        _ => Ok(()),
    }
}

/// The namespace's work goes only with the membership, and shows that before rbac-controller has said so.
fn works_are_terminating(pass: &Pass, member: &Member, live: &Live<Work>) -> bool {
    live.objects.get(&namespace::work_key(pass.mesh, member)).is_some_and(|work| work.meta.deleting)
}

fn receipt(
    pass: &Pass,
    source: &Source,
    secret: &Deliverable,
    reader: &Member,
    live: &Live<Work>,
) -> Receipt {
    let key = shards::work_key(&pass.mesh.key, reader, secret.group);
    let entry = live.objects.get(&key);
    if entry.is_some_and(|entry| entry.meta.deleting) || live.obstacles.get(&key) == Some(&Obstacle::Foreign)
    {
        return Receipt::Blocked;
    }
    match entry.and_then(|entry| entry.view.as_ref()) {
        Some(work) if work.remote_secrets.contains(&source.reference(secret)) => match work.progress {
            Progress::Applied => Receipt::Applied,
            _ => Receipt::Sent,
        },
        _ if Gate::of(pass, reader, works_are_terminating(pass, reader, live)).is_shut() => Receipt::Blocked,
        _ => Receipt::Unsent,
    }
}

//! What manifestwork-controller watches, and its pass.

use crate::{
    cacerts::{self, Cacerts},
    content::WorkContent,
    namespace,
    operator::{self, Shared},
    peers::{self, Parcel, source::Source},
    ready,
    wanted::{Wanted, Works},
};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use mesh_common::{
    apply::Applier,
    controllers::{Controller, Enabled},
    fleet::Fleet,
    hub::MAX_IN_FLIGHT,
    labels,
    membership::{Member, Tenancy},
    names::MeshKey,
    ocm::work_view::{Work, check_applied},
    runtime::{Pass, Reconciler, Runtime},
    staged::{self, Content, SecretData},
    status::{ConditionType, Finding, Reason, Report},
    watch::{Cache, Entry, Filter, Watch},
};
use std::{collections::HashSet, sync::Arc, time::Instant};

pub struct Delivery {
    works: Applier<Work>,
    staged: Arc<Cache<SecretData>>,
}

/// One condition of one member, to be judged once the works are written.
type Check<'a> = (&'a Member, ConditionType, Box<dyn FnOnce(&Works) -> Finding + 'a>);

impl Delivery {
    pub fn watch(runtime: &mut Runtime) -> Self {
        let (queue, wake_its_mesh) = (runtime.queue(), runtime.wake_labelled());
        let ours = Filter::labels(labels::made_by(Controller::Manifestwork));
        let works = Watch::applied_by(Controller::Manifestwork, ours, move |old, new| {
            wake_its_mesh(old, new);
            if new.or(old).and_then(WorkContent::of) == Some(WorkContent::Operator) {
                queue.wake_all();
            }
        });
        Self {
            works: runtime.applier_for(works),
            staged: runtime.watch_labelled(staged::filter(runtime.namespace())),
        }
    }

    async fn plan_peers<'a>(
        &self,
        pass: &Pass<'a>,
        sources: &[Source<'_>],
        live: &[Arc<Entry<Work>>],
        wanted: &mut Wanted,
        report: &mut Report,
    ) -> Vec<Check<'a>> {
        let mut parcels = Vec::new();
        let mut checks: Vec<Check> = Vec::new();
        for member in pass.members() {
            // The namespace goes first, or the agent's first try at each Secret fails.
            let namespace = namespace::work(pass.mesh, member);
            let plan = peers::plan(pass, member, sources, works_of(live, &member.name));
            let keys: Vec<_> =
                [&namespace.key].into_iter().chain(plan.parcels.iter().map(|it| &it.key)).cloned().collect();
            wanted.desired.push(namespace);
            parcels.extend(plan.parcels);

            // A missing or expired secret counts against its source, not against those that read it.
            let own =
                sources.binary_search_by(|it| it.member.name.cmp(&member.name)).ok().and_then(|index| {
                    let expiry =
                        sources[index].secret.as_ref().map(|secret| secret.not_after).map_err(Finding::clone);
                    expiry
                        .and_then(|it| {
                            check_expiry(
                                it,
                                Reason::TokenExpired,
                                "the token that its peers hold",
                                pass,
                                report,
                            )
                        })
                        .err()
                });
            let check = move |works: &Works| {
                let problems = keys.iter().filter_map(|key| check_applied(&works.get(key)).err());
                let worst = problems
                    .chain(plan.withheld.map(|why| Reason::Pending.because(why)))
                    .chain(own)
                    .min_by_key(|it| !it.is_fault());
                worst.unwrap_or(Reason::Delivered.into())
            };
            checks.push((member, ConditionType::PeersDelivered, Box::new(check)));
        }
        self.pack(parcels, wanted).await;
        checks
    }

    /// Reads the live work only where part of it must be kept while the rest changes.
    async fn pack(&self, parcels: Vec<Parcel>, wanted: &mut Wanted) {
        let mut to_merge = Vec::new();
        for parcel in parcels {
            if !parcel.needs_live_work() {
                wanted.desired.extend(parcel.work(&[]));
            } else if let Some(live) =
                self.works.cache.get(&parcel.key).filter(|it| it.meta.deleting || parcel.is_held_by(it))
            {
                wanted.untouched.insert(parcel.key, self.works.as_it_is(live));
            } else {
                to_merge.push(parcel);
            }
        }
        let mut fetched = stream::iter(to_merge)
            .map(async |parcel| (self.works.fetch(&parcel.key).await, parcel))
            .buffer_unordered(MAX_IN_FLIGHT);
        while let Some((live, parcel)) = fetched.next().await {
            match live {
                Ok(live) => wanted
                    .desired
                    .extend(parcel.work(&live.map(|it| it.spec.workload.manifests).unwrap_or_default())),
                Err(error) => drop(wanted.untouched.insert(parcel.key, Err(error))),
            }
        }
    }

    fn plan_trust<'a>(
        &self,
        pass: &Pass<'a>,
        staged: &[Arc<Entry<SecretData>>],
        wanted: &mut Wanted,
        report: &mut Report,
    ) -> Vec<Check<'a>> {
        let (mesh, staged) = (pass.mesh, staged::by_cluster(staged, Content::Cacerts));
        let mut checks: Vec<Check> = Vec::new();
        if mesh.spec.issuer().is_none() {
            return checks;
        }
        for member in pass.takers(labels::TRUST, ConditionType::TrustDelivered, report) {
            let (key, staged) =
                (cacerts::work_key(&mesh.key, &member.name), staged.get(&member.name).copied());
            let (live, namespace) = (self.works.cache.get(&key), &mesh.spec.control_plane.namespace);
            let material = cacerts::material(staged);
            let expiry = staged.and_then(staged::not_after);
            let usable = (material.as_ref().map_err(Finding::clone))
                .and_then(|_| check_expiry(expiry, Reason::CertificateExpired, "its CA", pass, report));
            match Cacerts::new(&mesh.key, &member.name, namespace, live.as_deref()).deliver(material.ok()) {
                Some(work) => wanted.desired.push(work),
                None => wanted.untouched.extend(live.map(|live| (key.clone(), self.works.as_it_is(live)))),
            }
            let check = move |works: &Works| {
                let delivered = usable.and_then(|()| Cacerts::check(&mesh.key, namespace, &works.get(&key)));
                delivered.err().unwrap_or(Reason::Delivered.into())
            };
            checks.push((member, ConditionType::TrustDelivered, Box::new(check)));
        }
        checks
    }

    fn plan_operator<'a>(
        &self,
        pass: &Pass<'a>,
        tenancy: &Tenancy<'a>,
        wanted: &mut Wanted,
        report: &mut Report,
    ) -> Vec<Check<'a>> {
        let Some(settings) = &pass.mesh.spec.operator else { return Vec::new() };
        let members = pass.takers(labels::OPERATOR, ConditionType::OperatorInstalled, report);
        let checks = members.into_iter().map(|member| -> Check {
            let key = operator::work_key(&member.name);
            let shared = Shared::on(&member.name, self.works.cache.get(&key), pass.fleet, tenancy);
            shared.plan(&pass.mesh.key, wanted);
            (
                member,
                ConditionType::OperatorInstalled,
                Box::new(move |works| shared.check(settings, &works.get(&key))),
            )
        });
        checks.collect()
    }

    /// Some works cannot simply be deleted when they are no longer wanted.
    fn plan_withdrawals(&self, mesh: &MeshKey, fleet: &Fleet, tenancy: &Tenancy, wanted: &mut Wanted) {
        let mut unwanted = self.works.made_for(mesh);
        unwanted.retain(|work| {
            matches!(WorkContent::of(work), Some(WorkContent::Cacerts | WorkContent::Operator))
        });
        let planned: HashSet<_> =
            wanted.desired.iter().map(|it| &it.key).chain(wanted.untouched.keys()).collect();
        unwanted.retain(|work| !work.meta.deleting && !planned.contains(&work.meta.key));
        for work in &unwanted {
            match WorkContent::of(work) {
                Some(WorkContent::Cacerts) => wanted.desired.extend(Cacerts::release(mesh, work)),
                _ => Shared::on(work.meta.key.namespace(), Some(work.clone()), fleet, tenancy)
                    .plan(mesh, wanted),
            }
        }
    }
}

impl Reconciler for Delivery {
    async fn converge(&self, pass: &Pass<'_>) -> Report {
        let mesh = &pass.mesh.key;
        let (mut report, mut wanted) = (Report::default(), Wanted::default());
        let (staged, live) = (self.staged.of_mesh(mesh), self.works.cache.of_mesh(mesh));
        let tenancy = Tenancy::of(pass.fleet, pass.enabled);
        let (sources, burst_ends) = peers::source::all(pass, &staged, Instant::now());
        if let Some(wait) = burst_ends {
            report.wake_by(pass.now + wait);
        }
        let mut checks = self.plan_peers(pass, &sources, &live, &mut wanted, &mut report).await;
        checks.extend(self.plan_trust(pass, &staged, &mut wanted, &mut report));
        checks.extend(self.plan_operator(pass, &tenancy, &mut wanted, &mut report));
        self.plan_withdrawals(mesh, pass.fleet, &tenancy, &mut wanted);

        // What a member's undecodable work holds is unknown, so it may be a secret that must stay.
        let is_unknown = |work: &Entry<Work>| {
            work.view.is_none() && pass.membership.member(work.meta.key.namespace()).is_some()
        };
        let works = wanted.apply(&self.works, mesh, is_unknown).await;
        report.failed = works.failed();
        for (member, type_, check) in checks {
            report.set(&member.name, type_, member.unless_offline(check(&works)));
        }
        for source in &sources {
            report.records_of(&source.member.name).delivery = peers::handover::progress(pass, source, &works);
        }
        ready::derive(pass, &mut report);
        report
    }

    async fn sweep(&self, mesh: &MeshKey, fleet: &Fleet, enabled: &Enabled) -> bool {
        let mut wanted = Wanted::default();
        self.plan_withdrawals(mesh, fleet, &Tenancy::of(fleet, enabled), &mut wanted);
        !wanted.apply(&self.works, mesh, |_| false).await.failed()
    }
}

/// `live` is sorted by key.
fn works_of<'a>(live: &'a [Arc<Entry<Work>>], cluster: &str) -> &'a [Arc<Entry<Work>>] {
    let from = &live[live.partition_point(|work| work.meta.key.namespace() < cluster)..];
    &from[..from.partition_point(|work| work.meta.key.namespace() == cluster)]
}

fn check_expiry(
    expiry: Option<Timestamp>,
    reason: Reason,
    what: &str,
    pass: &Pass,
    report: &mut Report,
) -> Result<(), Finding> {
    match expiry {
        Some(expiry) if expiry <= pass.now => {
            return Err(reason.because(format!("{what} expired at {expiry}")));
        }
        Some(expiry) => report.wake_by(expiry),
        None => {}
    }
    Ok(())
}

//! What manifestwork-controller watches, and its pass.

use crate::{
    namespace,
    peers::{self, Parcel, source::Source},
    ready,
};
use futures::{StreamExt, stream};
use mesh_common::{
    apply::{Applier, Desired, Written},
    controllers::{Controller, Enabled},
    fleet::Fleet,
    hub::MAX_IN_FLIGHT,
    labels,
    names::{MeshKey, ObjectKey},
    ocm::work_view::{Work, check_applied},
    runtime::{Pass, Reconciler, Runtime},
    staged::{self, SecretData},
    status::{ConditionType, Finding, Reason, Report},
    watch::{Cache, Entry, Filter},
};
use std::{collections::HashMap, sync::Arc, time::Instant};

pub struct Delivery {
    works: Applier<Work>,
    staged: Arc<Cache<SecretData>>,
}

/// The works that a pass wants.
#[derive(Default)]
struct Wanted {
    desired: Vec<Desired<Work>>,
    /// Those that stay as they are, with the state to report for each.
    untouched: HashMap<ObjectKey, Written<Work>>,
}

impl Delivery {
    pub fn watch(runtime: &mut Runtime) -> Self {
        Self {
            works: runtime.applier(Filter::labels(labels::made_by(Controller::Manifestwork))),
            staged: runtime.watch_labelled(staged::filter(runtime.namespace())),
        }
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
}

impl Reconciler for Delivery {
    async fn converge(&self, pass: &Pass<'_>) -> Report {
        let mesh = pass.mesh;
        let mut report = Report::default();
        let (staged, live) = (self.staged.of_mesh(&mesh.key), self.works.cache.of_mesh(&mesh.key));
        let (sources, burst_ends) = peers::source::all(pass, &staged, Instant::now());
        if let Some(wait) = burst_ends {
            report.wake_by(pass.now + wait);
        }

        let prefix = mesh.key.name_for("peers-");
        let mut wanted = Wanted::default();
        let mut parcels = Vec::new();
        let mut readers = Vec::new();
        for member in pass.members() {
            // The namespace goes first, or the agent's first try at each Secret fails.
            let namespace = namespace::work(mesh, member);
            let plan = peers::plan(pass, member, &sources, works_of(&live, &member.name), &prefix);
            let keys = [&namespace.key].into_iter().chain(plan.parcels.iter().map(|parcel| &parcel.key));
            readers.push((member, keys.cloned().collect::<Vec<_>>(), plan.withheld));
            wanted.desired.push(namespace);
            parcels.extend(plan.parcels);
        }
        self.pack(parcels, &mut wanted).await;

        let Wanted { desired, untouched } = wanted;
        // What a member's undecodable work holds is unknown, so it may be a secret that must stay.
        let unknown = |work: &Entry<Work>| {
            work.view.is_none() && pass.membership.member(work.meta.key.namespace()).is_some()
        };
        let keep = |work: &Entry<Work>| untouched.contains_key(&work.meta.key) || unknown(work);
        let works = self.works.converge(&mesh.key, desired, keep).await;
        report.failed =
            works.failed || untouched.values().any(|it| it.as_ref().is_err_and(|error| error.needs_retry()));
        let written = |key: &ObjectKey| untouched.get(key).cloned().unwrap_or_else(|| works.get(key));

        for (member, keys, withheld) in readers {
            let source =
                sources.binary_search_by(|it| it.member.name.cmp(&member.name)).ok().map(|it| &sources[it]);
            let problems = (keys.iter().filter_map(|key| check_applied(&written(key)).err()))
                .chain(withheld)
                .chain(source.and_then(|source| check_own_secret(source, pass, &mut report).err()));
            let finding = problems.min_by_key(|it| !it.is_fault()).unwrap_or(Reason::Delivered.into());
            report.set(&member.name, ConditionType::PeersDelivered, member.unless_offline(finding));
        }
        ready::derive(pass, &mut report);
        report
    }

    async fn sweep(&self, mesh: &MeshKey, _: &Fleet, _: &Enabled) -> bool {
        self.works.sweep(mesh).await
    }
}

/// `live` is sorted by key.
fn works_of<'a>(live: &'a [Arc<Entry<Work>>], cluster: &str) -> &'a [Arc<Entry<Work>>] {
    let from = &live[live.partition_point(|work| work.meta.key.namespace() < cluster)..];
    &from[..from.partition_point(|work| work.meta.key.namespace() == cluster)]
}

/// A missing or expired secret counts against its source, not against the healthy clusters that read it.
fn check_own_secret(source: &Source, pass: &Pass, report: &mut Report) -> Result<(), Finding> {
    match source.secret.as_ref().map_err(Finding::clone)?.not_after {
        Some(expiry) if expiry <= pass.now => {
            return Err(
                Reason::TokenExpired.because(format!("the token that its peers hold expired at {expiry}"))
            );
        }
        Some(expiry) => report.wake_by(expiry),
        None => {}
    }
    Ok(())
}

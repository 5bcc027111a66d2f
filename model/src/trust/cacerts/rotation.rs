//! Hears from every member how far it has come with a root rotation.

use super::{
    Cacerts, link_agent_of,
    manifests::{self, CA_DIGEST},
    material::Material,
    reported::Reported,
};
use crate::base::{Entry, SecretData};
use crate::members::{Member, Pass};
use crate::status::Report;
use crate::trust::root_rotation::{
    Roots,
    progress::{self, Blocker, ClusterProgress},
    soak,
};
use crate::work::{WorkContent, Works};
use mesh_api::{ClusterName, Mode};
use std::collections::BTreeMap;

pub fn observe(
    pass: &Pass,
    roots: &Roots,
    staged: &BTreeMap<ClusterName, &Entry<SecretData>>,
    works: &mut Works,
) -> Report {
    let clusters: Vec<_> = (pass.members().iter())
        .map(|member| (&member.name, cluster_progress(pass, roots, member, staged, works)))
        .collect();
    soak::report(pass, roots, &clusters, staged)
}

fn cluster_progress(
    pass: &Pass,
    roots: &Roots,
    member: &Member,
    staged: &BTreeMap<ClusterName, &Entry<SecretData>>,
    works: &mut Works,
) -> ClusterProgress {
    let cacerts = Cacerts::of(pass, member, works);
    let staged = if member.terms.own_trust { None } else { staged.get(&member.name).copied() };
    let trust = match cacerts.live {
        Some(_) if !member.terms.own_trust => cacerts.reported.trust(),
        // The cluster's workloads may depend on the mesh's root all the same.
        _ => {
            let look = manifests::look(cacerts.namespace);
            let written =
                works.apply(WorkContent::Roots.work(&member.name, cacerts.mesh.name_for("roots"), look));
            Reported::of(cacerts.mesh, cacerts.namespace, written.as_deref().ok()).trust()
        }
    };
    if member.is_offline() {
        return ClusterProgress::Unknown(Blocker::Offline);
    }
    let Some(mut trust) = trust else { return ClusterProgress::Unknown(Blocker::Unreported) };
    trust.is_foreign |= member.terms.own_trust;
    // Only the link agent finds an istiod whose Deployment is named after its revision.
    let agent = link_agent_of(pass, member, works);
    trust.has_istiod |= match agent.report() {
        Some(report) => report.istio().is_some(),
        None => pass.mode() == Mode::Relayed,
    };

    // A CA of an earlier phase may still be on its way there.
    let carries_another = |material| cacerts.annotation(CA_DIGEST).is_some() && !cacerts.carries(&material);
    let is_staged = staged.is_none_or(|secret| progress::is_staged(roots, secret));
    match ClusterProgress::of(roots, &trust) {
        ClusterProgress::Behind(Blocker::NotDelivered) if !is_staged || staged.is_none() => {
            ClusterProgress::Behind(Blocker::NotStaged)
        }
        ClusterProgress::Done if !is_staged => ClusterProgress::Unknown(Blocker::NotStaged),
        ClusterProgress::Done if Material::of(staged).is_ok_and(carries_another) => {
            ClusterProgress::Unknown(Blocker::NotDelivered)
        }
        progress => progress,
    }
}

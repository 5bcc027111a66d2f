//! Whether the Istio on each member can work with the others.
//!
//! What breaks calls is a fault, and what merely differs from the mesh is a warning. Where members disagree and
//! the mesh does not say who is right, the minority is at fault, so that no one report can blame another cluster.

use super::source::Source;
use crate::base::Certificates;
use crate::discovery::agent::CheckedReport;
use crate::members::{Member, Pass};
use mesh_api::link::LocalIstio;
use mesh_api::{Finding, Reason};
use std::{cmp::Ordering, collections::HashMap};

pub struct Istios<'a> {
    /// Sorted by name.
    all: Vec<(&'a Member, &'a LocalIstio)>,
    sources: &'a [Source<'a>],
    /// The fingerprints of the mesh's own root, where it delivers one.
    mesh_roots: Vec<String>,
    /// The trust domain that the mesh names.
    trust_domain: Option<&'a str>,
    root_support: HashMap<&'a str, Ordering>,
    domain_support: HashMap<&'a str, Ordering>,
}

impl<'a> Istios<'a> {
    pub fn of(
        pass: &Pass<'a>,
        reports: &[(&'a Member, &'a CheckedReport)],
        sources: &'a [Source<'a>],
    ) -> Self {
        let all: Vec<_> =
            reports.iter().filter_map(|(member, report)| Some((*member, report.istio()?))).collect();
        let delivers_root =
            pass.mesh.spec.issuer().is_some() && pass.members().iter().any(|member| !member.terms.own_trust);
        let mesh_roots = match &pass.mesh.status.root {
            Some(root) if delivers_root => {
                Certificates::from_pem(root.certificate.as_bytes()).unwrap_or_default().fingerprints()
            }
            _ => Vec::new(),
        };
        let with_roots: Vec<_> = all.iter().copied().filter(|(_, istio)| !istio.roots.is_empty()).collect();
        let root_support =
            if mesh_roots.is_empty() { support(&with_roots, share_a_root) } else { HashMap::new() };
        let trust_domain = pass.mesh.spec.control_plane.trust_domain.as_deref();
        let domain_support = match all.iter().find(|(_, istio)| Some(&*istio.trust_domain) == trust_domain) {
            Some((_, right)) => {
                let is_wrong = |istio: &LocalIstio| !accept_each_other(istio, right);
                all.iter()
                    .filter(|(_, istio)| is_wrong(istio))
                    .map(|(member, _)| (&*member.name, Ordering::Less))
                    .collect()
            }
            None => support(&all, accept_each_other),
        };
        Self { domain_support, trust_domain, root_support, all, sources, mesh_roots }
    }

    /// The fault of a mesh in which two halves disagree.
    pub fn even_split(&self) -> Option<Finding> {
        let describe = |support: &HashMap<&str, Ordering>, agree: fn(&LocalIstio, &LocalIstio) -> bool| {
            let (one, istio) =
                self.all.iter().find(|(member, _)| support.get(&*member.name) == Some(&Ordering::Equal))?;
            let (other, _) = self
                .all
                .iter()
                .find(|(member, other)| support.contains_key(&*member.name) && !agree(istio, other))?;
            Some(format!("the Istio on {} and the one on {}", one.name, other.name))
        };
        if let Some(pair) = describe(&self.root_support, share_a_root) {
            return Some(Reason::RootMismatch.because(format!(
                "{pair} have different roots, so calls between them fail; give them one, as spec.security.trust does"
            )));
        }
        let pair = describe(&self.domain_support, accept_each_other)?;
        Some(Reason::TrustDomainMismatch.because(format!(
            "{pair} do not accept each other's trust domain; give them one meshConfig.trustDomain, or aliases"
        )))
    }

    pub fn check(&self, member: &Member) -> Vec<Finding> {
        let found = self.all.binary_search_by(|(other, _)| other.name.cmp(&member.name));
        let Some((_, istio)) = found.ok().and_then(|index| self.all.get(index)) else { return Vec::new() };
        let checks = [
            self.check_root(member, istio),
            self.check_trust_domain(member, istio).or_else(|| self.check_named_trust_domain(istio)),
            self.check_id(member, istio),
            check_network(member, istio),
        ];
        checks.into_iter().flatten().collect()
    }

    fn check_root(&self, member: &Member, istio: &LocalIstio) -> Option<Finding> {
        let lacks_mesh_root =
            !self.mesh_roots.is_empty() && !istio.roots.iter().any(|root| self.mesh_roots.contains(root));
        if lacks_mesh_root && !istio.roots.is_empty() {
            return Some(Reason::RootMismatch.because(
                "its istiod has another root than the mesh, so calls to and from it fail; once it has the mesh's \
                 cacerts, restart istiod and then its workloads",
            ));
        }
        if self.root_support.get(&*member.name) == Some(&Ordering::Less) {
            return Some(Reason::RootMismatch.because(
                "its istiod has another root than most members, so calls to and from it fail; give them one, as \
                 spec.security.trust does",
            ));
        }
        None
    }

    fn check_trust_domain(&self, member: &Member, istio: &LocalIstio) -> Option<Finding> {
        if self.domain_support.get(&*member.name) != Some(&Ordering::Less) {
            return None;
        }
        Some(Reason::TrustDomainMismatch.because(format!(
            "its Istio has the trust domain {:?}, and it and the other members do not accept each other's; give them one \
             meshConfig.trustDomain, or aliases",
            istio.trust_domain
        )))
    }

    fn check_named_trust_domain(&self, istio: &LocalIstio) -> Option<Finding> {
        let expected = self.trust_domain.filter(|expected| *expected != istio.trust_domain)?;
        Some(Reason::IstioMismatch.because(format!(
            "its Istio has the trust domain {:?}, and spec.controlPlane.trustDomain says {expected}; make \
             meshConfig.trustDomain match",
            istio.trust_domain
        )))
    }

    fn check_id(&self, member: &Member, istio: &LocalIstio) -> Option<Finding> {
        let expected = member.cluster_id();
        let actual = &istio.cluster_id;
        if actual == expected {
            return None;
        }
        let has_that_id = |source: &&Source| source.secret.as_ref().is_ok_and(|secret| secret.id == actual);
        Some(match self.sources.iter().filter(|source| member.discovers(source.member)).find(has_that_id) {
            Some(peer) => Reason::ClusterIDConflict.because(format!(
                "its istiod has the cluster ID of {}, and so ignores that peer; set global.multiCluster.clusterName \
                 to {expected} there, and restart its workloads",
                peer.member.name
            )),
            None => Reason::IstioMismatch.because(format!(
                "its istiod has the cluster ID {actual:?}, and its peers call it {expected}; calls work, and \
                 correcting global.multiCluster.clusterName needs a restart of its workloads"
            )),
        })
    }
}

fn check_network(member: &Member, istio: &LocalIstio) -> Option<Finding> {
    let expected = member.network_label.as_deref()?;
    if istio.network == expected {
        return None;
    }
    Some(Reason::IstioMismatch.because(format!(
        "its Istio is on the network {:?}, and its ManagedCluster's label says {expected}; make global.network match",
        istio.network
    )))
}

/// For each member, how the number that agree with it, itself included, compares with half of all.
fn support<'a>(
    all: &[(&'a Member, &'a LocalIstio)],
    agree: fn(&LocalIstio, &LocalIstio) -> bool,
) -> HashMap<&'a str, Ordering> {
    // Most members say the same, so each opinion is counted once.
    let mut opinions = HashMap::<_, (&LocalIstio, usize)>::new();
    for (_, istio) in all {
        opinions
            .entry((&istio.roots, &istio.trust_domain, &istio.trust_domain_aliases))
            .or_insert((istio, 0))
            .1 += 1;
    }
    let supports = all.iter().map(|(member, istio)| {
        let agreeing: usize =
            opinions.values().filter(|(other, _)| agree(istio, other)).map(|(_, count)| count).sum();
        (&*member.name, (agreeing * 2).cmp(&all.len()))
    });
    supports.collect()
}

fn share_a_root(one: &LocalIstio, other: &LocalIstio) -> bool {
    one.roots.iter().any(|root| other.roots.contains(root))
}

fn accept_each_other(one: &LocalIstio, other: &LocalIstio) -> bool {
    let accepts = |istio: &LocalIstio, domain: &String| {
        istio.trust_domain == *domain || istio.trust_domain_aliases.contains(domain)
    };
    accepts(one, &other.trust_domain) && accepts(other, &one.trust_domain)
}

//! What a cluster's MeshMember says of its links, and of how its peers know it.

use super::{gateways::Gateways, reader::Reader, source::Source};
use crate::status::{member_list, printable};
use mesh_api::link::{Failure, LocalIstio};
use mesh_api::member::{FailingLink, MemberStatus};

/// `own` is the cluster itself, if it is a source.
pub fn of(reader: &Reader, own: Option<&Source>, sources: &[Source], gateways: &Gateways) -> MemberStatus {
    let member = reader.member;
    let report = if member.is_offline() { None } else { reader.agent.report() };
    let (mut total, mut working, mut failing_links) = (0, 0, Vec::new());
    for source in sources.iter().filter(|source| member.discovers(source.member)) {
        total += 1;
        let Some((report, slot)) = report.zip(source.slot) else { continue };
        let blocked = gateways.blocks(member, source.member).then_some(Failure::Gateway);
        match report.failure(slot).or(blocked) {
            Some(cause) => failing_links.push(FailingLink { source: source.member.name.clone(), cause }),
            None if report.has_remote_secret(slot) => working += 1,
            None => {}
        }
    }
    failing_links.truncate(MemberStatus::MAX_FAILING_LINKS);
    let working = if report.is_some() || total == 0 { working.to_string() } else { "?".into() };

    let istio = reader.agent.report().and_then(|report| report.istio());
    let secret = own.and_then(|source| source.secret.as_ref().ok());
    let network = istio.map(|istio| istio.network.as_str()).filter(|network| !network.is_empty());
    let text = |text: &str| printable(text, LocalIstio::MAX_TEXT);
    MemberStatus {
        links: Some(format!("{working}/{total}")),
        failing_links,
        topology: Some(member.terms.links),
        drained: member.terms.drained,
        overrides: member.settings.overrides.clone(),
        istio_version: istio.map(|istio| text(&istio.version)),
        cluster_id: Some(text(secret.map_or(member.cluster_id(), |secret| secret.id))),
        network: Some(text(network.unwrap_or(member.network()))),
        trust_domains: (istio.iter())
            .flat_map(|istio| [&istio.trust_domain].into_iter().chain(&istio.trust_domain_aliases))
            .map(|domain| text(domain))
            .collect(),
        url: secret.and_then(|secret| secret.url()),
        root: istio.and_then(|istio| member_list::abbreviate(&istio.roots)),
        ..MemberStatus::default()
    }
}

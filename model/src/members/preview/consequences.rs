//! What follows from an edit, besides what it adds and withdraws.

use crate::base::wording::some_of;
use crate::members::{Member, Membership};
use mesh_api::{MeshSpec, Mode};

const CLUSTERS_NAMED: usize = 4;

pub fn of(before: Option<&Membership>, after: &Membership) -> Vec<String> {
    let (old, new) = (before.map(|before| &before.in_force.roster.spec), &after.in_force.roster.spec);
    let mut all: Vec<_> = of_the_spec(old, new).into_iter().map(String::from).collect();
    let Some((before, old)) = before.zip(old) else { return all };
    let mut changed = |what: &str, differs: &dyn Fn(&Member, &Member) -> bool| {
        let is_changed =
            |member: &&Member| before.member(&member.name).is_some_and(|was| differs(was, member));
        let names: Vec<&str> = after.members.iter().filter(is_changed).map(|member| &*member.name).collect();
        if !names.is_empty() {
            all.push(format!("{what} {}", some_of(names, CLUSTERS_NAMED)));
        }
    };
    let has_new_domain = old.control_plane.trust_domain() != new.control_plane.trust_domain();
    changed("Installs Istio on", &|was, is| was.settings.istio.is_none() && is.terms.gets_istio(new));
    changed("Rolls a change of Istio out, as spec.rollout says, to", &|was, is| {
        was.terms.gets_istio(old)
            && is.terms.gets_istio(new)
            && (has_new_domain || was.settings.istio != is.settings.istio)
    });
    changed("Rolls a change of the operator out, as spec.rollout says, to", &|was, is| {
        let both = was.settings.operator.as_ref().zip(is.settings.operator.as_ref());
        !is.terms.own_operator && both.is_some_and(|(old, new)| old != new)
    });
    changed("Changes the publisher's Service at once on", &|was, is| {
        is.is_source && was.settings.publisher != is.settings.publisher
    });
    all
}

fn of_the_spec(old: Option<&MeshSpec>, new: &MeshSpec) -> Vec<&'static str> {
    let mode = |spec: &MeshSpec| spec.security.discovery.mode;
    let is_direct = mode(new) == Mode::Direct;
    let edited = |differs: fn(&MeshSpec, &MeshSpec) -> bool| old.is_some_and(|old| differs(old, new));
    let all = [
        (
            is_direct && old.map(mode) != Some(Mode::Direct),
            "In Direct, peers read each other's API servers, by default with every Secret, and works hold tokens in \
             the clear",
        ),
        (
            old.is_some_and(|old| mode(old) != mode(new)),
            "Every remote secret is replaced, so each istiod lacks each peer's endpoints for a moment",
        ),
        (
            edited(|old, new| {
                old.control_plane.trust_domain.is_none() && new.control_plane.trust_domain.is_some()
            }),
            "The trust domain can never change again",
        ),
        (
            edited(|old, new| old.control_plane.trust_domain() != new.control_plane.trust_domain()),
            "Every CA is issued again. Where Istio takes the new trust domain, calls can fail until its workloads \
             restart, and policies that name the old one no longer match",
        ),
        (
            edited(|old, new| old.issuer().zip(new.issuer()).is_some_and(|(old, new)| old != new)),
            "Every CA is issued again. If the new issuer has another root, the mesh is not ready until you accept that",
        ),
    ];
    all.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text).collect()
}

//! Which roots a mesh has, and how they are remembered.
//!
//! Clusters with different roots cannot talk. So the first root stays until the user names another, which starts
//! a [rotation](crate::trust::root_rotation).

use super::issued::Issued;
use crate::base::{
    Certificates, Desired, Entry, SecretData,
    authority::Authority,
    staged::{self, SecretBody},
};
use crate::members::Pass;
use crate::status::{Gauge, Report};
use crate::trust::root_rotation::{Roots, is_immediate, named_root, progress, soak};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;
use mesh_api::records::{RootPhase, RootRecord};
use mesh_api::staged::{CA_ROOT, Content};
use mesh_api::{Digest, Finding, ObjectKey, Reason, labels};

/// This is longer than a cluster's CA lasts by default, so that the warning comes before any CA is cut short.
const WARN_BEFORE: SignedDuration = SignedDuration::from_hours(90 * 24);
/// Once a person has named a root, this key of the kept Secret has the whole record in JSON.
const ROTATION: &str = "rotation.json";

/// The status and the kept Secret each restore the other.
pub fn recall(pass: &Pass, kept: Option<&Entry<SecretData>>) -> Option<Roots> {
    Roots::of(pass).or_else(|| match kept?.view.as_ref()?.get(ROTATION) {
        Some(record) => Roots::read(&serde_json::from_slice::<RootRecord>(record).ok()?),
        None => Some(Roots::settled(&staged::certificates(kept?, CA_ROOT)?, kept?.meta.created)),
    })
}

pub fn kept_secret(key: ObjectKey, roots: &Roots) -> Desired<SecretData> {
    let mut data =
        staged::Data::from([(CA_ROOT.into(), ByteString(roots.record.certificate.clone().into_bytes()))]);
    if roots.phase().is_some() || roots.record.requested.is_some() {
        data.insert(ROTATION.into(), ByteString(serde_json::to_vec(&roots.record).unwrap_or_default()));
    }
    Desired::new(key, None, SecretBody::opaque(data)).label(labels::CONTENT, Content::Root).backed_up()
}

/// `issued` has the CAs that are in date. `staged` has each member's staged Secret.
pub fn choose(
    pass: &Pass,
    current: Option<Roots>,
    issued: &[&Authority],
    staged: &[&Entry<SecretData>],
    report: &mut Report,
) -> Option<Roots> {
    let requested = last_request(pass, current.as_ref());
    let mut roots = match current {
        None => Roots::settled(&first_root(pass, issued)?, pass.now),
        Some(current) => match turn(pass, &current, issued, report) {
            Some(turned) => turned,
            None => go_on(pass, current, staged, report),
        },
    };
    let request = named_root(pass).map(|text| Digest::of(text).short());
    if roots.record.request != request {
        // Naming the same root in other words, or no longer naming it, must not start a soak again.
        if roots.phase().is_none() || named_root(pass).is_some_and(|text| !roots.target.is_named_in(text)) {
            roots.record.since = pass.now;
        }
        roots.record.request = request;
    }
    (roots.record.requested, roots.record.immediate) = (requested, Some(is_immediate(pass)));
    Some(roots)
}

/// When a person last named a root. The link agents go by this, so a restore must not look like a new request.
fn last_request(pass: &Pass, current: Option<&Roots>) -> Option<Timestamp> {
    let before = current.and_then(|current| current.record.requested);
    let Some(text) = named_root(pass) else { return before };
    let is_new = current.is_none_or(|Roots { record, target, .. }| match record.immediate {
        Some(was_immediate) => {
            record.request != Some(Digest::of(text).short()) || (is_immediate(pass) && !was_immediate)
        }
        // The record is of format 2, or was made again from the root alone.
        None => !target.is_named_in(text),
    });
    let later = before.map_or(pass.now, |before| pass.now.max(before + SignedDuration::from_nanos(1)));
    if is_new { Some(later) } else { before }
}

/// With a named root, nothing else will do.
fn first_root(pass: &Pass, issued: &[&Authority]) -> Option<Certificates> {
    match named_root(pass) {
        Some(text) => issued.iter().find_map(|authority| offered(authority, text)),
        None => Some(issued.first()?.root.clone()),
    }
}

/// The named root, wherever it stands in the issuer's `ca.crt`. The name of a whole bundle means the root that signs.
fn offered(authority: &Authority, text: &str) -> Option<Certificates> {
    let single = authority.root.singles().find(|root| root.is_named_in(text));
    single.or_else(|| authority.root.is_named_in(text).then(|| authority.path.root.clone()))
}

/// Returns `None` unless the user asks for something new that can be done now.
fn turn(pass: &Pass, current: &Roots, issued: &[&Authority], report: &mut Report) -> Option<Roots> {
    let text = named_root(pass)?;
    let named = match current.target.is_named_in(text) {
        true => Some(current.target.clone()),
        false => (current.all.singles().find(|root| root.is_named_in(text)))
            .or_else(|| issued.iter().find_map(|authority| offered(authority, text))),
    };
    let Some(named) = named else {
        report.warning = Some(not_offered());
        return None;
    };
    if is_immediate(pass) {
        return (current.all != named).then(|| Roots::settled(&named, pass.now));
    }
    if current.target == named {
        return None;
    }
    let turned = current.turn_to(&named, pass.now).map_err(String::from);
    let turned = turned.and_then(|next| check_overlap_is_safe(pass, current, &next).map(|()| next));
    let held = |why| Reason::RotationHeld.because(format!("root {} is named; {why}", named.sha256()));
    turned.map_err(|why| report.warning = Some(held(why))).ok()
}

fn check_overlap_is_safe(pass: &Pass, current: &Roots, next: &Roots) -> Result<(), String> {
    let adds_a_root = next.phase().is_some() && next.all != current.all && !next.have_one_key();
    match pass.members().iter().find(|member| pass.platform(member).loses_roots) {
        Some(member) if adds_a_root => Err(format!(
            "{} runs Istio 1.24.4 or 1.25.1, whose sidecars would trust only the new root; upgrade Istio there first",
            member.name
        )),
        _ => Ok(()),
    }
}

fn go_on(pass: &Pass, mut roots: Roots, staged: &[&Entry<SecretData>], report: &mut Report) -> Roots {
    if roots.phase().is_none() {
        return roots;
    }
    let is_staged = staged.iter().all(|secret| progress::is_staged(&roots, secret));
    // Calls fail already once every old CA has expired, and the soak would only prolong that.
    let last_expiry = staged.iter().filter_map(|secret| staged::not_after(secret)).max();
    if roots.phase() == Some(RootPhase::Adding)
        && is_staged
        && last_expiry.is_some_and(|expiry| expiry <= pass.now)
    {
        return roots.advance(pass.now);
    }
    roots.record.staged = is_staged.then(|| roots.record.staged.unwrap_or(pass.now));
    match soak::ends(pass, &roots) {
        Some(end) if end <= pass.now => roots.advance(pass.now),
        end => {
            report.requeue_at(end);
            roots
        }
    }
}

pub fn not_offered() -> Finding {
    Reason::RootNotOffered.because(format!(
        "spec.security.trust.root or annotation {} names a root that is not in the issuer's ca.crt; correct or \
         remove it, or have the issuer sign with that root and run `cmctl renew` for one of the mesh's Certificates",
        labels::ACCEPT_ROOT
    ))
}

pub fn report(pass: &Pass, roots: &Roots, report: &mut Report) {
    report.records.root = Some(roots.record.clone());
    let Some(expiry) = roots.target.expiry() else { return };
    report.measure(Gauge::RootExpiryTimestampSeconds, None, expiry.as_second());
    let warn_at = expiry.checked_sub(WARN_BEFORE).unwrap_or(Timestamp::MIN);
    report.requeue_at(warn_at);
    if warn_at <= pass.now {
        report.warning.get_or_insert(Reason::RootExpiring.because(format!(
            "the mesh's root expires at {expiry}; have the issuer sign with a new or renewed one, and put its SHA-256 \
             in spec.security.trust.root or annotation {}",
            labels::ACCEPT_ROOT
        )));
    }
    if roots.target.parsed().iter().all(|root| root.subject() != root.issuer()) {
        report.warning.get_or_insert(Reason::RootIsIntermediate.because(
            "the issuer's ca.crt is an intermediate, which the mesh uses as its root, so a new key for it will be a \
             change of root; give the issuer its chain up to the real root, and name that in spec.security.trust.root",
        ));
    }
}

/// Whether a CA dates from before the mesh wanted another root. cert-manager would not replace it for weeks.
pub fn is_superseded(pass: &Pass, secret: &Entry<Issued>) -> bool {
    let (Some(Issued(Ok(authority))), Some(record)) = (secret.view.as_deref(), &pass.mesh.status.root) else {
        return false;
    };
    let named = named_root(pass);
    let request_is_recorded = record.request == named.map(|text| Digest::of(text).short());
    let wants_a_root = named.is_some() || record.phase.is_some();
    if !request_is_recorded || !wants_a_root || record.since < secret.meta.created {
        return false;
    }
    let Some(roots) = Roots::read(record) else { return false };
    match named {
        Some(text) if !roots.target.is_named_in(text) => offered(authority, text).is_none(),
        _ => authority.path_to(&roots.target).is_none(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use sha2::{Digest, Sha256};

    #[test]
    fn a_root_is_named_as_people_paste_it() {
        let pem = rcgen::generate_simple_self_signed([]).unwrap().cert.pem();
        let root = Certificates::from_pem(pem.as_bytes()).unwrap();
        let plain = root.sha256();
        let pairs: Vec<_> = (0..32).map(|at| plain[at * 2..][..2].to_uppercase()).collect();
        let of_file = hex::encode(Sha256::digest(&pem));
        for text in [
            &plain,
            &format!("sha256:{plain}"),
            &format!("sha256 Fingerprint={}", pairs.join(":")),
            &format!("{of_file}  ca.crt"),
        ] {
            assert!(root.is_named_in(text), "{text}");
        }
        assert!(!root.is_named_in(&plain[1..]) && !root.is_named_in("true"));
    }
}

//! Trust: an intermediate CA for each member, checked and then staged for that member alone.
//!
//! A member whose new CA is missing, bad or from another root keeps its last good one.

mod certificate;
mod issued;
mod issuer;
mod root;
mod staging;

pub use certificate::{ISSUED_CA, Requested};
pub use issued::Issued;
pub use issuer::Issuer;

use super::root_rotation::named_root;
use crate::base::{Changes, Entry, SecretData, authority::Authority, certificates::Validity, staged, x509};
use crate::members::{Member, Pass};
use crate::status::{Gauge, Report, renewal::Renewal};
use issuer::Answer;
use mesh_api::{ConditionType, Finding, ObjectKey, Reason};

pub fn plan(pass: &Pass, answers: Vec<Answer>, namespace: &str, changes: &mut Changes<SecretData>) -> Report {
    let mut report = Report::default();
    if pass.mesh.spec.issuer().is_none() {
        return report;
    }
    let live = &changes.live().objects;
    let key_of = |member: &Member| {
        ObjectKey::namespaced(namespace, pass.mesh.key.name_for_cluster(&member.name, "cacerts"))
    };
    let authorities: Vec<_> = (answers.into_iter())
        .map(|answer| (answer.member, answer.secret.and_then(|secret| usable(pass, secret, &mut report))))
        .collect();
    let issued: Vec<_> = authorities.iter().filter_map(|(_, authority)| authority.clone().ok()).collect();

    let root_key = ObjectKey::namespaced(namespace, pass.mesh.key.name_for("root"));
    let current = root::recall(pass, live.get(&root_key).map(AsRef::as_ref));
    let staged: Vec<_> =
        authorities.iter().filter_map(|(member, _)| live.get(&key_of(member))).map(AsRef::as_ref).collect();
    let roots = match root::choose(pass, current, &issued, &staged, &mut report) {
        Some(roots) => {
            root::report(pass, &roots, &mut report);
            let kept = changes.apply(root::kept_secret(root_key, &roots));
            // Nothing goes out under roots that a restart or a lost status could forget.
            match kept {
                Err(unwritten) => Err(Finding::from(&unwritten)),
                Ok(_) if pass.mesh.status.root.as_ref() == Some(&roots.record) => Ok(roots),
                Ok(_) => Err(Reason::Pending.because("recording the root")),
            }
        }
        None if named_root(pass).is_some() => Err(Reason::RootChanged.because(root::not_offered().message)),
        None => Err(Reason::Pending.because("waiting for the root")),
    };

    for (member, authority) in authorities {
        let key = key_of(member);
        // The last good CA stays, whatever becomes of the new one.
        if let Ok(last_good) = changes.keep(&key) {
            measure(member, &last_good, &mut report);
        }
        let life = match (&authority, &roots) {
            (Ok(authority), Ok(_)) => Some((authority.path.validity.from, authority.path.validity.until)),
            _ => None,
        };
        let renewal = Renewal::of_ca(pass, member, ConditionType::CertificateIssued, life);
        let staged = match &roots {
            Ok(roots) => staging::stage(pass, roots, member, key, authority, changes),
            Err(cause) => authority.and(Err(cause.clone())),
        };
        let problem = staged
            .err()
            .filter(|cause| !renewal.is_some_and(|renewal| renewal.is_under_way(cause, &mut report)));
        report.set(&member.name, ConditionType::CertificateIssued, problem.unwrap_or(Reason::Issued.into()));
    }
    report
}

fn measure(member: &Member, secret: &Entry<SecretData>, report: &mut Report) {
    let times = [
        (Gauge::CertificateIssuedTimestampSeconds, staged::not_before(secret)),
        (Gauge::CertificateExpiryTimestampSeconds, staged::not_after(secret)),
    ];
    for (gauge, time) in times {
        if let Some(time) = time {
            report.measure(gauge, Some(&member.name), time.as_second());
            report.requeue_at(time);
        }
    }
}

fn usable<'a>(pass: &Pass, secret: &'a Entry<Issued>, report: &mut Report) -> Result<&'a Authority, Finding> {
    let (key, now) = (&secret.meta.key, pass.now);
    let unusable = |reason: Reason, why: &str| {
        reason.because(format!("Secret {key} is not used: {why}; fix the issuer, then delete that Secret"))
    };
    let authority = match secret.view.as_deref() {
        Some(Issued(Ok(authority))) => authority,
        Some(Issued(Err(why))) => return Err(unusable(Reason::InvalidCertificate, why)),
        None => return Err(unusable(Reason::InvalidCertificate, "it cannot be decoded")),
    };
    if authority.is_its_own_root() {
        return Err(Reason::SelfSignedIssuer.because(
            "the issuer is SelfSigned, which gives each cluster a root of its own; use it to make one root \
             Certificate, and name a CA issuer with that root in issuerRef",
        ));
    }
    let control_plane = &pass.mesh.spec.control_plane;
    if control_plane.istio.is_some() && !x509::are_marked_as_cas(&authority.root) {
        let why = "its root does not say that it is a CA, as none of version 1 does, and our istiod would not start";
        return Err(unusable(Reason::InvalidCertificate, why));
    }
    (authority.path.check_names(control_plane.trust_domain(), &control_plane.namespace))
        .map_err(|why| unusable(Reason::InvalidCertificate, &why))?;
    let Validity { from, until } = authority.path.validity;
    if until <= now {
        return Err(unusable(Reason::CertificateExpired, &format!("it or its issuer expired at {until}")));
    }
    report.requeue_at(if now < from { from } else { until });
    if now < from {
        return Err(Reason::Pending.because(format!("its new CA is not valid before {from}")));
    }
    Ok(authority)
}

#[cfg(test)]
mod tests;

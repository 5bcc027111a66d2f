//! Trust: an intermediate CA for each member, checked and then staged for that member alone.
//!
//! A member whose new CA is missing, bad or from another root keeps its last good one.

mod certificate;
mod chain;
mod issuance;
mod issued;
mod root;

pub use certificate::{ISSUED_CA, Requested};
pub use issuance::Issuer;
pub use issued::Issued;

use crate::{
    membership::Member,
    object::{Changes, Desired, Entry},
    pass::Pass,
    staged::{self, SecretBody, SecretData},
    status::{Gauge, Report},
};
use issuance::Answer;
use issued::Authority;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use mesh_api::{
    conditions::{ConditionType, Finding, Reason},
    labels,
    names::ObjectKey,
    staged::{CA_CHAIN, CA_KEY, CA_ROOT, Content, NOT_AFTER},
};
use root::Root;

pub fn plan(
    pass: &Pass,
    answers: Vec<Answer>,
    namespace: &str,
    changes: &mut Changes<SecretData>,
    report: &mut Report,
) {
    if pass.mesh.spec.issuer().is_none() {
        return;
    }
    let authorities: Vec<_> = (answers.into_iter())
        .map(|answer| (answer.member, answer.secret.and_then(|secret| in_date(secret, pass.now, report))))
        .collect();
    let usable: Vec<_> = authorities.iter().filter_map(|(_, authority)| authority.clone().ok()).collect();
    let root_key = ObjectKey::namespaced(namespace, pass.mesh.key.name_for("root"));
    let root = Root::choose(pass, changes.live().objects.get(&root_key).map(AsRef::as_ref), &usable);
    if let Some(root) = &root {
        root.report(pass, report);
        let kept = Desired::new(root_key, None, body([(CA_ROOT, &root.record.certificate)]));
        let _ = changes.apply(kept.label(labels::CONTENT, Content::Root).backed_up());
    }
    // Nothing goes out under a root that a restart could forget.
    let recorded_root = root.filter(|root| pass.mesh.status.root.as_ref() == Some(&root.record));

    for (member, authority) in authorities {
        let key = ObjectKey::namespaced(namespace, pass.mesh.key.name_for_cluster(&member.name, "cacerts"));
        // The last good one stays, whatever becomes of the new one.
        let last_good = changes.keep(&key);
        if let Some(expiry) = last_good.as_deref().ok().and_then(staged::not_after) {
            report.measure(Gauge::CertificateExpiryTimestampSeconds, Some(&member.name), expiry.as_second());
            report.requeue_at(expiry);
        }
        let staged = authority.and_then(|authority| {
            let root = recorded_root.as_ref().ok_or(Reason::Pending.because("recording the root"))?;
            changes.apply(cacerts(key, member, authority, root, pass.now)?).as_ref()?;
            Ok(())
        });
        report.set(
            &member.name,
            ConditionType::CertificateIssued,
            staged.err().unwrap_or(Reason::Issued.into()),
        );
    }
}

fn cacerts(
    key: ObjectKey,
    member: &Member,
    authority: &Authority,
    root: &Root,
    now: Timestamp,
) -> Result<Desired<SecretData>, Finding> {
    let until = root.admit(authority, now)?.until;
    let parts = [
        (CA_CHAIN, &authority.chain.to_pem()),
        (CA_KEY, &authority.key),
        (CA_ROOT, &root.record.certificate),
    ];
    let secret = Desired::new(key, Some(&member.name), body(parts));
    Ok(secret.label(labels::CONTENT, Content::Cacerts).annotation(NOT_AFTER, until))
}

fn body<const N: usize>(parts: [(&str, &String); N]) -> SecretBody {
    SecretBody::opaque(parts.map(|(key, pem)| (key.to_owned(), ByteString(pem.clone().into_bytes()))).into())
}

fn in_date<'a>(
    secret: &'a Entry<Issued>,
    now: Timestamp,
    report: &mut Report,
) -> Result<&'a Authority, Finding> {
    let key = &secret.meta.key;
    let unusable = |reason: Reason, why: &str| {
        reason.because(format!("Secret {key} is not used: {why}; fix the issuer, then delete that Secret"))
    };
    let authority = match secret.view.as_deref() {
        Some(Issued(Ok(authority))) => authority,
        Some(Issued(Err(why))) => return Err(unusable(Reason::InvalidCertificate, why)),
        None => return Err(unusable(Reason::InvalidCertificate, "it cannot be decoded")),
    };
    let chain::Validity { from, until } = authority.validity;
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

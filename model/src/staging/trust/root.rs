//! The one root that a mesh's clusters are given.
//!
//! istiod compares its root byte for byte and refuses to reload any other, and clusters with
//! different roots cannot talk. So the first root stays until the user accepts another.

use super::{
    chain::{self, Validity},
    issued::{Authority, Issued},
};
use crate::{
    certificates::Certificates,
    object::Entry,
    pass::Pass,
    staged::SecretData,
    status::{Gauge, Report},
};
use jiff::{SignedDuration, Timestamp};
use mesh_api::{
    conditions::{Finding, Reason},
    labels,
    records::RootRecord,
    staged::CA_ROOT,
};

/// Longer than a cluster's CA lasts, so that the warning comes before any CA is cut short.
const WARN_BEFORE: SignedDuration = SignedDuration::from_hours(90 * 24);

pub struct Root {
    pub record: RootRecord,
    certificates: Certificates,
}

impl Root {
    /// The status and the kept Secret each restore the other. `issued` has the CAs that are in date.
    pub fn choose(pass: &Pass, kept: Option<&Entry<SecretData>>, issued: &[&Authority]) -> Option<Self> {
        let recorded = pass.mesh.status.root.as_ref().and_then(|record| {
            Some(Self {
                certificates: Certificates::from_pem(record.certificate.as_bytes())?,
                record: record.clone(),
            })
        });
        let current = recorded.or_else(|| {
            let certificates = Certificates::from_pem(kept?.view.as_ref()?.get(CA_ROOT)?)?;
            Some(Self::new(&certificates, kept?.meta.created))
        });
        let mut offered = issued.iter().map(|authority| &authority.root);
        let accepted = offered.clone().find(|root| is_accepted(pass, root));
        let mut root = match (current, accepted) {
            (Some(current), Some(accepted)) if *accepted == current.certificates => current,
            (_, Some(accepted)) => Self::new(accepted, pass.now),
            (Some(current), None) => current,
            (None, None) => Self::new(offered.next()?, pass.now),
        };
        let request = pass.meta.request(labels::ACCEPT_ROOT);
        if root.record.request != request {
            root.record.request = request;
            root.record.since = pass.now;
        }
        Some(root)
    }

    fn new(certificates: &Certificates, since: Timestamp) -> Self {
        let record = RootRecord {
            certificate: certificates.to_pem(),
            sha256: certificates.sha256(),
            request: None,
            since,
        };
        Self { record, certificates: certificates.clone() }
    }

    /// How long a CA is good under this root. A root that was renewed with the same key still signs it.
    pub fn admit(&self, authority: &Authority, now: Timestamp) -> Result<Validity, Finding> {
        if authority.root == self.certificates {
            return Ok(authority.validity);
        }
        chain::verify(&authority.chain, &self.certificates).ok().filter(|validity| now < validity.until).ok_or_else(|| {
            Reason::RootChanged.because(format!(
                "its new CA is from another root and is held back; restore the issuer, or annotate the mesh with \
                 {}={} and then restart istiod and its workloads on every cluster",
                labels::ACCEPT_ROOT,
                authority.root.sha256()
            ))
        })
    }

    pub fn report(&self, pass: &Pass, report: &mut Report) {
        report.records.root = Some(self.record.clone());
        if pass.meta.annotation(labels::ACCEPT_ROOT).is_some() && !is_accepted(pass, &self.certificates) {
            report.warning = Some(Reason::RootNotOffered.because(format!(
                "annotation {} names a root that the issuer has not signed with; correct or remove it, or the mesh \
                 moves to that root whenever the issuer does",
                labels::ACCEPT_ROOT
            )));
        }
        let Some(expiry) = self.certificates.parsed().iter().map(|root| Validity::of(root).until).max()
        else {
            return;
        };
        report.measure(Gauge::RootExpiryTimestampSeconds, None, expiry.as_second());
        let warn_at = expiry.checked_sub(WARN_BEFORE).unwrap_or(Timestamp::MIN);
        report.requeue_at(warn_at);
        if warn_at <= pass.now {
            report.warning.get_or_insert(Reason::RootExpiring.because(format!(
                "the mesh's root expires at {expiry}; renew it, put the new one's SHA-256 in annotation {}, and then \
                 restart istiod on every cluster",
                labels::ACCEPT_ROOT
            )));
        }
    }
}

/// Whether a CA dates from before the user asked for another root. cert-manager would not replace
/// it for weeks, and the root would then change when nobody is there to restart istiod.
pub fn is_superseded(pass: &Pass, secret: &Entry<Issued>) -> bool {
    let (Some(Issued(Ok(authority))), Some(record)) = (secret.view.as_deref(), &pass.mesh.status.root) else {
        return false;
    };
    let request = pass.meta.request(labels::ACCEPT_ROOT);
    let request_is_recorded = request.is_some() && record.request == request;
    request_is_recorded && secret.meta.created <= record.since && !is_accepted(pass, &authority.root)
}

fn is_accepted(pass: &Pass, root: &Certificates) -> bool {
    pass.meta.annotation(labels::ACCEPT_ROOT).is_some_and(|text| root.is_named_in(text))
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

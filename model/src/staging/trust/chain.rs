//! Whether a CA's certificates lead to a root, by the rules that istiod and its workloads apply.

use crate::certificates::Certificates;
use jiff::Timestamp;
use x509_parser::prelude::{X509Certificate, X509Error};

const MAX_DEPTH: usize = 8;

/// When all certificates on a path are in date.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Validity {
    pub from: Timestamp,
    pub until: Timestamp,
}

impl Validity {
    pub fn of(certificate: &X509Certificate) -> Self {
        let time = |seconds| Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX);
        let validity = certificate.validity();
        Self { from: time(validity.not_before.timestamp()), until: time(validity.not_after.timestamp()) }
    }

    fn and(self, other: Self) -> Self {
        Self { from: self.from.max(other.from), until: self.until.min(other.until) }
    }
}

/// `chain` starts with the CA itself. Of several roots that sign it, the longest-lived counts.
pub fn verify(chain: &Certificates, roots: &Certificates) -> Result<Validity, &'static str> {
    let chain = chain.parsed();
    let roots = roots.parsed();
    let mut current = chain.first().ok_or("it has no certificate")?;
    may_sign(current, 0)?;
    let mut validity = Validity::of(current);
    for cas_below in 1..MAX_DEPTH {
        let signs = |issuer: &&X509Certificate| {
            issuer.subject() == current.issuer()
                && current.verify_signature(Some(issuer.public_key())).is_ok()
        };
        if let Some(root) = roots.iter().filter(signs).max_by_key(|root| Validity::of(root).until) {
            may_sign(root, if root == current { cas_below - 1 } else { cas_below })?;
            return Ok(validity.and(Validity::of(root)));
        }
        let Some(issuer) = chain.iter().filter(|candidate| *candidate != current).find(signs) else { break };
        may_sign(issuer, cas_below)?;
        validity = validity.and(Validity::of(issuer));
        current = issuer;
    }
    match current.verify_signature(None) {
        Err(X509Error::SignatureUnsupportedAlgorithm) => {
            Err("its chain has a signature that cannot be checked: use RSA, P-256 or P-384")
        }
        _ => Err("it does not chain to the root in its ca.crt"),
    }
}

fn may_sign(certificate: &X509Certificate, cas_below: usize) -> Result<(), &'static str> {
    let constraints = certificate.basic_constraints().ok().flatten().map(|extension| extension.value);
    let usage = certificate.key_usage().ok().flatten().map(|extension| extension.value);
    let extended = certificate.extended_key_usage().ok().flatten().map(|extension| extension.value);
    let is_ca = constraints.is_some_and(|constraints| constraints.ca);
    let signs_certificates = usage.is_none_or(|usage| usage.key_cert_sign());
    let path_length = constraints.and_then(|constraints| constraints.path_len_constraint);
    let allows_mutual_tls =
        extended.is_none_or(|usage| usage.any || (usage.server_auth && usage.client_auth));
    if !is_ca || !signs_certificates {
        Err("it is not a CA, or its issuer is not")
    } else if path_length.is_some_and(|limit| (limit as usize) < cas_below) {
        Err("its issuer's path length allows no CA below it")
    } else if !allows_mutual_tls {
        Err("an extended key usage in its chain rules out mutual TLS")
    } else {
        Ok(())
    }
}

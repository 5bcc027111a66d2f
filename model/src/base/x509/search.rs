//! The search for a path. With cross-signing there are several, and one good one is enough.

use super::{
    Path, extensions,
    names::Constraints,
    signature::{self, Verdict},
};
use crate::base::certificates::{Certificates, Validity};
use std::cmp::Reverse;
use x509_parser::prelude::X509Certificate;

/// The most certificates on a path, counting the CA and the root.
const MAX_LENGTH: usize = 8;
/// Go gives up at the same count. Every step costs a signature, so this bounds the whole search.
const MAX_SIGNATURES: usize = 100;

const TOO_COMPLEX: &str = "its chain is too long or has too many certificates of one name";

type Certificate<'a> = &'a X509Certificate<'a>;

pub fn best_path<'a>(
    chain: &'a [X509Certificate<'a>],
    roots: &'a [X509Certificate<'a>],
) -> Result<Path, &'static str> {
    let ca = chain.first().ok_or("it has no certificate")?;
    let is_root = ca.subject().as_raw() == ca.issuer().as_raw() && roots.contains(ca);
    extensions::check(ca, 0, is_root)?;
    // The search passes over paths that cannot be finished, and would not name this cause.
    Constraints::of(ca)?;
    if is_root {
        return finish(&[], ca);
    }
    let mut search = Search { chain, roots, signatures: 0, found: Vec::new(), refusal: None };
    search.extend(&[ca]);
    if search.signatures > MAX_SIGNATURES {
        search.refusal = Some(TOO_COMPLEX);
    }
    let best = search.found.into_iter().max_by_key(|(path, root)| {
        (path.validity.until, root.until, Reverse(path.constraints.len()), Reverse(path.validity.from))
    });
    best.map(|(path, _)| path).ok_or(search.refusal.unwrap_or("it does not chain to the root in its ca.crt"))
}

struct Search<'a> {
    chain: &'a [X509Certificate<'a>],
    roots: &'a [X509Certificate<'a>],
    signatures: usize,
    /// Each path with the validity of its root.
    found: Vec<(Path, Validity)>,
    /// Why the first issuer that came into question would not do.
    refusal: Option<&'static str>,
}

impl<'a> Search<'a> {
    /// `below` starts with the CA, and its last certificate needs an issuer.
    fn extend(&mut self, below: &[Certificate<'a>]) {
        if below.len() >= MAX_LENGTH {
            self.refusal.get_or_insert(TOO_COMPLEX);
            return;
        }
        for root in self.roots {
            if self.accepts(below, root, true)
                && let Ok(path) = finish(below, root)
            {
                self.found.push((path, Validity::of(root)));
            }
        }
        for issuer in self.chain {
            if !self.roots.contains(issuer) && self.accepts(below, issuer, false) {
                self.extend(&[below, &[issuer]].concat());
            }
        }
    }

    fn accepts(&mut self, below: &[Certificate], issuer: Certificate, is_root: bool) -> bool {
        let Some(last) = below.last() else { return false };
        if last.issuer().as_raw() != issuer.subject().as_raw()
            || below.iter().any(|earlier| is_same_authority(earlier, issuer))
        {
            return false;
        }
        self.signatures += 1;
        if self.signatures > MAX_SIGNATURES {
            return false;
        }
        let result = match signature::check(last, issuer.public_key()) {
            Verdict::Good => check_issuer(below, issuer, is_root),
            Verdict::Wrong => return false,
            Verdict::Refused(cause) => Err(cause),
        };
        self.refusal = self.refusal.or(result.err());
        result.is_ok()
    }
}

/// A path that came back to an authority would be a loop.
fn is_same_authority(one: Certificate, other: Certificate) -> bool {
    one.subject().as_raw() == other.subject().as_raw() && one.public_key().raw == other.public_key().raw
}

fn check_issuer(below: &[Certificate], issuer: Certificate, is_root: bool) -> Result<(), &'static str> {
    extensions::check(issuer, below.len(), is_root)?;
    if let Some(last) = below.last() {
        extensions::check_key_identifier(last, issuer)?;
    }
    Constraints::of(issuer)?.map_or(Ok(()), |constraints| constraints.check(below))
}

fn finish(below: &[Certificate], root: Certificate) -> Result<Path, &'static str> {
    let mut validity = Validity::of(root);
    let mut constraints = Vec::new();
    for certificate in below {
        validity = validity.and(Validity::of(certificate));
        constraints.extend(Constraints::of(certificate)?);
    }
    constraints.extend(Constraints::of(root)?);
    let root = Certificates::from_der(root.as_raw()).ok_or("its root is not a certificate")?;
    Ok(Path { validity, root, constraints })
}

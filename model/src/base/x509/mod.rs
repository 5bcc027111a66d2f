//! Whether a CA's certificates lead to a root, by the rules that istiod and its workloads apply.
//!
//! istiod verifies with Go's crypto/x509, and Envoy with BoringSSL, which descends from OpenSSL.
//! Both have to accept the chain, so the stricter one counts.
//!
//! No ready validator fits. rustls-webpki refuses a CA as the subject, and every URI under a URI
//! constraint. pkix-path and certval judge by RFC 5280 rather than as Go does, and know nothing of
//! the leaves that istiod has yet to sign. pkix-path also takes only a finished path, and
//! either would bring a second X.509 parser into the binaries. x509-verify checks only signatures.

mod extensions;
mod names;
mod search;
mod signature;
#[cfg(test)]
mod tests;

pub use signature::{BEYOND_RING, P521_WITH_SHA512};

use super::certificates::{Certificates, Validity};
use names::{Constraints, Name};

/// istiod puts all of these in its serving certificate, and one that is ruled out spoils it.
const ISTIOD_SERVICES: [&str; 3] = ["istiod", "istiod-remote", "istio-pilot"];

/// A verified way from a CA to a root.
#[derive(Clone, Debug, PartialEq)]
pub struct Path {
    pub validity: Validity,
    /// The one root that the path ends in.
    pub root: Certificates,
    /// The name constraints of each certificate that has any, from the CA itself to the root.
    constraints: Vec<Constraints>,
}

/// `chain` starts with the CA itself. Of several paths the longest-lived counts, and of equals the one with the
/// longest-lived root. Whether the path is in date is for the caller to say.
pub fn verify(chain: &Certificates, roots: &Certificates) -> Result<Path, &'static str> {
    search::best_path(&chain.parsed(), &roots.parsed())
}

/// With `ISTIO_MULTIROOT_MESH`, istiod needs this mark on its roots, although a chain verifies without it.
pub fn are_marked_as_cas(roots: &Certificates) -> bool {
    roots.parsed().iter().all(|root| root.is_ca())
}

impl Path {
    /// Whether the name constraints on the path allow the certificates that istiod will sign.
    pub fn check_names(&self, trust_domain: &str, control_plane_namespace: &str) -> Result<(), String> {
        if !self.allows(&Name::UriHost(trust_domain.to_ascii_lowercase())) {
            return Err(format!(
                "a name constraint in its chain rules out the workloads' names, spiffe://{trust_domain}/...: \
                 use a trust domain that the issuer permits, in Istio and in spec.controlPlane.trustDomain"
            ));
        }
        for service in ISTIOD_SERVICES {
            let host = format!("{service}.{control_plane_namespace}.svc");
            if !self.allows(&Name::Dns(host.to_ascii_lowercase())) {
                return Err(format!(
                    "a name constraint in its chain rules out {host}, which is in istiod's own certificate: \
                     use an issuer that permits the DNS names under {control_plane_namespace}.svc"
                ));
            }
        }
        Ok(())
    }

    fn allows(&self, name: &Name) -> bool {
        self.constraints.iter().all(|constraints| constraints.allow(name))
    }
}

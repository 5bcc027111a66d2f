//! Name constraints, which bind every certificate below the one that has them.

use std::{mem::discriminant, net::IpAddr};
use x509_parser::prelude::{GeneralName, GeneralSubtree, X509Certificate, X509Name};

/// The limit on names times constraints, so that a hostile chain cannot stall the controller.
const MAX_COMPARISONS: usize = 100_000;

const MALFORMED: &str = "its chain has a name constraint that istiod cannot read: \
                         one for URIs or DNS names must be a domain, such as cluster.local";

/// A name, or the subtree that a constraint gives. Domains are in lower case.
#[derive(Clone, Debug, PartialEq)]
pub enum Name {
    Dns(String),
    UriHost(String),
    Email(String),
    /// In a constraint, the address and then its mask.
    Ip(Vec<u8>),
    /// The attributes of each part.
    Directory(Vec<Vec<(String, Vec<u8>)>>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Constraints {
    permitted: Vec<Name>,
    excluded: Vec<Name>,
}

impl Constraints {
    pub fn of(certificate: &X509Certificate) -> Result<Option<Self>, &'static str> {
        let Some(extension) = certificate.name_constraints().map_err(|_| MALFORMED)? else { return Ok(None) };
        let (permitted, excluded) = (&extension.value.permitted_subtrees, &extension.value.excluded_subtrees);
        if permitted.is_none() && excluded.is_none() {
            return Err(MALFORMED);
        }
        Ok(Some(Self { permitted: subtrees(permitted)?, excluded: subtrees(excluded)? }))
    }

    /// Whether the constraints allow the names of these CAs.
    pub fn check(&self, below: &[&X509Certificate]) -> Result<(), &'static str> {
        let names: Vec<_> = below.iter().flat_map(|certificate| names_of(certificate)).collect();
        if names.len() * (self.permitted.len() + self.excluded.len()) > MAX_COMPARISONS {
            return Err("its chain has too many names and name constraints to check");
        }
        match names.iter().find(|name| !self.allow(name)) {
            None => Ok(()),
            Some(Name::UriHost(_)) if self.allow_uris_of(below.first()) => {
                Err("a name constraint in its chain rules out the URI of one of its issuers")
            }
            Some(Name::UriHost(_)) => Err("a name constraint in its chain rules out its spiffe:// URI: \
                 set spec.controlPlane.trustDomain to a trust domain that the issuer permits, \
                 or use an issuer that permits the bare trust domain"),
            Some(Name::Directory(_)) => {
                Err("a name constraint in its chain rules out its subject, or that of one of its issuers")
            }
            Some(_) => {
                Err("a name constraint in its chain rules out a DNS name or an address of a CA below it")
            }
        }
    }

    pub fn allow(&self, name: &Name) -> bool {
        // Go refuses such a URI under any constraints, even ones for other kinds of name.
        if matches!(name, Name::UriHost(host) if !is_domain(host) || is_address(host)) {
            return false;
        }
        let mut permitted =
            self.permitted.iter().filter(|subtree| discriminant(*subtree) == discriminant(name)).peekable();
        let is_permitted = permitted.peek().is_none() || permitted.any(|subtree| permits(subtree, name));
        is_permitted && !self.excluded.iter().any(|subtree| covers(subtree, name))
    }

    fn allow_uris_of(&self, certificate: Option<&&X509Certificate>) -> bool {
        let names = certificate.into_iter().flat_map(|certificate| names_of(certificate));
        names.filter(|name| matches!(name, Name::UriHost(_))).all(|name| self.allow(&name))
    }
}

/// For URIs and mail, a domain without a leading dot takes in its subdomains in Go but not in
/// OpenSSL. So it permits only itself, and yet excludes its subdomains too.
fn permits(subtree: &Name, name: &Name) -> bool {
    match (subtree, name) {
        (Name::UriHost(domain), Name::UriHost(host)) if !domain.starts_with('.') => domain == host,
        (Name::Email(domain), Name::Email(mailbox)) if !domain.starts_with('.') => {
            domain == mailbox || domain == after_at_sign(mailbox)
        }
        _ => covers(subtree, name),
    }
}

fn covers(subtree: &Name, name: &Name) -> bool {
    match (subtree, name) {
        (Name::Dns(domain), Name::Dns(host)) | (Name::UriHost(domain), Name::UriHost(host)) => {
            is_within(host, domain)
        }
        (Name::Email(domain), Name::Email(mailbox)) => {
            domain == mailbox || is_within(after_at_sign(mailbox), domain)
        }
        (Name::Ip(range), Name::Ip(address)) => {
            let (network, mask) = range.split_at(range.len() / 2);
            network.len() == address.len()
                && network
                    .iter()
                    .zip(address)
                    .zip(mask)
                    .all(|((ours, theirs), mask)| ours & mask == theirs & mask)
        }
        (Name::Directory(prefix), Name::Directory(parts)) => parts.starts_with(prefix),
        _ => false,
    }
}

/// A leading dot stands for the subdomains alone, and an empty domain for everything.
fn is_within(host: &str, domain: &str) -> bool {
    let Some(rest) = host.strip_suffix(domain) else { return false };
    domain.is_empty() || domain.starts_with('.') || rest.is_empty() || rest.ends_with('.')
}

fn subtrees(subtrees: &Option<Vec<GeneralSubtree>>) -> Result<Vec<Name>, &'static str> {
    let is_subtree =
        |domain: &str| domain.is_empty() || is_domain(domain.strip_prefix('.').unwrap_or(domain));
    let mut names = Vec::new();
    for subtree in subtrees.iter().flatten() {
        match &subtree.base {
            GeneralName::URI(domain) if is_subtree(domain) && !is_address(domain) => {
                names.push(Name::UriHost(domain.to_ascii_lowercase()));
            }
            GeneralName::URI(_) | GeneralName::Invalid(..) => return Err(MALFORMED),
            GeneralName::DNSName(domain) if !is_subtree(domain) => return Err(MALFORMED),
            GeneralName::IPAddress(range) if ![8, 32].contains(&range.len()) => return Err(MALFORMED),
            other => names.extend(Name::of(other)),
        }
    }
    Ok(names)
}

/// Go pays no heed to constraints on the subject, but OpenSSL does.
fn names_of(certificate: &X509Certificate) -> Vec<Name> {
    let alternative = certificate.subject_alternative_name().ok().flatten();
    let alternative = alternative.iter().flat_map(|extension| &extension.value.general_names);
    alternative.filter_map(Name::of).chain([Name::directory(certificate.subject())]).collect()
}

impl Name {
    fn of(name: &GeneralName) -> Option<Self> {
        match name {
            GeneralName::DNSName(host) => Some(Self::Dns(host.to_ascii_lowercase())),
            GeneralName::URI(uri) => Some(Self::UriHost(host_of(uri).to_ascii_lowercase())),
            GeneralName::RFC822Name(mailbox) => Some(Self::Email(mailbox.to_ascii_lowercase())),
            GeneralName::IPAddress(address) => Some(Self::Ip(address.to_vec())),
            GeneralName::DirectoryName(name) => Some(Self::directory(name)),
            _ => None,
        }
    }

    fn directory(name: &X509Name) -> Self {
        let parts = name.iter().map(|part| {
            part.iter()
                .map(|attribute| {
                    (attribute.attr_type().to_id_string(), attribute.as_slice().to_ascii_lowercase())
                })
                .collect()
        });
        Self::Directory(parts.collect())
    }
}

/// Empty if the URI has no host.
fn host_of(uri: &str) -> &str {
    let Some((_, rest)) = uri.split_once("://") else { return "" };
    let host_and_port = after_at_sign(rest.split(['/', '?', '#']).next().unwrap_or(rest));
    host_and_port.split_once(':').map_or(host_and_port, |(host, _)| host)
}

fn after_at_sign(text: &str) -> &str {
    text.rsplit_once('@').map_or(text, |(_, after)| after)
}

fn is_domain(text: &str) -> bool {
    text.split('.').all(|label| !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_graphic()))
}

fn is_address(host: &str) -> bool {
    host.starts_with('[') || host.parse::<IpAddr>().is_ok()
}

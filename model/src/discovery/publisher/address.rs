//! A publisher's own address, and the certificate that it shows there. The cluster itself can write both.
//!
//! Feedback is missing for a moment after each change of a work. So the work's annotations keep what was last known,
//! and no reader's link changes meanwhile.

use crate::base::{Certificates, Entry, Observed, Work, https_url::HttpsUrl};
use crate::members::Member;
use crate::work::load_balancer;
use base64::{Engine, prelude::BASE64_STANDARD};
use mesh_api::link::PublisherAddress;
use mesh_api::names::is_dns_subdomain;
use mesh_api::publisher::NAME;
use mesh_api::{Finding, Reason, labels};
use std::net::{IpAddr, SocketAddr};

pub const CERTIFICATE_FEEDBACK: &str = "certificate";

const LAST_URL: &str = "mesh.open-cluster-management.io/url";
const LAST_CERTIFICATE: &str = "mesh.open-cluster-management.io/certificate";
/// In bytes of DER. A publisher's own has about 400, and the hub stores one for each link.
const MAX_CERTIFICATE: usize = 2048;

pub struct Address {
    url: Option<String>,
    certificate: Option<Vec<u8>>,
    /// The rule that the cluster's annotation breaks.
    broken_rule: Option<&'static str>,
}

/// Whether readers dial the source's publisher itself, so that they need not reach its API server.
pub fn has_own_address(source: &Member) -> bool {
    source.settings.publisher.is_load_balanced() || source.meta().annotation(labels::PUBLISHER_URL).is_some()
}

impl Address {
    pub fn of(source: &Member, work: Option<&Entry<Work>>) -> Option<Self> {
        if !has_own_address(source) {
            return None;
        }
        let observed = |resource: &str| {
            work?.view.as_ref()?.observed.iter().find(|object| object.id.resource == resource)
        };
        let last = |key| work?.meta.annotation(key);
        let annotated = source.meta().annotation(labels::PUBLISHER_URL).map(HttpsUrl::parse);
        let url = match &annotated {
            Some(annotated) => annotated.as_ref().ok().map(|url| url.text.clone()),
            None => observed("services").and_then(load_balancer_url),
        };
        let last_certificate =
            || Certificates::from_der(&BASE64_STANDARD.decode(last(LAST_CERTIFICATE)?).ok()?);
        let certificates = observed("secrets").and_then(reported_certificate).or_else(last_certificate);
        Some(Self {
            url: url.or_else(|| Some(HttpsUrl::parse(last(LAST_URL)?).ok()?.text)),
            certificate: certificates
                .and_then(|all| all.each().next().filter(|der| der.len() <= MAX_CERTIFICATE).map(Vec::from)),
            broken_rule: annotated.and_then(Result::err),
        })
    }

    pub fn for_readers(&self) -> Option<PublisherAddress> {
        Some(PublisherAddress { url: self.url.clone()?, certificate: self.certificate.clone()? })
    }

    pub fn annotations(&self) -> impl Iterator<Item = (&'static str, String)> {
        let certificate =
            self.certificate.as_ref().map(|der| (LAST_CERTIFICATE, BASE64_STANDARD.encode(der)));
        self.url.clone().map(|url| (LAST_URL, url)).into_iter().chain(certificate)
    }

    pub fn check(&self, namespace: &str) -> Result<(), Finding> {
        if let Some(rule) = self.broken_rule {
            return Err(
                Reason::InvalidAnnotation.because(format!("annotation {} {rule}", labels::PUBLISHER_URL))
            );
        }
        if self.url.is_none() {
            return Err(Reason::PublisherUnavailable.because(format!(
                "its publisher's load balancer has no address; if this lasts, see `kubectl -n {namespace} describe \
                 service {NAME}` on the cluster"
            )));
        }
        self.certificate
            .as_ref()
            .map(drop)
            .ok_or(Reason::Pending.because("waiting for its publisher's certificate"))
    }
}

fn load_balancer_url(service: &Observed) -> Option<String> {
    let host = load_balancer::host(service)?;
    match host.parse::<IpAddr>() {
        Ok(ip) => Some(format!("https://{}", SocketAddr::new(ip, 443))),
        Err(_) => is_dns_subdomain(host).then(|| format!("https://{host}")),
    }
}

fn reported_certificate(secret: &Observed) -> Option<Certificates> {
    Certificates::from_pem(&BASE64_STANDARD.decode(secret.value(CERTIFICATE_FEEDBACK)?).ok()?)
}

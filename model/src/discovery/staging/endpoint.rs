//! Where peers find a cluster and what they call it. The cluster itself can write all of these inputs.

use super::token::MAX_CA_INPUT;
use crate::base::{Certificates, Meta, https_url::HttpsUrl};
use crate::members::Member;
use base64::{Engine, prelude::BASE64_STANDARD};
use mesh_api::names::is_dns_label;
use mesh_api::ocm::cluster::ClientConfig;
use mesh_api::staged::{MAX_KUBECONFIG, NO_API_SERVER};
use mesh_api::{Finding, Mode, Reason, labels};

pub struct Endpoint {
    pub id: String,
    /// The URL stays as the user wrote it, so that its bytes never depend on a URL library's version.
    pub server: String,
    pub server_name: Option<String>,
    pub trust: ServerTrust,
    /// The address is equal for two spellings of one endpoint.
    pub address: String,
    /// How many URLs the ManagedCluster offered, where no annotation chose one.
    pub offered_urls: usize,
    /// The usable URLs after the first. Only a link agent can tell that the first is stale.
    pub fallbacks: Vec<Fallback>,
}

pub struct Fallback {
    pub server: String,
    pub address: String,
    pub ca: Certificates,
}

const MAX_FALLBACKS: usize = 3;

#[derive(Clone)]
pub enum ServerTrust {
    /// Peers trust the token's `ca.crt`, and these certificates.
    Agent(Certificates),
    Only(Certificates),
    System,
}

impl Endpoint {
    /// A source whose publisher has an address of its own needs none for its API server.
    pub fn of(member: &Member, has_own_address: bool) -> Result<Self, Finding> {
        match Self::at_api_server(member) {
            Err(cause) if has_own_address && cause.reason == Reason::NoUsableEndpoint => {
                Ok(Self::without_api_server(member))
            }
            endpoint => endpoint,
        }
    }

    pub fn without_api_server(member: &Member) -> Self {
        let server = format!("https://{}{NO_API_SERVER}", member.name);
        Self {
            id: member.cluster_id().into(),
            address: server.clone(),
            server,
            server_name: None,
            trust: ServerTrust::System,
            offered_urls: 0,
            fallbacks: Vec::new(),
        }
    }

    fn at_api_server(member: &Member) -> Result<Self, Finding> {
        let meta = member.meta();
        let cluster = member.cluster.view.as_ref().ok_or_else(|| {
            Reason::Undecodable
                .because("its ManagedCluster cannot be decoded; peers keep what they have until it is fixed")
        })?;
        let id = member.cluster_id();
        if !is_dns_label(id) {
            return Err(invalid(labels::CLUSTER_ID, "must be a DNS label: at most 63 of a-z, 0-9 and -"));
        }
        let server_name = meta.annotation(labels::TLS_SERVER_NAME);
        if server_name.is_some_and(|name| rustls::pki_types::ServerName::try_from(name).is_err()) {
            return Err(invalid(labels::TLS_SERVER_NAME, "must be a host name, without scheme or port"));
        }
        let trust = annotated_trust(meta)?;
        let configs = &cluster.client_configs;
        let annotated_url = meta.annotation(labels::API_SERVER);
        let (server, trust) = match annotated_url {
            Some(url) => annotated_server(url, configs, trust)?,
            None => first_usable_server(configs, trust)?,
        };
        let fallbacks = if annotated_url.is_some() {
            Vec::new()
        } else {
            fallbacks(configs, &server, server_name, &trust)
        };
        Ok(Self {
            fallbacks,
            id: id.into(),
            address: server.address(server_name),
            server: server.text,
            server_name: server_name.map(Into::into),
            trust,
            offered_urls: if annotated_url.is_some() { 0 } else { configs.len() },
        })
    }

    /// Says which URL is in use, where there was a choice.
    pub fn describe_choice(&self, mode: Mode) -> String {
        match self.offered_urls {
            0 | 1 => String::new(),
            _ if mode == Mode::Relayed && !self.fallbacks.is_empty() => format!(
                "each peer uses the first of its {} usable URLs that works, starting with {:.200}",
                self.fallbacks.len() + 1,
                self.server
            ),
            count => format!(
                "peers use {:.200}, the first usable of its {count} URLs; annotation {} chooses another",
                self.server,
                labels::API_SERVER
            ),
        }
    }
}

fn annotated_trust(cluster: &Meta) -> Result<Option<ServerTrust>, Finding> {
    match cluster.annotation(labels::API_SERVER_CA) {
        None => Ok(None),
        Some(word) if word.eq_ignore_ascii_case("system") => Ok(Some(ServerTrust::System)),
        Some(pem) => {
            let ca = read_ca(pem.as_bytes(), &format!("annotation {}", labels::API_SERVER_CA))?;
            Ok(Some(ServerTrust::Only(ca)))
        }
    }
}

fn annotated_server(
    url: &str,
    configs: &[ClientConfig],
    trust: Option<ServerTrust>,
) -> Result<(HttpsUrl, ServerTrust), Finding> {
    let server = HttpsUrl::parse(url).map_err(|rule| invalid(labels::API_SERVER, rule))?;
    let same_url =
        configs.iter().find(|config| HttpsUrl::parse(&config.url).is_ok_and(|other| other.url == server.url));
    let trust = match (trust, same_url) {
        (Some(trust), _) => trust,
        (None, Some(config)) => ServerTrust::Agent(ca_bundle(config)?),
        (None, None) => ServerTrust::Agent(Certificates::default()),
    };
    Ok((server, trust))
}

/// If no URL is usable, the error is about the first.
fn first_usable_server(
    configs: &[ClientConfig],
    trust: Option<ServerTrust>,
) -> Result<(HttpsUrl, ServerTrust), Finding> {
    let mut attempts = configs.iter().map(|config| {
        let server = HttpsUrl::for_peers(&config.url).map_err(unusable)?;
        match &trust {
            Some(trust) => Ok((server, trust.clone())),
            None => Ok((server, ServerTrust::Agent(ca_bundle(config)?))),
        }
    });
    let first = attempts.next().unwrap_or_else(|| Err(unusable("is not set")));
    first.or_else(|cause| attempts.find_map(Result::ok).ok_or(cause))
}

fn fallbacks(
    configs: &[ClientConfig],
    first: &HttpsUrl,
    server_name: Option<&str>,
    trust: &ServerTrust,
) -> Vec<Fallback> {
    let usable = configs.iter().filter_map(|config| {
        let server = HttpsUrl::for_peers(&config.url).ok().filter(|server| server.url != first.url)?;
        let ca = match trust {
            ServerTrust::Agent(_) => ca_bundle(config).ok()?,
            ServerTrust::Only(_) | ServerTrust::System => Certificates::default(),
        };
        Some(Fallback { address: server.address(server_name), server: server.text, ca })
    });
    usable.take(MAX_FALLBACKS).collect()
}

fn invalid(annotation: &str, rule: &str) -> Finding {
    Reason::InvalidAnnotation.because(format!("annotation {annotation} {rule}"))
}

pub fn too_large() -> Finding {
    Reason::KubeconfigTooLarge.because(format!(
        "its kubeconfig would be over {MAX_KUBECONFIG} bytes; set annotation {} to just the CA that signs its endpoint",
        labels::API_SERVER_CA
    ))
}

fn unusable(rule: &str) -> Finding {
    Reason::NoUsableEndpoint.because(format!(
        "its client config URL {rule}; annotate the ManagedCluster with {}=https://<address that peers reach>",
        labels::API_SERVER
    ))
}

fn ca_bundle(config: &ClientConfig) -> Result<Certificates, Finding> {
    if config.ca_bundle.is_empty() {
        return Ok(Certificates::default());
    }
    read_ca(&BASE64_STANDARD.decode(&config.ca_bundle).unwrap_or_default(), "its client config's caBundle")
}

pub fn read_ca(pem: &[u8], source: &str) -> Result<Certificates, Finding> {
    if pem.len() > MAX_CA_INPUT {
        return Err(too_large());
    }
    Certificates::from_pem(pem).ok_or_else(|| {
        Reason::InvalidCA.because(format!(
            "{source} is not a PEM certificate; fix it, or set annotation {} to the CA or to `system`",
            labels::API_SERVER_CA
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usable_urls_keep_their_path_and_port() {
        for (given, expected) in [
            ("https://proxy.example.com/k8s/clusters/c-1", "https://proxy.example.com/k8s/clusters/c-1"),
            ("  https://api.example.com:443/\n", "https://api.example.com:443"),
            ("HTTPS://[2001:db8::1]:6443", "https://[2001:db8::1]:6443"),
            ("https://kubernetes.example.com", "https://kubernetes.example.com"),
        ] {
            assert_eq!(HttpsUrl::for_peers(given).map(|server| server.text).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn urls_that_peers_cannot_use_are_refused() {
        for given in [
            "",
            "api.example.com:6443",
            "http://api.example.com",
            "https://",
            "https:///api",
            "https://api example.com",
            "https://api.example.com/a\nb",
            "https://api.example.com:99999",
            "https://user:password@api.example.com",
            "https://api.example.com?x=1",
            "https://127.0.0.2:6443",
            "https://0.0.0.0:6443",
            "https://[::1]",
            "https://[::ffff:127.0.0.1]",
            "https://LOCALHOST.",
            "https://kubernetes.default",
            "https://kubernetes.default.svc.cluster.local:443",
        ] {
            assert!(HttpsUrl::for_peers(given).is_err(), "{given}");
        }
    }
}

//! Where peers find a cluster and what they call it. The cluster itself can write all of these inputs.

use crate::certificates::Certificates;
use base64::{Engine, prelude::BASE64_STANDARD};
use mesh_common::{
    labels,
    membership::Member,
    names::is_dns_label,
    ocm::cluster::ClientConfig,
    status::{Finding, Reason},
};
use url::{Host, Url};

/// Larger CA input is refused unread. It could not fit in a kubeconfig anyway.
pub const MAX_CA_INPUT: usize = 64 * 1024;

pub struct Endpoint {
    pub id: String,
    /// As the user wrote it, so that its bytes never depend on a URL library's version.
    pub server: String,
    pub server_name: Option<String>,
    pub trust: ServerTrust,
    /// Equal for two spellings of one endpoint.
    pub address: String,
}

pub enum ServerTrust {
    /// The token's `ca.crt`, and these.
    Agent(Certificates),
    Only(Certificates),
    System,
}

struct Server {
    text: String,
    url: Url,
}

impl Endpoint {
    pub fn of(member: &Member) -> Result<Self, Finding> {
        let meta = member.meta();
        let invalid = |key, rule| Reason::InvalidAnnotation.because(format!("annotation {key} {rule}"));
        let cluster = member.cluster.view.as_ref().ok_or_else(|| {
            Reason::Undecodable
                .because("its ManagedCluster cannot be decoded; peers keep what they have until it is fixed")
        })?;

        let id = meta.annotation(labels::CLUSTER_ID).unwrap_or(&member.name);
        if !is_dns_label(id) {
            return Err(invalid(labels::CLUSTER_ID, "must be a DNS label: at most 63 of a-z, 0-9 and -"));
        }
        let server_name = meta.annotation(labels::TLS_SERVER_NAME);
        if server_name.is_some_and(|name| rustls::pki_types::ServerName::try_from(name).is_err()) {
            return Err(invalid(labels::TLS_SERVER_NAME, "must be a host name, without scheme or port"));
        }
        let trust = match meta.annotation(labels::API_SERVER_CA) {
            Some(word) if word.eq_ignore_ascii_case("system") => Some(ServerTrust::System),
            Some(pem) => Some(ServerTrust::Only(read_ca(
                pem.as_bytes(),
                &format!("annotation {}", labels::API_SERVER_CA),
            )?)),
            None => None,
        };
        let bundle = |config: Option<&ClientConfig>| match config.filter(|_| trust.is_none()) {
            Some(config) => ca_bundle(config),
            None => Ok(Certificates::default()),
        };

        let (server, bundle) = match meta.annotation(labels::API_SERVER) {
            Some(text) => {
                let server = Server::parse(text).map_err(|rule| invalid(labels::API_SERVER, rule))?;
                let same =
                    |config: &&ClientConfig| Server::parse(&config.url).is_ok_and(|it| it.url == server.url);
                let bundle = bundle(cluster.client_configs.iter().find(same))?;
                (server, bundle)
            }
            None => {
                let mut tried = (cluster.client_configs.iter()).map(|config| {
                    Ok((Server::for_peers(&config.url).map_err(unusable)?, bundle(Some(config))?))
                });
                let first = tried.next().unwrap_or_else(|| Err(unusable("is not set")));
                first.or_else(|why| tried.find_map(Result::ok).ok_or(why))?
            }
        };
        Ok(Self {
            id: id.into(),
            // A proxy may tell clusters apart by server name alone.
            address: [server.url.as_str()].into_iter().chain(server_name).collect::<Vec<_>>().join(" "),
            server: server.text,
            server_name: server_name.map(Into::into),
            trust: trust.unwrap_or(ServerTrust::Agent(bundle)),
        })
    }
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
        return Err(super::kubeconfig::too_large());
    }
    Certificates::from_pem(pem).ok_or_else(|| {
        Reason::InvalidCA.because(format!(
            "{source} is not a PEM certificate; fix it, or set annotation {} to the CA or to `system`",
            labels::API_SERVER_CA
        ))
    })
}

impl Server {
    /// The error never quotes the text, which may hold a password.
    fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim().trim_end_matches('/');
        let rest = (text.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("https")))
            .ok_or("must start with https://")?
            .1;
        // Browsers' URL parsing forgives these, and Go's, which istiod uses, does not.
        let strict =
            !rest.starts_with('/') && rest.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let text = format!("https://{rest}");
        let url =
            Url::parse(&text).ok().filter(|_| strict && text.len() <= 2048).ok_or("must be a valid URL")?;
        if !url.username().is_empty()
            || url.password().is_some()
            || url.query().is_some()
            || url.fragment().is_some()
        {
            return Err("must have no user, query or fragment");
        }
        Ok(Self { text, url })
    }

    /// A peer that dialled one of these would reach itself.
    fn for_peers(text: &str) -> Result<Self, &'static str> {
        let server = Self::parse(text)?;
        let is_local = match server.url.host() {
            Some(Host::Domain(host)) => {
                let host = host.trim_end_matches('.');
                matches!(host, "localhost" | "kubernetes" | "kubernetes.default" | "kubernetes.default.svc")
                    || host.ends_with(".localhost")
                    || host.starts_with("kubernetes.default.svc.")
            }
            Some(Host::Ipv4(ip)) => ip.is_loopback() || ip.is_unspecified(),
            Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback() || ip.to_canonical().is_unspecified(),
            None => true,
        };
        if is_local { Err("only works inside that cluster") } else { Ok(server) }
    }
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
            assert_eq!(Server::for_peers(given).map(|it| it.text).as_deref(), Ok(expected));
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
            assert!(Server::for_peers(given).is_err(), "{given}");
        }
    }
}

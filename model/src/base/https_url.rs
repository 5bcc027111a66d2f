//! A URL that a cluster or a user gives, for peers to dial.

use url::{Host, Url};

pub struct HttpsUrl {
    /// As it was written, so that its bytes never depend on a URL library's version.
    pub text: String,
    pub url: Url,
}

impl HttpsUrl {
    /// A proxy may tell clusters apart by server name alone.
    pub fn address(&self, server_name: Option<&str>) -> String {
        [self.url.as_str()].into_iter().chain(server_name).collect::<Vec<_>>().join(" ")
    }

    /// The error never quotes the text, which may contain a password.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let text = text.trim().trim_end_matches('/');
        let rest = (text.split_once("://").filter(|(scheme, _)| scheme.eq_ignore_ascii_case("https")))
            .ok_or("must start with https://")?
            .1;
        // Browsers' URL parsing forgives these, and Go's, which istiod uses, does not.
        let is_strict =
            !rest.starts_with('/') && rest.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
        let text = format!("https://{rest}");
        let url = match Url::parse(&text) {
            Ok(url) if is_strict && text.len() <= 2048 => url,
            _ => return Err("must be a valid URL"),
        };
        if !url.username().is_empty()
            || url.password().is_some()
            || url.query().is_some()
            || url.fragment().is_some()
        {
            return Err("must have no user, query or fragment");
        }
        Ok(Self { text, url })
    }

    /// Refuses a local address, since a peer that dialled it would reach itself.
    pub fn for_peers(text: &str) -> Result<Self, &'static str> {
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

//! `NO_PROXY`, as Go reads it.

use ipnet::IpNet;
use std::net::{IpAddr, SocketAddr};

#[derive(Debug, PartialEq)]
pub struct NoProxy(Vec<String>);

impl NoProxy {
    pub fn parse(list: &str) -> Self {
        let entries = list.split(',').map(|entry| entry.trim().to_lowercase());
        Self(entries.filter(|entry| !entry.is_empty()).collect())
    }

    /// `host` is as in a URL.
    pub fn exempts(&self, host: &str, port: u16) -> bool {
        let host = host.to_lowercase();
        match ip_in(&host) {
            Some(ip) => ip.is_loopback() || self.0.iter().any(|entry| covers_address(entry, ip, port)),
            None => host == "localhost" || self.0.iter().any(|entry| covers_name(entry, &host, port)),
        }
    }
}

fn ip_in(text: &str) -> Option<IpAddr> {
    text.trim_matches(['[', ']']).parse().ok()
}

fn covers_address(entry: &str, ip: IpAddr, port: u16) -> bool {
    entry == "*"
        || ip_in(entry) == Some(ip)
        || entry.parse() == Ok(SocketAddr::new(ip, port))
        || entry.parse().is_ok_and(|range: IpNet| range.contains(&ip))
}

/// A domain covers itself and its subdomains. After a dot, or a star and a dot, it covers the subdomains alone.
fn covers_name(entry: &str, host: &str, port: u16) -> bool {
    let (domain, has_port) = match entry.rsplit_once(':') {
        Some((domain, its_port)) => (domain, its_port.parse() == Ok(port)),
        None => (entry, true),
    };
    let has_host = match domain.strip_prefix("*.").or(domain.strip_prefix('.')) {
        Some(parent) => host.ends_with(&format!(".{parent}")),
        None => host == domain || host.ends_with(&format!(".{domain}")),
    };
    entry == "*" || (has_host && has_port)
}

#[cfg(test)]
mod tests {
    use super::NoProxy;

    #[test]
    fn each_form_of_entry() {
        for (list, host, is_exempt) in [
            ("", "localhost", true),
            ("", "[::1]", true),
            (",", "api.corp.example", false),
            ("*", "192.0.2.1", true),
            ("a, CORP.example", "API.corp.example", true),
            ("corp.example", "corp.example", true),
            ("corp.example", "mycorp.example", false),
            ("*.corp.example", "api.corp.example", true),
            ("*.corp.example,.corp.example", "corp.example", false),
            ("api.corp.example:6443", "api.corp.example", true),
            ("api.corp.example:443", "api.corp.example", false),
            ("192.0.2.0/24", "192.0.2.1", true),
            ("192.0.2.1:6443", "192.0.2.1", true),
            ("192.0.2.1:443,0.2.1", "192.0.2.1", false),
            ("2001:db8::1", "[2001:db8::1]", true),
            ("[2001:db8::1]:6443", "[2001:db8::1]", true),
        ] {
            assert_eq!(NoProxy::parse(list).exempts(host, 6443), is_exempt, "{list} for {host}");
        }
    }
}

//! Reads the URL, CA and token out of a staged kubeconfig, which may be a user's.

use super::{certificates::Certificates, object::Meta};
use base64::{Engine, prelude::BASE64_STANDARD};
use mesh_api::Serial;
use mesh_api::link::{Credential, Via};
use mesh_api::staged::{MAX_KUBECONFIG, NO_API_SERVER, OTHER_CAS, OTHER_URLS};
use serde::Deserialize;

#[derive(Deserialize)]
struct Kubeconfig {
    clusters: [NamedCluster; 1],
    users: [NamedUser; 1],
}

#[derive(Deserialize)]
struct NamedCluster {
    cluster: Cluster,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
struct Cluster {
    server: String,
    tls_server_name: Option<String>,
    certificate_authority_data: Option<String>,
}

#[derive(Deserialize)]
struct NamedUser {
    user: User,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct User {
    token: String,
}

pub fn credential(kubeconfig: &[u8], id: &str, serial: Serial) -> Result<Credential, &'static str> {
    // The parser's error would quote the token.
    let Kubeconfig { clusters: [NamedCluster { cluster }], users: [NamedUser { user }] } =
        serde_saphyr::from_slice(kubeconfig).map_err(|_| {
            "in mode Relayed its kubeconfig must have one cluster, with only server, tls-server-name and \
             certificate-authority-data, and one user, with only a token"
        })?;
    if !cluster.server.starts_with("https://") {
        return Err("its server must start with https://");
    }
    let ca = match cluster.certificate_authority_data {
        None => Certificates::default(),
        Some(encoded) => (BASE64_STANDARD.decode(encoded).ok().and_then(|pem| Certificates::from_pem(&pem)))
            .ok_or("its certificate-authority-data is not a PEM certificate")?,
    };
    Ok(Credential {
        serial,
        id: id.into(),
        urls: Vec::from_iter(Some(cluster.server).filter(|url| !url.ends_with(NO_API_SERVER))),
        server_name: cluster.tls_server_name,
        ca: ca.to_der(),
        token: user.token,
        via: Via::default(),
        publisher: None,
    })
}

/// The first server of any kubeconfig, whatever else it holds.
pub fn server(kubeconfig: &[u8]) -> Option<String> {
    let document: serde_json::Value = serde_saphyr::from_slice(kubeconfig).ok()?;
    document["clusters"][0]["cluster"]["server"].as_str().map(Into::into)
}

/// Fallbacks that would make the link larger than a kubeconfig may be are left out, so that a work always fits.
pub fn add_fallbacks(credential: &mut Credential, staged: &Meta) {
    let Some(urls) = staged.annotation(OTHER_URLS) else { return };
    let mut ca = Certificates::from_der(&credential.ca).unwrap_or_default();
    let other_cas = staged.annotation(OTHER_CAS).and_then(|pem| Certificates::from_pem(pem.as_bytes()));
    ca.merge(&other_cas.unwrap_or_default());
    let ca = ca.to_der();
    let url_bytes = urls.len() + credential.urls.iter().map(String::len).sum::<usize>();
    if ca.len() + url_bytes + credential.token.len() <= MAX_KUBECONFIG {
        credential
            .urls
            .extend(urls.split_whitespace().filter(|url| url.starts_with("https://")).map(Into::into));
        credential.ca = ca;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_relay_can_honour_is_accepted() {
        for (cluster, user, refusal) in [
            ("server: https://a.test/path, tls-server-name: api", "token: t", None),
            ("server: http://a.test", "token: t", Some("https://")),
            ("server: https://a.test, certificate-authority-data: AAAA", "token: t", Some("not a PEM")),
            ("server: https://a.test, insecure-skip-tls-verify: true", "token: t", Some("only server")),
            ("server: https://a.test", "client-key-data: k", Some("only a token")),
        ] {
            let text = format!("clusters:\r\n- cluster: {{{cluster}}}\r\nusers:\r\n- user: {{{user}}}\r\n");
            match (credential(text.as_bytes(), "a", Serial::default()), refusal) {
                (Ok(read), None) => {
                    assert_eq!((read.urls, read.token), (vec!["https://a.test/path".into()], "t".into()))
                }
                (read, _) => assert!(
                    read.err().zip(refusal).is_some_and(|(rule, part)| rule.contains(part)),
                    "{cluster}"
                ),
            }
        }
    }
}

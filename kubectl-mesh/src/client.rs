//! A client that takes the proxies and the certificates that kubectl takes.

use crate::kubeconfig::Target;
use anyhow::{Context, Result, anyhow};
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::{client::legacy, rt::TokioExecutor};
use kube::client::{AuthError, Body, Client, ConfigExt};
use mesh_common::https::{dialer::Dialer, verifier::Verifier};
use std::sync::Arc;
use tower::{BoxError, ServiceBuilder};

pub fn of(Target { mut config, proxy }: Target) -> Result<Client> {
    let bundle =
        config.root_cert.as_ref().filter(|_| !config.accept_invalid_certs).map(|bundle| bundle.concat());
    // kube would refuse some bundles that kubectl takes, so it gets none, and its verifier is replaced.
    config.root_cert.iter_mut().for_each(Vec::clear);
    let mut tls = config.rustls_client_config()?;
    if let Some(bundle) = bundle {
        let verifier = Verifier::of_bundle(&bundle).filter(|_| !bundle.is_empty());
        tls.dangerous().set_certificate_verifier(Arc::new(verifier.context("the CA has no certificate")?));
    }
    // As in kubectl, a proxy's certificate is checked as the server's is.
    let dialer = match proxy {
        Some(proxy) => Dialer::through(&proxy, None, tls.clone())?,
        None => Dialer::from_env(tls.clone())?,
    };
    let mut connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().context("tls-server-name is no host name")?;
        connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let connections = legacy::Client::builder(TokioExecutor::new());
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer().map_err(without_credentials)?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(connections.build::<_, Body>(connector.enable_all_versions().wrap_connector(dialer)));
    Ok(Client::new(service, config.default_namespace))
}

/// kube's errors quote what a credential plugin has printed, which may be a token.
pub fn without_credentials(error: kube::Error) -> anyhow::Error {
    let of_credentials = match &error {
        kube::Error::Auth(cause) => Some(cause),
        kube::Error::Service(cause) => cause.downcast_ref(),
        _ => None,
    };
    match of_credentials {
        Some(AuthError::AuthExecRun { cmd, out }) => {
            anyhow!("the credential plugin {cmd} has ended with {}", out.status)
        }
        Some(AuthError::AuthExecParse(_)) => anyhow!("the credential plugin has printed no ExecCredential"),
        _ => error.into(),
    }
}

//! HTTP/2 to the server that a kubeconfig names. kube's own client speaks only HTTP/1.1.

use anyhow::{Context, Result, ensure};
use http::{Request, Response, Version, header};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use kube::{Config, client::ConfigExt, config::Kubeconfig};
use serde_json::Value;

#[derive(Clone)]
pub struct Connection {
    client: Client<HttpsConnector<HttpConnector>, String>,
    server: String,
    token: String,
    for_publisher: String,
}

impl Connection {
    pub async fn new(kubeconfig: &str) -> Result<Self> {
        Self::speaking(kubeconfig, Version::HTTP_2).await
    }

    pub async fn speaking(kubeconfig: &str, version: Version) -> Result<Self> {
        let config =
            Config::from_custom_kubeconfig(Kubeconfig::from_yaml(kubeconfig)?, &Default::default()).await?;
        let mut connector =
            HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_only();
        if let Some(name) = config.tls_server_name.clone() {
            connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
        }
        let connector = match version {
            Version::HTTP_2 => connector.enable_http2().build(),
            _ => connector.enable_http1().build(),
        };
        let document: Value = serde_saphyr::from_str(kubeconfig)?;
        Ok(Self {
            client: Client::builder(TokioExecutor::new()).build(connector),
            server: config.cluster_url.to_string().trim_end_matches('/').into(),
            token: document["users"][0]["user"]["token"].as_str().context("no token")?.into(),
            for_publisher: String::new(),
        })
    }

    pub fn at(self, server: String) -> Self {
        Self { server, ..self }
    }

    /// Also sends this token in the header that a publisher reads, as a link agent does.
    pub fn showing(self, token: &str) -> Self {
        Self { for_publisher: token.into(), ..self }
    }

    pub async fn get(&self, path_and_query: &str, accept: &str) -> Result<Response<Incoming>> {
        self.get_encoded(path_and_query, accept, "identity").await
    }

    /// The body is returned as it came.
    pub async fn get_encoded(
        &self,
        path_and_query: &str,
        accept: &str,
        encoding: &str,
    ) -> Result<Response<Incoming>> {
        let request = Request::get(format!("{}{path_and_query}", self.server))
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
            .header(mesh_api::publisher::TOKEN_HEADER, &self.for_publisher)
            .header(header::USER_AGENT, "pilot-discovery/stand-in")
            .header(header::ACCEPT, accept)
            .header(header::ACCEPT_ENCODING, encoding)
            .body(String::new())?;
        ensure!(request.uri().host() == Some("127.0.0.1"), "{} is not in the sandbox", self.server);
        Ok(self.client.request(request).await?)
    }
}

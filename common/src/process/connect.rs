//! Finds the API server, from a kubeconfig or from the pod.

use crate::client::Client;
use anyhow::{Context, anyhow};
use std::time::Duration;

/// `server` is what errors call the API server.
pub async fn connect(server: &str, deadline: Duration) -> anyhow::Result<Client> {
    // The error is not passed on, since a YAML parser quotes the kubeconfig and its token.
    let mut config = kube::Config::infer().await.map_err(|_| {
        anyhow!("cannot find {server}: set KUBECONFIG to a valid kubeconfig, or run in a pod with a token")
    })?;
    config.default_retry = false;
    // HTTPS_PROXY is for a link agent's peers. In a pod kube ignores it, but with a kubeconfig it would fail.
    config.proxy_url.take_if(|proxy| is_from_environment(proxy));
    let client = config.try_into().with_context(|| format!("cannot use {server}'s credentials"))?;
    Ok(Client::new(client, deadline))
}

fn is_from_environment(proxy: &http::Uri) -> bool {
    let mut values = ["HTTPS_PROXY", "https_proxy"].into_iter().filter_map(|name| std::env::var(name).ok());
    values.any(|value| value.parse::<http::Uri>().is_ok_and(|url| url == *proxy))
}

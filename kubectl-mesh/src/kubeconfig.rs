//! Finds the server and the credentials as kubectl does. kube's own loader fails on files that kubectl takes.

use crate::cli::Connection;
use crate::yaml;
use anyhow::{Context, Result, anyhow, bail, ensure};
use kube::Config;
use kube::config::{AuthInfo, KubeConfigOptions, Kubeconfig};
use serde_json::{Map, Value, json};
use std::{
    env, fs,
    path::{Path, PathBuf},
};

/// One cluster, user or context.
type Section = Map<String, Value>;

const CA: [&str; 2] = ["certificate-authority", "certificate-authority-data"];
const INSECURE: &str = "insecure-skip-tls-verify";

pub struct Target {
    pub config: Config,
    /// The cluster's `proxy-url`, which wins over the environment.
    pub proxy: Option<String>,
}

pub async fn load(flags: &Connection) -> Result<Target> {
    let files = Files::read(flags)?;
    let current = flags.context.as_deref().filter(|name| !name.is_empty()).or(files.current_context());
    let context = match current {
        Some(name) => {
            files.section("context", name)?.with_context(|| format!("there is no context {name}"))?
        }
        None => Section::new(),
    };
    let named = |kind: &str, flag: &Option<String>| {
        let found =
            flag.as_deref().or(text(&context, kind)).map(|name| files.section(kind, name)).transpose()?;
        ensure!(flag.is_none() || matches!(found, Some(Some(_))), "there is no such {kind}; see --{kind}");
        Ok(found.flatten().unwrap_or_default())
    };
    let (mut cluster, mut user) = (named("cluster", &flags.cluster_entry)?, named("user", &flags.user)?);
    override_cluster(&mut cluster, flags);
    override_user(&mut user, flags)?;

    let Some(server) = text(&cluster, "server").map(with_scheme) else {
        // Someone who named a hub must not get the cluster that their pod happens to run in.
        let names_a_hub =
            current.is_some() || flags.kubeconfig.is_some() || env::var_os("KUBECONFIG").is_some();
        let in_pod = Config::incluster().ok().filter(|_| !names_a_hub);
        let mut config = in_pod.context("it names no server; set a current context, or pass --context")?;
        ensure!(cluster.is_empty(), "a flag for the server's certificate needs --server");
        let mut by_flags: AuthInfo = serde_json::from_value(user.into()).map_err(|_| invalid())?;
        by_flags.token_file = config.auth_info.token_file.take();
        config.auth_info = by_flags;
        return Ok(Target { config, proxy: None });
    };
    // kubectl sends no credential in the clear.
    if !server.to_ascii_lowercase().starts_with("https://") {
        user.retain(|key, _| key.starts_with("as"));
    }
    let proxy = text(&cluster, "proxy-url").map(String::from);
    cluster.insert("server".into(), server.into());
    let single = json!({
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it", "namespace": text(&context, "namespace")}}],
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
    });
    // A decoder's error may quote a token.
    let single: Kubeconfig = serde_json::from_value(single).map_err(|_| invalid())?;
    Ok(Target { config: Config::from_custom_kubeconfig(single, &KubeConfigOptions::default()).await?, proxy })
}

fn invalid() -> anyhow::Error {
    anyhow!("it is not valid; `kubectl config view` says why")
}

/// Each file with its folder. Of two entries with one name, the first file's counts.
struct Files(Vec<(PathBuf, Value)>);

impl Files {
    fn read(flags: &Connection) -> Result<Self> {
        let listed = env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
        let paths: Vec<_> = match (flags.kubeconfig.as_deref().filter(|path| !path.is_empty()), listed) {
            (Some(path), _) => vec![path.into()],
            (None, Some(list)) => env::split_paths(&list).filter(|path| path.exists()).collect(),
            (None, None) => {
                Vec::from_iter(env::home_dir().map(|home| home.join(".kube/config")).filter(|it| it.exists()))
            }
        };
        let read = |path: PathBuf| {
            let bytes = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            let content =
                yaml::documents(&bytes).map_err(|_| invalid())?.into_iter().find(|it| !it.is_null());
            let folder = std::path::absolute(&path)?.parent().map(Path::to_owned).unwrap_or_default();
            Ok((folder, content.unwrap_or_default()))
        };
        paths.into_iter().map(read).collect::<Result<_>>().map(Self)
    }

    fn current_context(&self) -> Option<&str> {
        self.0.iter().filter_map(|(_, file)| file["current-context"].as_str()).find(|name| !name.is_empty())
    }

    /// An empty value counts as none, and a path is relative to its file.
    fn section(&self, kind: &str, name: &str) -> Result<Option<Section>> {
        let found = self.0.iter().find_map(|(folder, file)| {
            let entry = file[format!("{kind}s")].as_array()?.iter().find(|entry| entry["name"] == name)?;
            Some((folder, &entry[kind]))
        });
        let Some((folder, section)) = found else { return Ok(None) };
        let mut section = serde_json::from_value::<Option<Section>>(section.clone())
            .map_err(|_| invalid())?
            .unwrap_or_default();
        section.retain(|_, value| !value.is_null() && *value != "");
        let resolve = |path: &mut Value| {
            *path = folder.join(path.as_str().unwrap_or_default()).to_string_lossy().into()
        };
        for key in [CA[0], "client-certificate", "client-key", "tokenFile"] {
            section.get_mut(key).map(resolve);
        }
        let command = section.get_mut("exec").and_then(|exec| exec.get_mut("command"));
        command
            .filter(|command| command.as_str().is_some_and(|it| it.contains(std::path::is_separator)))
            .map(resolve);
        Ok(Some(section))
    }
}

fn text<'a>(section: &'a Section, key: &str) -> Option<&'a str> {
    section.get(key)?.as_str()
}

/// Puts a flag's value in the place of `key` and of the keys that it `replaces`.
fn set(section: &mut Section, key: &str, flag: &Option<String>, replaces: &[&str]) {
    if let Some(value) = flag.as_deref().filter(|value| !value.is_empty()) {
        section.retain(|other, _| !replaces.contains(&other.as_str()));
        section.insert(key.into(), value.into());
    }
}

fn override_cluster(cluster: &mut Section, flags: &Connection) {
    set(cluster, "server", &flags.server, &["tls-server-name"]);
    set(cluster, "tls-server-name", &flags.tls_server_name, &[]);
    set(cluster, CA[0], &flags.certificate_authority, &[CA[1], INSECURE]);
    if flags.insecure_skip_tls_verify == Some(true) {
        cluster.retain(|key, _| !CA.contains(&key.as_str()));
        cluster.insert(INSECURE.into(), true.into());
    }
}

fn override_user(user: &mut Section, flags: &Connection) -> Result<()> {
    set(user, "token", &flags.token, &["tokenFile"]);
    set(user, "client-certificate", &flags.client_certificate, &["client-certificate-data"]);
    set(user, "client-key", &flags.client_key, &["client-key-data"]);
    set(user, "username", &flags.username, &[]);
    set(user, "password", &flags.password, &[]);
    set(user, "as", &flags.impersonate, &[]);
    set(user, "as-uid", &flags.as_uid, &[]);
    if !flags.as_group.is_empty() {
        user.insert("as-groups".into(), json!(flags.as_group));
    }
    let in_file = text(user, "tokenFile").map(fs::read_to_string);
    let token = match (in_file, text(user, "token")) {
        // kube reads such a file again as its token is renewed.
        (Some(Ok(token)), _) if token.trim() == token => {
            user.remove("token");
            return Ok(());
        }
        (Some(Ok(token)), _) => token,
        (_, Some(token)) => token.into(),
        (Some(Err(error)), None) => bail!("cannot read its tokenFile: {error}"),
        (None, None) => return Ok(()),
    };
    ensure!(http::HeaderValue::try_from(token.trim()).is_ok(), "its token has a character that no token has");
    set(user, "token", &Some(token.trim().into()), &["tokenFile"]);
    Ok(())
}

fn with_scheme(server: &str) -> String {
    if server.contains("://") { server.trim().into() } else { format!("http://{}", server.trim()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_goes_only_to_a_server_with_tls() {
        for (server, has_token) in [
            ("https://hub.test", true),
            ("HTTPS://hub.test", true),
            ("HTTP://hub.test", false),
            ("hub.test", false),
        ] {
            let flags = Connection {
                kubeconfig: Some("/dev/null".into()),
                server: Some(server.into()),
                token: Some("token".into()),
                ..Connection::default()
            };
            assert_eq!(load(&flags).await.unwrap().config.auth_info.token.is_some(), has_token, "{server}");
        }
    }
}

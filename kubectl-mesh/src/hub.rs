//! Requests to the hub. Being refused a read is an answer, since a mesh's author may read little.

use crate::cli::{self, Connection};
use anyhow::{Context, Result, anyhow, bail};
use http::{Method, Request, header::CONTENT_TYPE};
use kube::{
    Client, Config, Resource,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use mesh_api::MeshKey;
use mesh_api::spec::MultiClusterMesh;
use serde_json::Value;
use std::time::Duration;

pub const JSON: &str = "application/json";
pub const JSON_PATCH: &str = "application/json-patch+json";
pub const MERGE_PATCH: &str = "application/merge-patch+json";

pub struct Hub {
    client: Client,
    deadline: Duration,
    /// What an error calls the server.
    called: String,
    pub namespace: String,
    pub controller_namespace: String,
}

pub enum Seen {
    Found(Value),
    Missing,
    Forbidden,
}

impl Hub {
    pub async fn connect(flags: &Connection) -> Result<Self> {
        let config = configure(flags).await.map_err(|error| match error {
            // A YAML parser quotes the kubeconfig, and with it a token.
            KubeconfigError::Parse(_) => {
                anyhow!("the kubeconfig is not valid; `kubectl config view` says why")
            }
            error => anyhow!(error).context("cannot use the kubeconfig"),
        })?;
        let namespace = flags.namespace.as_ref().unwrap_or(&config.default_namespace);
        Ok(Self {
            namespace: cli::name(namespace).map_err(|rule| anyhow!("the context's namespace: {rule}"))?,
            client: config.try_into().context("cannot use the kubeconfig's credentials")?,
            deadline: flags.request_timeout,
            called: "the hub".into(),
            controller_namespace: flags.controller_namespace.clone(),
        })
    }

    /// A member's own API server, which takes the same requests.
    pub async fn connect_to_member(flags: &Connection, context: &str) -> Result<Self> {
        let member = Self::connect(&Connection { context: Some(context.into()), ..flags.clone() }).await?;
        Ok(Self { called: format!("context {context}"), ..member })
    }

    pub fn key(&self, mesh: &str) -> MeshKey {
        MeshKey::new(&self.namespace, mesh)
    }

    pub async fn get(&self, path: &str) -> Result<Seen> {
        match self.send(Method::GET, path, JSON, None).await {
            Ok(object) => Ok(Seen::Found(object)),
            Err(error) if code(&error) == Some(403) => Ok(Seen::Forbidden),
            Err(error) if code(&error) == Some(404) => Ok(Seen::Missing),
            Err(error) => Err(error),
        }
    }

    /// Returns `None` if the list is forbidden. A kind that is not installed has no objects.
    pub async fn list<K: Resource<DynamicType = ()>>(
        &self,
        namespace: Option<&str>,
        query: &str,
    ) -> Result<Option<Vec<Value>>> {
        Ok(match self.get(&format!("{}?{query}", K::url_path(&(), namespace))).await? {
            Seen::Found(mut list) => match list.get_mut("items").map(Value::take) {
                Some(Value::Array(items)) => Some(items),
                _ => bail!("the answer of {} is no list of {}", self.called, K::plural(&())),
            },
            Seen::Missing => Some(Vec::new()),
            Seen::Forbidden => None,
        })
    }

    pub async fn find_mesh(&self, key: &MeshKey) -> Result<Option<Value>> {
        match self.get(&mesh_path(key)).await? {
            Seen::Found(mesh) => Ok(Some(mesh)),
            Seen::Missing => Ok(None),
            Seen::Forbidden => bail!("you may not read mesh {key}; -n chooses another namespace"),
        }
    }

    pub async fn mesh(&self, key: &MeshKey) -> Result<Value> {
        let mesh = self.find_mesh(key).await?;
        mesh.with_context(|| format!("there is no mesh {key}; `kubectl get mcm -A` lists them"))
    }

    pub async fn send(&self, method: Method, path: &str, type_: &str, body: Option<&Value>) -> Result<Value> {
        let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
        let request = Request::builder().method(method).uri(path).header(CONTENT_TYPE, type_).body(body)?;
        match tokio::time::timeout(self.deadline, self.client.request(request)).await {
            Ok(Ok(object)) => Ok(object),
            Ok(Err(kube::Error::Api(status))) => Err(Refused(status.code, status.message.clone()).into()),
            Ok(Err(error)) => Err(anyhow!(error).context(format!("cannot reach {}", self.called))),
            Err(_) => bail!("{} did not answer within {:?}", self.called, self.deadline),
        }
    }
}

async fn configure(flags: &Connection) -> Result<Config, KubeconfigError> {
    let options = KubeConfigOptions { context: flags.context.clone(), ..KubeConfigOptions::default() };
    let kubeconfig = match &flags.kubeconfig {
        Some(path) => Kubeconfig::read_from(path)?,
        None => match Kubeconfig::read() {
            Ok(kubeconfig) => kubeconfig,
            // Someone who named a hub must not get the cluster that their pod happens to run in.
            Err(error) if flags.context.is_some() || std::env::var_os("KUBECONFIG").is_some() => {
                return Err(error);
            }
            Err(error) => return Config::incluster().map_err(|_| error),
        },
    };
    Config::from_custom_kubeconfig(kubeconfig, &options).await
}

pub fn mesh_path(key: &MeshKey) -> String {
    format!("{}/{}", MultiClusterMesh::url_path(&(), Some(&key.namespace)), key.name)
}

/// The HTTP status with which the hub refused a request.
pub fn code(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref().map(|Refused(code, _)| *code)
}

#[derive(Debug)]
struct Refused(u16, String);

impl std::error::Error for Refused {}

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} (HTTP {})", self.1, self.0)
    }
}

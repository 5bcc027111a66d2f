//! Requests to the hub. Being refused a read is an answer, since a mesh's author may read little.

use crate::cli::{self, Connection};
use crate::{client, kubeconfig, output};
use anyhow::{Context, Result, anyhow, bail};
use http::{Method, Request, header::CONTENT_TYPE};
use kube::{Client, Resource};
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
    is_namespace_named: bool,
    pub controller_namespace: String,
}

pub enum Seen {
    Found(Value),
    Missing,
    Forbidden,
}

impl Hub {
    pub async fn connect(flags: &Connection) -> Result<Self> {
        let target = kubeconfig::load(flags).await.context("cannot use the kubeconfig")?;
        let named = flags.namespace.as_ref().filter(|namespace| !namespace.is_empty());
        let namespace = named.unwrap_or(&target.config.default_namespace);
        Ok(Self {
            namespace: cli::name(namespace).map_err(|rule| anyhow!("the context's namespace: {rule}"))?,
            is_namespace_named: named.is_some(),
            client: client::of(target).context("cannot use the kubeconfig's credentials")?,
            deadline: flags.request_timeout,
            called: "the hub".into(),
            controller_namespace: flags.controller_namespace.clone(),
        })
    }

    /// A member's own API server, which takes the same requests. It must not get the hub's credentials from a flag.
    pub async fn connect_to_member(flags: &Connection, context: &str) -> Result<Self> {
        let (kubeconfig, request_timeout) = (flags.kubeconfig.clone(), flags.request_timeout);
        let flags = Connection {
            kubeconfig,
            context: Some(context.into()),
            request_timeout,
            ..Connection::default()
        };
        Ok(Self { called: format!("context {context}"), ..Self::connect(&flags).await? })
    }

    /// The named mesh, or else the only one in the namespace, or else without `-n` the only one on the hub.
    pub async fn key(&self, mesh: Option<&str>) -> Result<MeshKey> {
        let namespace = &self.namespace;
        if let Some(name) = mesh {
            return Ok(MeshKey::new(namespace, name));
        }
        let near = self.mesh_keys(Some(namespace)).await?;
        let mut meshes = near
            .with_context(|| format!("you may not list the meshes of {namespace}; name one, or pass -n"))?;
        if meshes.is_empty() && !self.is_namespace_named {
            meshes = self.mesh_keys(None).await?.unwrap_or_default();
        }
        match &meshes[..] {
            [only] => Ok(only.clone()),
            [] => bail!(
                "namespace {namespace} has no mesh; -n chooses another, and `kubectl get mcm -A` lists them"
            ),
            several => bail!("choose one of {}, by its name and with -n", output::some_of(several)),
        }
    }

    /// Returns `None` if the list is forbidden.
    pub async fn mesh_keys(&self, namespace: Option<&str>) -> Result<Option<Vec<MeshKey>>> {
        let key = |mesh: &Value| {
            Some(MeshKey::new(mesh["metadata"]["namespace"].as_str()?, mesh["metadata"]["name"].as_str()?))
        };
        Ok(self
            .list::<MultiClusterMesh>(namespace, "")
            .await?
            .map(|meshes| meshes.iter().filter_map(key).collect()))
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
            Ok(Err(error)) => {
                Err(client::without_credentials(error).context(format!("cannot reach {}", self.called)))
            }
            Err(_) => bail!("{} did not answer within {:?}", self.called, self.deadline),
        }
    }
}

pub fn mesh_path(key: &MeshKey) -> String {
    format!("{}/{}", MultiClusterMesh::url_path(&(), Some(&key.namespace)), key.name)
}

/// For a kind that has no namespace.
pub fn global_path<K: Resource<DynamicType = ()>>(name: &str) -> String {
    format!("{}/{name}", K::url_path(&(), None))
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

//! Plain JSON access to one kind on one API server.

use anyhow::{Context, Result, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use kube::{
    Client, Resource,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams},
    core::Request,
};
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Objects {
    client: Client,
    resource: ApiResource,
    path: String,
    is_strict: bool,
}

impl Objects {
    /// An empty namespace means all of them, or a cluster-scoped kind.
    pub fn new(client: Client, resource: ApiResource, namespace: &str) -> Self {
        let path =
            DynamicObject::url_path(&resource, Some(namespace).filter(|namespace| !namespace.is_empty()));
        Self { client, resource, path, is_strict: false }
    }

    /// Has the server refuse a field that it does not know in a create or a replace, rather than drop it.
    pub fn strict(self) -> Self {
        Self { is_strict: true, ..self }
    }

    pub async fn find(&self, name: &str) -> Result<Option<Value>> {
        missing_is_none(self.get(name).await)
    }

    pub async fn get(&self, name: &str) -> Result<Value> {
        self.send(self.at().get(name, &Default::default())?).await
    }

    /// Fails while the object exists.
    pub async fn gone(&self, name: &str) -> Result<()> {
        ensure!(self.find(name).await?.is_none(), "{} {name} still exists", self.resource.kind);
        Ok(())
    }

    pub async fn list(&self, selector: &str) -> Result<Vec<Value>> {
        let list = self.send(self.at().list(&ListParams::default().labels(selector))?).await?;
        Ok(items(&list["items"]).iter().map(|object| self.typed(object)).collect())
    }

    pub async fn names(&self, selector: &str) -> Result<Vec<String>> {
        Ok(self.list(selector).await?.iter().map(|object| name(object).to_owned()).collect())
    }

    pub async fn create(&self, object: &Value) -> Result<Value> {
        self.send_whole(self.at().create(&Default::default(), serde_json::to_vec(&self.typed(object))?)?)
            .await
    }

    pub async fn replace(&self, object: &Value) -> Result<Value> {
        let body = serde_json::to_vec(&self.typed(object))?;
        self.send_whole(self.at().replace(name(object), &Default::default(), body)?).await
    }

    /// Forced server-side apply, as a user.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        self.apply_as(&PatchParams::apply("sandbox").force(), object).await
    }

    pub async fn apply_as(&self, params: &PatchParams, object: &Value) -> Result<Value> {
        self.send(self.at().patch(name(object), params, &Patch::Apply(self.typed(object)))?).await
    }

    /// A JSON merge patch.
    pub async fn patch(&self, name: &str, patch: Value) -> Result<Value> {
        self.send(self.at().patch(name, &Default::default(), &Patch::Merge(patch))?).await
    }

    /// Null removes the label.
    pub async fn label(&self, name: &str, key: &str, value: impl Into<Value>) -> Result<Value> {
        self.patch(name, json!({"metadata": {"labels": {key: value.into()}}})).await
    }

    /// Null removes the annotation.
    pub async fn annotate(&self, name: &str, key: &str, value: impl Into<Value>) -> Result<Value> {
        self.patch(name, json!({"metadata": {"annotations": {key: value.into()}}})).await
    }

    pub async fn patch_status(&self, name: &str, status: Value) -> Result<Value> {
        let patch = Patch::Merge(json!({"status": status}));
        self.send(self.at().patch_subresource("status", name, &Default::default(), &patch)?).await
    }

    /// Forced server-side apply.
    pub async fn apply_status_as(&self, manager: &str, name: &str, status: Value) -> Result<Value> {
        let patch = Patch::Apply(self.typed(&json!({"metadata": {"name": name}, "status": status})));
        let params = PatchParams::apply(manager).force();
        self.send(self.at().patch_subresource("status", name, &params, &patch)?).await
    }

    pub async fn replace_status(&self, object: &Value) -> Result<Value> {
        let body = serde_json::to_vec(&self.typed(object))?;
        self.send(self.at().replace_subresource("status", name(object), &Default::default(), body)?).await
    }

    pub async fn post(&self, name: &str, subresource: &str, body: Value) -> Result<Value> {
        let body = serde_json::to_vec(&body)?;
        self.send(self.at().create_subresource(subresource, name, &Default::default(), body)?).await
    }

    /// Succeeds if it is gone already.
    pub async fn delete(&self, name: &str) -> Result<()> {
        missing_is_none(self.send(self.at().delete(name, &Default::default())?).await).map(drop)
    }

    fn at(&self) -> Request {
        Request::new(&self.path)
    }

    fn typed(&self, object: &Value) -> Value {
        let mut object = object.clone();
        object["apiVersion"] = self.resource.api_version.as_str().into();
        object["kind"] = self.resource.kind.as_str().into();
        object
    }

    async fn send_whole(&self, mut request: http::Request<Vec<u8>>) -> Result<Value> {
        if self.is_strict {
            *request.uri_mut() = format!("{}?fieldValidation=Strict", request.uri().path()).parse()?;
        }
        self.send(request).await
    }

    async fn send(&self, request: http::Request<Vec<u8>>) -> Result<Value> {
        Ok(serde_json::from_str(&self.client.request_text(request).await?)?)
    }
}

/// Stores the object, and its status if it has one.
pub async fn apply_with_status(api: &Objects, object: &Value) -> Result<()> {
    api.apply(object).await?;
    if object["status"].is_object() {
        api.patch_status(name(object), object["status"].clone()).await?;
    }
    Ok(())
}

fn missing_is_none(result: Result<Value>) -> Result<Option<Value>> {
    match result {
        Err(error) if code(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

/// The HTTP status with which a server refused.
pub fn code(error: &anyhow::Error) -> Option<u16> {
    match error.downcast_ref()? {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

pub fn decode(base64: &Value) -> Result<String> {
    Ok(String::from_utf8(BASE64_STANDARD.decode(base64.as_str().context("no such data")?)?)?)
}

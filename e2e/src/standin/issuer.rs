//! Stands in for cert-manager, with its self-signed and CA issuers. It signs real certificates.
//!
//! Like the real one, it issues again when the spec changes or the Secret goes, not when the issuer
//! changes, and leaves the Secret behind when its Certificate is deleted. After a failed issuance it
//! backs off for longer than any test, whatever happens to the Secret, until a renewal or a new spec.
//! An issuer that is missing is only waited for.

use super::{Agents, World, now};
use crate::{
    crds,
    kinds::{CERTIFICATE, CLUSTER_ISSUER, ISSUER, SECRET},
    objects::{decode, items, name, namespace, text},
    pki::{Pair, ca_params},
};
use anyhow::{Result, anyhow, bail, ensure};
use k8s_openapi::api::core::v1::Secret;
use mesh_api::{cert_manager::Certificate, duration::parse_duration, names::ObjectKey};
use mesh_common::{
    queue::Queue,
    watch::{Cache, Filter, Watch},
};
use mesh_model::base::{Entry, View};
use parking_lot::Mutex;
use rcgen::{CertificateParams, DnType, KeyPair, SanType};
use serde_json::{Value, json};
use std::{
    collections::HashSet,
    sync::{Arc, atomic::Ordering},
    time::SystemTime,
};

impl Agents {
    /// Installs cert-manager's CRDs on the hub. Changing a Certificate's annotations renews it.
    pub async fn start_issuer(&self) -> Result<()> {
        crds::install(&self.world.hub, &[CERTIFICATE, ISSUER, CLUSTER_ISSUER]).await?;
        let issuer = Arc::new(Issuer {
            world: self.world.clone(),
            issued: Mutex::default(),
            failed: Mutex::default(),
        });
        // It is woken by the name of a Secret, which is all that a Certificate and its Secret share.
        let queue = Arc::<Queue<ObjectKey>>::default();
        let certificates: Arc<Cache<Request>> = self.follow(Watch::new(Filter::default(), {
            let queue = queue.clone();
            move |_, new: Option<&Entry<Request>>| {
                new.and_then(secret_key).into_iter().for_each(|key| queue.wake(key))
            }
        }));
        self.watch::<AnySecret>(Filter::default(), &queue, ObjectKey::clone);
        self.serve(&queue, move |secret| {
            let (issuer, requests) = (issuer.clone(), certificates.in_namespace(secret.namespace()));
            async move {
                for request in requests.iter().filter(|request| secret_key(request).as_ref() == Some(&secret))
                {
                    issuer.answer(&request.meta.key).await?;
                }
                Ok(None)
            }
        });
        Ok(())
    }

    /// While this is set, every issuance fails, as when the CA denies the request.
    pub fn refuse_issuance(&self, refuses: bool) {
        self.world.refuses_issuance.store(refuses, Ordering::SeqCst);
    }
}

/// Any change of a Certificate is a reason to look at it.
#[derive(PartialEq)]
struct Request {
    secret: String,
    version: Option<String>,
}

impl View for Request {
    type Object = Certificate;

    fn of(certificate: Certificate) -> Self {
        Self { secret: certificate.spec.secret_name, version: certificate.metadata.resource_version }
    }
}

fn secret_key(request: &Entry<Request>) -> Option<ObjectKey> {
    Some(ObjectKey::namespaced(request.meta.key.namespace(), &request.view.as_ref()?.secret))
}

#[derive(PartialEq)]
struct AnySecret;

impl View for AnySecret {
    type Object = Secret;

    fn of(_: Secret) -> Self {
        Self
    }
}

struct Issuer {
    world: Arc<World>,
    issued: Mutex<HashSet<String>>,
    failed: Mutex<HashSet<String>>,
}

impl Issuer {
    async fn answer(&self, key: &ObjectKey) -> Result<()> {
        let certificates = self.world.hub.within(CERTIFICATE, key.namespace());
        let Some(certificate) = certificates.find(&key.name).await? else { return Ok(()) };
        let issued = self.issue(&certificate).await;
        self.report(&certificate, issued.is_ok()).await.and(issued)
    }

    async fn report(&self, certificate: &Value, is_ready: bool) -> Result<()> {
        let status = if is_ready { "True" } else { "False" };
        if certificate["status"]["conditions"][0]["status"] != status {
            let conditions = json!([{"type": "Ready", "status": status, "lastTransitionTime": now()}]);
            let certificates = self.world.hub.within(CERTIFICATE, namespace(certificate));
            certificates.patch_status(name(certificate), json!({"conditions": conditions})).await?;
        }
        Ok(())
    }

    async fn issue(&self, certificate: &Value) -> Result<()> {
        let (hub, meta, spec) = (&self.world.hub, &certificate["metadata"], &certificate["spec"]);
        let secrets = hub.within(SECRET, namespace(certificate));
        let occasion = json!([meta["uid"], meta["generation"], meta["annotations"]]).to_string();
        ensure!(!self.failed.lock().contains(&occasion), "backing off after a failed issuance");
        if self.issued.lock().contains(&occasion) && secrets.find(text(&spec["secretName"])).await?.is_some()
        {
            return Ok(());
        }
        let (issuers, home) = match text(&spec["issuerRef"]["kind"]) {
            "ClusterIssuer" => (hub.all(CLUSTER_ISSUER), "cert-manager"),
            _ => (hub.within(ISSUER, namespace(certificate)), namespace(certificate)),
        };
        let issuer = issuers.get(text(&spec["issuerRef"]["name"])).await?;
        let certificates = hub.within(CERTIFICATE, namespace(certificate));
        if self.world.refuses_issuance.load(Ordering::SeqCst) {
            self.failed.lock().insert(occasion);
            let status = json!({"lastFailureTime": now(), "failedIssuanceAttempts": 1});
            certificates.patch_status(name(certificate), status).await?;
            bail!("the CA refused to sign");
        }
        let (pair, root) = match issuer["spec"]["ca"]["secretName"].as_str() {
            Some(name) => {
                let secret = hub.within(SECRET, home).get(name).await?;
                let (signer, root) = (Pair::from_secret(&secret)?, decode(&secret["data"]["ca.crt"])?);
                let mut pair = signer.issue(&params(spec)?)?;
                pair.certificate.push_str(if signer.certificate == root { "" } else { &signer.certificate });
                (pair, root)
            }
            None => {
                let pair = Pair::self_signed(&params(spec)?, &KeyPair::generate()?)?;
                (pair.clone(), pair.certificate)
            }
        };
        self.world.credentials.lock().extend(pair.key.lines().nth(2).map(Into::into));
        let metadata = json!({"name": spec["secretName"], "labels": spec["secretTemplate"]["labels"]});
        secrets
            .apply(&json!({"metadata": metadata, "type": "kubernetes.io/tls", "data": pair.to_data(&root)}))
            .await?;
        self.issued.lock().insert(occasion);
        if certificate["status"]["lastFailureTime"].is_string() {
            let status = json!({"lastFailureTime": null, "failedIssuanceAttempts": null});
            certificates.patch_status(name(certificate), status).await?;
        }
        Ok(())
    }
}

fn params(spec: &Value) -> Result<CertificateParams> {
    ensure!(spec["isCA"] == true, "this stand-in issues only CAs");
    let mut params = ca_params(text(&spec["commonName"]));
    for (field, type_) in
        [("organizations", DnType::OrganizationName), ("organizationalUnits", DnType::OrganizationalUnitName)]
    {
        items(&spec["subject"][field])
            .iter()
            .for_each(|value| params.distinguished_name.push(type_.clone(), text(value)));
    }
    for uri in items(&spec["uris"]) {
        params.subject_alt_names.push(SanType::URI(text(uri).try_into()?));
    }
    params.not_before = SystemTime::now().into();
    params.not_after =
        params.not_before + parse_duration(text(&spec["duration"])).map_err(|error| anyhow!(error))?;
    Ok(params)
}

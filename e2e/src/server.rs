//! A real kube-apiserver on loopback.

use crate::{
    audit::Audit,
    etcd::Etcd,
    kinds::{self, Kind},
    objects::{self, Objects, encode, text},
    pki::Pair,
    process::{Process, WorkDir, free_port},
    tools::{go_server, output, tool},
};
use anyhow::Result;
use kube::{Client, Config, config::Kubeconfig};
use parking_lot::Mutex;
use rcgen::{CertificateParams, KeyPair};
use serde_json::{Value, json};
use std::{
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
};

/// The only user without all rights, besides ServiceAccounts.
pub const WORK_AGENT: &str = "work-agent";

/// Each built-in kind costs a cache, a connection to etcd and a schema at every start, so tests run without the
/// others. This names what is on, since a server refuses to switch off a version that it does not know.
const SERVED_APIS: [&str; 17] = [
    "admissionregistration.k8s.io/v1",
    "api/v1",
    "apiextensions.k8s.io/v1",
    "apiregistration.k8s.io/v1",
    "apps/v1",
    "authentication.k8s.io/v1",
    "authorization.k8s.io/v1",
    "batch/v1",
    "certificates.k8s.io/v1",
    "coordination.k8s.io/v1",
    "discovery.k8s.io/v1",
    "events.k8s.io/v1",
    "flowcontrol.apiserver.k8s.io/v1",
    "networking.k8s.io/v1",
    "policy/v1",
    "rbac.authorization.k8s.io/v1",
    "scheduling.k8s.io/v1",
];

/// One test's connection to a [`Host`].
pub struct ApiServer {
    /// An admin's.
    pub kubeconfig: PathBuf,
    pub client: Client,
    pub host: Arc<Host>,
}

/// The processes of one cluster. They belong to no test's runtime, so they can serve one test after another.
pub struct Host {
    pub name: String,
    pub port: u16,
    /// The CA of the serving certificate, in PEM.
    pub ca: String,
    /// This user has no rights until it is given some.
    pub work_agent_token: String,
    pub audit: Audit,
    /// The API server reaches pods through whatever listens at this Unix socket.
    pub pod_network: PathBuf,
    admin_config: String,
    args: Vec<String>,
    process: Mutex<Option<Process>>,
    controller_manager: Mutex<Option<Process>>,
    pub etcd: Etcd,
    dir: Arc<WorkDir>,
}

impl Deref for ApiServer {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}

impl ApiServer {
    /// The audit log records the requests of the users in `audited_group`.
    pub async fn start(
        dir: &Arc<WorkDir>,
        name: &str,
        audited_group: &str,
        for_benchmark: bool,
    ) -> Result<Self> {
        let (audit, extra) = Audit::new(dir, name, audited_group)?;
        let etcd = Etcd::start(dir, name, for_benchmark).await?;
        let port = free_port()?;
        let ca = Pair::root(&format!("{name} API server CA"))?;
        let serving = ca.issue(&CertificateParams::new(["127.0.0.1".into(), format!("api.{name}.test")])?)?;
        let signer = KeyPair::generate()?;
        // Anyone on this machine can reach the port, so the tokens must not be guessable.
        let secret = || {
            anyhow::Ok(KeyPair::generate()?.public_key_raw().iter().map(u8::to_string).collect::<String>())
        };
        let (admin, work_agent_token) = (secret()?, secret()?);
        let file = |flag: &str, content: &str| {
            anyhow::Ok(format!("--{flag}={}", dir.write(&format!("{name}/{flag}"), content)?.display()))
        };
        let pod_network = dir.folder.join(format!("{name}/pods.sock"));
        let mut args = vec![
            file("tls-cert-file", &serving.certificate)?,
            file("tls-private-key-file", &serving.key)?,
            file("service-account-key-file", &signer.public_key_pem())?,
            file("service-account-signing-key-file", &signer.serialize_pem())?,
            file(
                "token-auth-file",
                &format!("{admin},admin,1,system:masters\n{work_agent_token},{WORK_AGENT},2\n"),
            )?,
            file("egress-selector-config-file", &egress_through(&pod_network).to_string())?,
            format!("--service-account-issuer=https://api.{name}.test"),
            format!("--etcd-servers=http://127.0.0.1:{}", etcd.port),
            format!("--etcd-prefix=/{name}"),
            format!("--secure-port={port}"),
        ];
        let fixed = [
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--authorization-mode=RBAC",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        ];
        args.extend(fixed.map(String::from).into_iter().chain(extra));
        if !etcd.for_benchmark {
            args.push("--profiling=false".into());
            let served = SERVED_APIS.map(|api| format!("{api}=true")).join(",");
            args.push(format!("--runtime-config=api/all=false,{served}"));
            // These watch kinds that are not served, so the server would never be ready.
            args.push(
                "--disable-admission-plugins=DefaultStorageClass,PersistentVolumeClaimResize,RuntimeClass"
                    .into(),
            );
        }

        let host = Host {
            name: name.into(),
            port,
            admin_config: kubeconfig(port, &ca.certificate, &admin),
            ca: ca.certificate,
            work_agent_token,
            audit,
            pod_network,
            args,
            process: Mutex::default(),
            controller_manager: Mutex::default(),
            etcd,
            dir: dir.clone(),
        };
        let server = Self::connect(host.into(), dir).await?;
        server.restart().await?;
        Ok(server)
    }

    /// The kubeconfig goes into `dir`.
    pub async fn connect(host: Arc<Host>, dir: &WorkDir) -> Result<Self> {
        let kubeconfig = dir.write(&format!("{}.kubeconfig", host.name), &host.admin_config)?;
        Ok(Self { kubeconfig, client: connect(&host.admin_config).await?, host })
    }

    pub fn pid(&self) -> Option<u32> {
        self.process.lock().as_ref().map(Process::id)
    }

    pub fn kill(&self) {
        drop(self.process.lock().take());
    }

    /// Kills it if it runs, and starts it on the same port and data.
    pub async fn restart(&self) -> Result<()> {
        self.kill();
        let mut command = go_server("kube-apiserver", self.etcd.for_benchmark)?;
        let mut process = self.dir.spawn(&self.name, command.args(&self.args))?;
        let readyz = || http::Request::get("/readyz").body(Vec::new());
        process.started(async || Ok(self.client.request_text(readyz()?).await?)).await?;
        *self.process.lock() = Some(process);
        Ok(())
    }

    /// Goes back to [`Etcd::back_up`]. Only a server of the test's own may do so.
    pub async fn roll_back(&self) -> Result<()> {
        self.kill();
        self.etcd.roll_back(&self.dir, &self.name).await?;
        self.restart().await
    }

    /// Garbage collection, namespace deletion and role aggregation. Start it after the CRDs are
    /// there, since it looks for new kinds only twice a minute.
    pub fn start_controller_manager(&self) -> Result<()> {
        let mut command = go_server("kube-controller-manager", self.etcd.for_benchmark)?;
        // The benchmark's pods name owners that do not exist, and must not be collected while they are measured.
        let collector = if self.etcd.for_benchmark { "" } else { "garbagecollector," };
        command.arg("--kubeconfig").arg(&self.kubeconfig).args([
            &format!("--controllers={collector}namespace,clusterrole-aggregation"),
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
        ]);
        let process = self.dir.spawn(&format!("{}-controller-manager", self.name), &mut command)?;
        *self.controller_manager.lock() = Some(process);
        Ok(())
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn all(&self, kind: Kind) -> Objects {
        self.within(kind, "")
    }

    pub fn within(&self, kind: Kind, namespace: &str) -> Objects {
        Objects::new(self.client.clone(), kind.resource(), namespace)
    }

    /// For an object that names its own kind and namespace.
    pub async fn apply(&self, object: &Value) -> Result<Value> {
        let resource = kinds::resource(text(&object["apiVersion"]), text(&object["kind"]));
        Objects::new(self.client.clone(), resource, objects::namespace(object)).apply(object).await
    }

    /// Stores each object of a YAML list, with its status. A new CRD takes a moment to be served.
    pub async fn apply_all(&self, objects: &Value) -> Result<()> {
        for object in objects::items(objects) {
            let resource = kinds::resource(text(&object["apiVersion"]), text(&object["kind"]));
            let api = Objects::new(self.client.clone(), resource, objects::namespace(object));
            crate::until("an object stored", async || objects::apply_with_status(&api, object).await).await?;
        }
        Ok(())
    }

    pub async fn add_namespace(&self, name: &str) -> Result<()> {
        self.all(kinds::NAMESPACE).apply(&json!({"metadata": {"name": name}})).await.map(drop)
    }

    pub async fn token_for(&self, namespace: &str, account: &str, seconds: u64) -> Result<String> {
        let request = json!({"spec": {"expirationSeconds": seconds}});
        let answer = self.within(kinds::SERVICE_ACCOUNT, namespace).post(account, "token", request).await?;
        Ok(text(&answer["status"]["token"]).into())
    }

    pub async fn kubectl(&self, args: &[&str]) -> Result<String> {
        kubectl(&self.kubeconfig, args).await
    }
}

/// The service proxy refuses loopback addresses, so it gets a tunnel as on a hosted control plane.
fn egress_through(socket: &Path) -> Value {
    let connection = json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": socket}}});
    json!({
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    })
}

pub async fn kubectl(kubeconfig: &Path, args: &[&str]) -> Result<String> {
    let mut command = tokio::process::Command::new(tool("kubectl")?);
    command.arg("--kubeconfig").arg(kubeconfig).arg("--cache-dir").arg(kubeconfig.with_extension("cache"));
    output(command.args(args)).await
}

pub fn kubeconfig(port: u16, ca: &str, token: &str) -> String {
    let cluster =
        json!({"server": format!("https://127.0.0.1:{port}"), "certificate-authority-data": encode(ca)});
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
        "current-context": "sandbox",
    })
    .to_string()
}

pub async fn connect(kubeconfig: &str) -> Result<Client> {
    let mut config =
        Config::from_custom_kubeconfig(Kubeconfig::from_yaml(kubeconfig)?, &Default::default()).await?;
    config.proxy_url = None;
    Ok(config.try_into()?)
}

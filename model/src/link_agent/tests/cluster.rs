//! A namespace in memory, on which plans are carried out.

use crate::base::{Entries, ca_usage::CaUsage, refusal::RefusalKind};
use crate::fixture::entry;
use crate::link_agent::{
    admission::{Admission, Answer},
    gateway::GatewayFindings,
    inventory::Inventory,
    objects,
    plan::{Snapshot, plan},
    proof::{Access, Findings},
    report,
    secrets::{LocalSecret, RelayIdentity},
    traffic::Flows,
    write::Write,
};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use mesh_api::link::{AgentConfig, AgentReport, Credential, Failure, Link, LinkGroup, LocalIstio, Via};
use mesh_api::{ClusterName, Mode, Serial, labels};
use serde_json::{Value, json};
use std::{collections::BTreeMap, sync::Arc};

pub struct Cluster {
    pub settings: AgentConfig,
    pub group: LinkGroup,
    pub findings: BTreeMap<ClusterName, Findings>,
    pub gateways: BTreeMap<ClusterName, GatewayFindings>,
    pub flows: Flows,
    pub unwatched: BTreeMap<ClusterName, bool>,
    pub secrets: BTreeMap<String, Value>,
    pub relay_url: &'static str,
    pub hop_obstacle: Option<Failure>,
    pub ca_usage: CaUsage,
    pub serves_remotes: bool,
    pub now: Timestamp,
    /// The answer to every update, and every creation of a remote secret, real or dry.
    pub refusal: Option<(u16, RefusalKind)>,
    admission: Admission,
    generated: usize,
}

impl Cluster {
    pub fn new() -> Self {
        let mut cluster = Self {
            settings: AgentConfig {
                mesh: "team/prod".into(),
                cluster: "here".into(),
                network: "near".into(),
                gateway_nodes: None,
                mode: Mode::Relayed,
                direct_secrets: false,
                restore_grace_seconds: 60,
                renew_key_after: None,
            },
            group: LinkGroup::default(),
            findings: BTreeMap::new(),
            gateways: BTreeMap::new(),
            flows: Flows::new(),
            unwatched: BTreeMap::new(),
            secrets: BTreeMap::new(),
            relay_url: "https://relay",
            hop_obstacle: None,
            ca_usage: CaUsage::default(),
            serves_remotes: false,
            now: Timestamp::UNIX_EPOCH,
            refusal: None,
            admission: Admission::default(),
            generated: 0,
        };
        let identity = RelayIdentity { certificate: "c".into(), key: "k".into(), token: "t".into() };
        cluster.store(objects::identity("uid", &identity, &cluster.settings));
        cluster
    }

    /// With a working link to `east`, whose remote secret is `remote-east-1`.
    pub fn linked() -> Self {
        let mut cluster = Self::new();
        cluster.list("east", "east", 0);
        cluster.prove("east");
        assert_eq!(cluster.settle(), "create last-good-east, create remote-east-1");
        cluster
    }

    pub fn list(&mut self, source: &str, id: &str, serial: usize) {
        let credential = Credential {
            serial: Serial::parse(Some(&serial.to_string())),
            id: id.into(),
            urls: vec!["https://source".into()],
            server_name: None,
            ca: Vec::new(),
            token: format!("token-{serial}"),
            via: Via::default(),
            publisher: None,
        };
        let slot = self.group.links.get(source).map_or(self.group.links.len() as u16, |link| link.slot);
        self.group.links.insert(source.into(), Link::new(slot, Some(credential)));
        self.findings.insert(source.into(), Findings::default());
    }

    pub fn prove(&mut self, source: &str) {
        let credential = self.group.links[source].credential.as_ref().unwrap();
        let findings = self.findings.get_mut(source).unwrap();
        findings.proved = Some(Access::new(credential, &credential.urls[0], Via::ServiceProxy));
        findings.succeed();
    }

    pub fn unlist(&mut self, source: &str) {
        self.group.links.remove(source);
        self.findings.remove(source);
    }

    pub fn add(&mut self, name: &str, labels: Value, keys: &[&str]) {
        let data: BTreeMap<_, _> = keys.iter().map(|key| (key, "")).collect();
        self.secrets.insert(name.into(), json!({"metadata": {"name": name, "labels": labels}, "data": data}));
    }

    /// Runs passes until one writes nothing, and lists the writes. Dry runs are left out.
    pub fn settle(&mut self) -> String {
        let mut log = Vec::new();
        for _ in 0..10 {
            let Some(writes) = self.pass() else {
                return log.join(", ").replace("multicluster-mesh-", "");
            };
            log.extend(writes);
        }
        panic!("it does not settle: {log:?}");
    }

    /// `None` if no write was due.
    pub fn pass(&mut self) -> Option<Vec<String>> {
        let secrets = self.entries();
        let due = plan(&Snapshot {
            inventory: &self.inventory(&secrets),
            findings: &self.findings,
            gateways: &self.gateways,
            admission: &self.admission,
            istiod_is_cut_off: self.hop_obstacle.is_some(),
            ca_usage: &self.ca_usage,
            settings_uid: "uid",
            relay_url: self.relay_url,
            now: self.now,
        });
        let (is_due, mut log, mut answers) = (!due.sequences.is_empty(), Vec::new(), Vec::new());
        for sequence in due.sequences {
            for write in sequence {
                let refusal = match &write {
                    Write::Create(secret) | Write::DryRun(secret) if secret.metadata.name.is_none() => {
                        self.refusal
                    }
                    Write::Update(..) => self.refusal,
                    _ => None,
                };
                answers.extend(Answer::to(&write, refusal));
                if refusal.is_some() {
                    break;
                }
                log.extend(self.write(write));
            }
        }
        self.admission.record_round(answers);
        is_due.then_some(log)
    }

    pub fn report(&self, istio: Option<LocalIstio>, previous: &AgentReport) -> AgentReport {
        let seen = report::Observations {
            findings: self.findings.clone(),
            gateways: self.gateways.clone(),
            flows: self.flows.clone(),
            unwatched: self.unwatched.clone(),
            istio,
            hop_obstacle: self.hop_obstacle,
            gateway_nodes: None,
        };
        report::compose(&self.inventory(&self.entries()), &self.admission, &seen, previous, self.now)
    }

    pub fn report_text(&self) -> String {
        let mut report = self.report(None, &AgentReport::default());
        assert_eq!(report.unpublished.take(), Some(Default::default()));
        report::to_text(&report)
    }

    fn write(&mut self, write: Write) -> Option<String> {
        Some(match write {
            Write::DryRun(_) => return None,
            Write::Create(secret) => format!("create {}", self.store(secret)),
            Write::Update(_, secret) => format!("update {}", self.store(secret)),
            Write::Amend(live, amendment) => {
                let name = &live.meta.key.name;
                json_patch::merge(self.secrets.get_mut(name).unwrap(), &amendment.to_patch());
                format!("amend {name}")
            }
            Write::Delete(live) if live.meta.has_finalizers => {
                self.metadata(&live.meta.key.name)["deletionTimestamp"] = json!("2030-01-01T00:00:00Z");
                format!("delete {}", live.meta.key.name)
            }
            Write::Delete(live) => {
                self.secrets.remove(&live.meta.key.name);
                format!("delete {}", live.meta.key.name)
            }
            Write::SwitchOn(live) => {
                self.metadata(&live.meta.key.name)["labels"][labels::ISTIO_MULTICLUSTER] = json!("true");
                format!("switch on {}", live.meta.key.name)
            }
            Write::SwitchOff(live) => {
                self.metadata(&live.meta.key.name)["labels"][labels::ISTIO_MULTICLUSTER] = json!("false");
                format!("switch off {}", live.meta.key.name)
            }
        })
    }

    pub fn metadata(&mut self, name: &str) -> &mut Value {
        &mut self.secrets.get_mut(name).unwrap()["metadata"]
    }

    fn store(&mut self, mut secret: Secret) -> String {
        if let Some(prefix) = secret.metadata.generate_name.take() {
            self.generated += 1;
            secret.metadata.name = Some(format!("{prefix}{}", self.generated));
        }
        let name = secret.metadata.name.clone().unwrap();
        self.secrets.insert(name.clone(), json!(secret));
        name
    }

    fn inventory<'a>(&'a self, secrets: &'a Entries<LocalSecret>) -> Inventory<'a> {
        let mut inventory = Inventory::new(&self.settings, secrets);
        inventory.serves_remotes = self.serves_remotes;
        inventory
    }

    fn entries(&self) -> Entries<LocalSecret> {
        let metadata = json!({"name": "links", "labels": {labels::CONTENT: "links"}});
        let group = json!({"metadata": metadata, "data": self.group.to_data()});
        self.secrets.values().cloned().chain([group]).map(|secret| Arc::new(entry(secret))).collect()
    }
}

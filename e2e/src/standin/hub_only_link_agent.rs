//! The link agent of a hub-only cluster: every link that is sealed to its key works, and it runs no Istio.

use super::{Behaviour, work_summary::LinkSummary};
use crate::links::data_of;
use mesh_api::{
    istio::{ISTIOD, PUBLISHED_ROOTS},
    labels,
    link::{self, AgentConfig, AgentReport, Recipient, SealingKey},
    spec::Mode,
};
use mesh_model::standin::apply::Header;
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct HubOnlyLinkAgent {
    /// What was last applied, by the name of its work.
    groups: BTreeMap<String, Vec<LinkSummary>>,
    pub key: Option<SealingKey>,
    /// The Secret `cacerts`, without its key.
    cacerts: Option<Value>,
}

impl HubOnlyLinkAgent {
    /// Makes a key if it has none that will do.
    pub fn follow(&mut self, settings: &AgentConfig) {
        if self.key.as_ref().is_none_or(|key| !key.recipient.is_fresh(settings.renew_key_after)) {
            self.key = Some(SealingKey::generate(settings.renew_key_after));
        }
    }

    /// A source that is listed without a credential that it can open keeps the identity that it had.
    pub fn apply(&mut self, work: &str, links: &[LinkSummary], sealed_to: Option<Recipient>) {
        let can_open = self.key.as_ref().is_some_and(|key| Some(key.recipient) == sealed_to);
        let mut links = links.to_vec();
        for link in links.iter_mut().filter(|link| link.serial.is_none() || !can_open) {
            let known = self.groups.values().flatten().find(|known| known.source == link.source);
            link.serial = known.and_then(|known| known.serial);
        }
        self.groups.insert(work.into(), links);
    }

    /// `secret` is `cacerts` itself, which a work writes in `Direct`, or the sealed one.
    pub fn take_ca(&mut self, secret: &Value, is_running: bool) {
        let can_open =
            self.key.as_ref().is_some_and(|key| Some(key.recipient) == Recipient::of(&data_of(secret)));
        let is_direct = secret["metadata"]["name"] == link::CACERTS;
        let has_a_ca = secret["data"].is_object();
        if (is_running && can_open) || (is_direct && (has_a_ca || self.cacerts.is_none())) {
            let metadata = json!({"labels": {labels::OWNER: secret["metadata"]["labels"][labels::OWNER]}});
            let data = json!({"tls.crt": secret["data"]["tls.crt"], "ca.crt": secret["data"]["ca.crt"]});
            self.cacerts = Some(json!({"metadata": metadata, "data": data}));
        }
    }

    pub fn remove(&mut self, work: &str) {
        self.groups.remove(work);
    }

    /// As much of an object as a work can feed back. `None` for one that the cluster lacks.
    pub fn object(
        &self,
        header: &Header,
        settings: Option<&AgentConfig>,
        behaviour: &Behaviour,
    ) -> Option<Value> {
        match (header.kind.as_str(), header.name.as_str()) {
            ("Deployment", link::AGENT) if behaviour.link_agent_available => {
                Some(json!({"status": {"availableReplicas": 2}}))
            }
            ("Deployment", mesh_api::publisher::NAME) => Some(json!({"status": {"availableReplicas": 2}})),
            ("ConfigMap", link::REPORT) => {
                let report =
                    behaviour.link_report.clone().unwrap_or_else(|| json!(self.report(settings)).to_string());
                Some(json!({"data": {link::REPORT_KEY: report}}))
            }
            ("Secret", link::CACERTS) => self.cacerts.clone(),
            ("ConfigMap", PUBLISHED_ROOTS) | ("Deployment", ISTIOD) => None,
            _ => Some(Value::Null),
        }
    }

    fn report(&self, settings: Option<&AgentConfig>) -> AgentReport {
        let mut report =
            AgentReport { sealing_key: self.key.as_ref().map(|key| key.recipient), ..AgentReport::default() };
        report.unpublished = Some(Default::default());
        for link in self.groups.values().flatten() {
            if let Some(serial) = link.serial {
                report.using.entry(serial).or_default().insert(link.slot);
            }
        }
        // On the way back to Direct it hands every link over at once.
        if settings.is_some_and(|settings| settings.mode == Mode::Direct) {
            report.without_secret = report.using.values().flatten().copied().collect();
        }
        report
    }
}

//! Notes each pod that crashed or lacked a right.

use super::{Kubelet, Program};
use crate::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, SERVICE_ACCOUNT};
use crate::objects::text;
use anyhow::Result;
use jiff::Timestamp;

#[derive(Default)]
pub struct Faults {
    crashes: Vec<String>,
    forbidden: Vec<String>,
    audit_mark: usize,
}

impl Kubelet {
    pub(crate) async fn crashes(&self) -> Result<Vec<String>> {
        self.note_faults().await?;
        Ok(self.faults.lock().crashes.clone())
    }

    pub(crate) async fn forbidden_requests(&self) -> Result<Vec<String>> {
        self.note_faults().await?;
        Ok(self.faults.lock().forbidden.clone())
    }

    pub(super) async fn note_faults(&self) -> Result<()> {
        for pod in self.pods() {
            let Some(crash) = pod.crash() else { continue };
            if self.granted_account(&pod.namespace).await?.is_some() {
                self.faults.lock().crashes.push(crash);
            }
            pod.kill();
        }
        let (from, to) = (self.faults.lock().audit_mark, self.audit.mark()?);
        for request in self.audit.since(from)?.iter().filter(|request| request.lacked_rights()) {
            if let Some((namespace, account)) = request.service_account()
                && account == self.program.name()
                && self.granted_account(namespace).await?.as_deref() == Some(request.user_uid())
                && !self.was_just_bound(namespace, request.received).await?
            {
                self.faults.lock().forbidden.push(format!("{} {}", request.verb, request.uri));
            }
        }
        self.faults.lock().audit_mark = to;
        Ok(())
    }

    /// A pod can start in the moment before its API server has loaded its new rights. It then asks again.
    async fn was_just_bound(&self, namespace: &str, time: Timestamp) -> Result<bool> {
        let binding = self.spoke.within(ROLE_BINDING, namespace).get(self.program.name()).await?;
        let created: Timestamp = text(&binding["metadata"]["creationTimestamp"]).parse()?;
        Ok(time.duration_since(created).as_secs() < 3)
    }

    /// The UID of the pods' account, while it has its rights. An agent that is being withdrawn loses them
    /// before it stops, which is no fault of its own. The next mesh may have made a new account by then.
    async fn granted_account(&self, namespace: &str) -> Result<Option<String>> {
        for kind in [ROLE, ROLE_BINDING] {
            if self.spoke.within(kind, namespace).find(self.program.name()).await?.is_none() {
                return Ok(None);
            }
        }
        let cluster_role = format!("{}:{namespace}", self.program.name());
        for kind in
            [CLUSTER_ROLE, CLUSTER_ROLE_BINDING].into_iter().filter(|_| self.program == Program::Publisher)
        {
            if self.spoke.all(kind).find(&cluster_role).await?.is_none() {
                return Ok(None);
            }
        }
        let account = self.spoke.within(SERVICE_ACCOUNT, namespace).find(self.program.name()).await?;
        Ok(account.map(|account| text(&account["metadata"]["uid"]).into()))
    }
}

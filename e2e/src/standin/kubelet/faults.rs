//! Notes each link agent that crashed or lacked a right.

use super::Kubelet;
use crate::kinds::{ROLE, ROLE_BINDING, SERVICE_ACCOUNT};
use anyhow::Result;
use mesh_api::link;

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
            if self.is_granted(&pod.namespace).await? {
                self.faults.lock().crashes.push(crash);
            }
            pod.kill();
        }
        let (from, to) = (self.faults.lock().audit_mark, self.audit.mark()?);
        for request in self.audit.since(from)?.iter().filter(|request| request.lacked_rights()) {
            if let Some((namespace, link::AGENT)) = request.service_account()
                && self.is_granted(namespace).await?
            {
                self.faults.lock().forbidden.push(format!("{} {}", request.verb, request.uri));
            }
        }
        self.faults.lock().audit_mark = to;
        Ok(())
    }

    /// An agent that is being withdrawn loses its rights before it stops, which is no fault of its own.
    async fn is_granted(&self, namespace: &str) -> Result<bool> {
        for kind in [SERVICE_ACCOUNT, ROLE, ROLE_BINDING] {
            if self.spoke.within(kind, namespace).find(link::AGENT).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

//! What the cluster has answered to the link agent's writes of Secrets, real or dry.

use super::write::Write;
use crate::base::refusal::RefusalKind;
use k8s_openapi::api::core::v1::Secret;
use mesh_api::{ClusterName, labels};
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Admission {
    /// The sources whose remote secret has passed a dry run.
    pub passed_dry_run: BTreeSet<ClusterName>,
    /// The sources of which a Secret was refused in the last round of writes. Each round tries those again.
    pub refused: BTreeSet<ClusterName>,
}

pub enum Answer {
    DryRunPassed(ClusterName),
    Refused(ClusterName),
}

impl Answer {
    /// `refusal` is the HTTP code and the cause, for a write that the server refused.
    pub fn to(write: &Write, refusal: Option<(u16, RefusalKind)>) -> Option<Self> {
        let source = |secret: &Secret| {
            Some(ClusterName::from(secret.metadata.labels.as_ref()?.get(labels::CLUSTER_NAME)?.as_str()))
        };
        match (write, refusal) {
            (Write::DryRun(secret), None) => source(secret).map(Self::DryRunPassed),
            // A conflict or a busy server passes by itself, and is no cause for alarm.
            (
                Write::DryRun(secret) | Write::Create(secret) | Write::Update(_, secret),
                Some((400 | 403 | 422, _) | (_, RefusalKind::Admission | RefusalKind::WebhookDown)),
            ) => source(secret).map(Self::Refused),
            _ => None,
        }
    }
}

impl Admission {
    pub fn record_round(&mut self, answers: impl IntoIterator<Item = Answer>) {
        self.refused.clear();
        for answer in answers {
            match answer {
                Answer::DryRunPassed(source) => {
                    self.passed_dry_run.insert(source);
                }
                Answer::Refused(source) => {
                    self.refused.insert(source);
                }
            }
        }
    }
}

//! The four controllers, and what each one owns in a mesh's status.

use crate::status::ConditionType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum Controller {
    Msa,
    Rbac,
    Secret,
    Manifestwork,
}

impl Controller {
    pub const ALL: [Self; 4] = [Self::Msa, Self::Rbac, Self::Secret, Self::Manifestwork];

    /// The name of the binary, and the value of the `component` label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Msa => "msa-controller",
            Self::Rbac => "rbac-controller",
            Self::Secret => "secret-controller",
            Self::Manifestwork => "manifestwork-controller",
        }
    }

    /// The name of its field manager and of its Lease.
    pub fn manager(self) -> String {
        format!("multicluster-mesh-{}", self.name())
    }

    pub fn summary(self) -> ConditionType {
        match self {
            Self::Msa => ConditionType::IdentitiesReady,
            Self::Rbac => ConditionType::AccessReady,
            Self::Secret => ConditionType::SecretsReady,
            Self::Manifestwork => ConditionType::DeliveryReady,
        }
    }

    /// The condition that it sets on every cluster it lists.
    pub fn lead_condition(self) -> ConditionType {
        self.cluster_conditions()[0]
    }

    pub fn cluster_conditions(self) -> &'static [ConditionType] {
        use ConditionType::*;
        match self {
            Self::Msa => &[TokenIssued],
            Self::Rbac => &[AccessGranted],
            Self::Secret => &[RemoteSecretReady, CertificateIssued],
            Self::Manifestwork => &[PeersDelivered, TrustDelivered, OperatorInstalled],
        }
    }
}

/// The controllers that are switched on in this hub.
#[derive(Clone, Debug)]
pub struct Enabled(pub Vec<Controller>);

impl Enabled {
    pub fn has(&self, controller: Controller) -> bool {
        self.0.contains(&controller)
    }

    /// In the order of the pipeline, so that a cause comes before its effects.
    pub fn iter(&self) -> impl Iterator<Item = Controller> + '_ {
        Controller::ALL.into_iter().filter(|controller| self.has(*controller))
    }
}

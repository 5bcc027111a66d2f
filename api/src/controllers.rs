//! The four controllers, and what each one owns in a mesh's status.

use crate::conditions::ConditionType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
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

    /// The conditions that it sets on the mesh, starting with its summary.
    pub fn mesh_conditions(self) -> &'static [ConditionType] {
        use ConditionType::*;
        match self {
            Self::Msa => &[IdentitiesReady, Revoked],
            Self::Rbac => &[AccessReady],
            Self::Secret => &[SecretsReady],
            Self::Manifestwork => &[DeliveryReady, Ready, RootRotating, Progressing, Reconciling, Stalled],
        }
    }

    /// The condition that sums up its conditions over all clusters.
    pub fn summary(self) -> ConditionType {
        self.mesh_conditions()[0]
    }

    /// The condition that it sets on every cluster it lists.
    pub fn lead_condition(self) -> ConditionType {
        self.cluster_conditions()[0]
    }

    /// The conditions that it sets on a cluster, causes before their effects.
    pub fn cluster_conditions(self) -> &'static [ConditionType] {
        use ConditionType::*;
        match self {
            Self::Msa => &[TokenIssued],
            Self::Rbac => &[AccessGranted],
            Self::Secret => &[RemoteSecretReady, CertificateIssued],
            Self::Manifestwork => {
                &[PeersDelivered, LinksHealthy, TrustDelivered, OperatorInstalled, ControlPlaneReady]
            }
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

    /// The one that writes the rosters. Works are the best sign of what a cluster has, so their writers come first.
    pub fn roster_writer(&self) -> Option<Controller> {
        let by_preference = [Controller::Manifestwork, Controller::Rbac, Controller::Msa, Controller::Secret];
        by_preference.into_iter().find(|controller| self.has(*controller))
    }

    /// In the order of the pipeline, so that a cause comes before its effects.
    pub fn iter(&self) -> impl Iterator<Item = Controller> + '_ {
        Controller::ALL.into_iter().filter(|controller| self.has(*controller))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use strum::IntoEnumIterator;

    #[test]
    fn each_condition_has_one_owner() {
        // That one is the roster writer's, whichever controller that is.
        for type_ in ConditionType::iter().filter(|type_| *type_ != ConditionType::Withdrawing) {
            let owns = |controller: &Controller| {
                controller.mesh_conditions().contains(&type_)
                    || controller.cluster_conditions().contains(&type_)
            };
            assert_eq!(Controller::ALL.into_iter().filter(owns).count(), 1, "{type_}");
        }
    }
}

//! The words that conditions are made of. `docs/troubleshooting.md` explains each reason.

use crate::api::{Condition, ConditionStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::AsRefStr)]
pub enum ConditionType {
    Ready,
    IdentitiesReady,
    AccessReady,
    SecretsReady,
    DeliveryReady,
    Revoked,

    TokenIssued,
    AccessGranted,
    RemoteSecretReady,
    CertificateIssued,
    PeersDelivered,
    TrustDelivered,
    OperatorInstalled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
pub enum Reason {
    // All is well.
    Ready,
    Issued,
    Granted,
    Staged,
    Delivered,
    Installed,
    UsingExisting,
    Revoked,
    NotRead,
    Disabled,

    // All is well for now.
    RootExpiring,
    RootNotOffered,
    EmptyLink,

    // On its way.
    Pending,
    RemoteSecretMissing,
    CertificateMissing,
    RevocationPending,

    // The mesh.
    ClusterSetNotBound,
    ClusterSetNotFound,
    ClusterSetNotExclusive,
    NoClusters,
    TooManyClusters,
    Undecodable,

    // A cluster's place in it.
    NamespaceConflict,
    NameConflict,
    InvalidClusterName,
    ClusterUnreachable,

    // Its identity.
    AddonMissing,
    AddonMoved,
    IdentityMissing,
    TokenFailed,
    TokenMissing,
    TokenInvalid,
    TokenExpired,
    ClusterRoleMissing,
    WaitingForGrant,

    // Its endpoint.
    NoUsableEndpoint,
    InvalidAnnotation,
    InvalidCA,
    KubeconfigTooLarge,
    DuplicateEndpoint,
    DuplicateClusterID,
    InvalidStagedSecret,

    // Its CA.
    CertManagerMissing,
    UnsafeNamespace,
    NotIssued,
    InvalidCertificate,
    CertificateExpired,
    RootChanged,
    ForeignCACerts,

    // Its operator.
    OlmMissing,
    ForeignOperator,
    OperatorConfigConflict,
    OperatorFailed,
    OcmTooOld,

    // Writing and delivering.
    ForeignObject,
    Terminating,
    WriteFailed,
    ApplyFailed,
    ObjectMissing,
}

impl Reason {
    pub fn because(self, message: impl Into<String>) -> Finding {
        Finding { reason: self, message: message.into() }
    }

    /// Whether a cluster with this reason is listed without being a member.
    pub fn excludes(self) -> bool {
        matches!(self, Self::NamespaceConflict | Self::NameConflict | Self::InvalidClusterName)
    }
}

/// The state of one thing: the cause and, where a person is needed, the mend.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub reason: Reason,
    pub message: String,
}

impl Finding {
    /// The first fault, or else the first of any kind.
    pub fn worst(findings: impl IntoIterator<Item = Self>) -> Option<Self> {
        findings.into_iter().min_by_key(|finding| !finding.is_fault())
    }

    pub fn is_ok(&self) -> bool {
        use Reason::*;
        self.is_warning()
            || matches!(
                self.reason,
                Ready
                    | Issued
                    | Granted
                    | Staged
                    | Delivered
                    | Installed
                    | UsingExisting
                    | Revoked
                    | NotRead
                    | Disabled
            )
    }

    /// Whether it is true, and still needs a person.
    pub fn is_warning(&self) -> bool {
        matches!(self.reason, Reason::RootExpiring | Reason::RootNotOffered | Reason::EmptyLink)
    }

    /// Whether it is false, and needs more than waiting.
    pub fn is_fault(&self) -> bool {
        use Reason::*;
        !self.is_ok()
            && !matches!(self.reason, Pending | RemoteSecretMissing | CertificateMissing | RevocationPending)
    }
}

impl From<Reason> for Finding {
    fn from(reason: Reason) -> Self {
        reason.because("")
    }
}

impl From<&Condition> for Finding {
    /// A newer controller may know reasons that this one does not.
    fn from(condition: &Condition) -> Self {
        match condition.reason.parse::<Reason>() {
            Ok(reason) => reason.because(&condition.message),
            Err(_) if condition.status == ConditionStatus::True => Reason::Ready.into(),
            Err(_) => Reason::Pending.because(format!("{}: {}", condition.reason, condition.message)),
        }
    }
}

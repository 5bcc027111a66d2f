//! The words that conditions are made of. `docs/troubleshooting.md` explains each reason.

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::AsRefStr, strum::EnumIter,
)]
pub enum ConditionType {
    Ready,
    Reconciling,
    Stalled,
    IdentitiesReady,
    AccessReady,
    SecretsReady,
    DeliveryReady,
    Revoked,
    Withdrawing,
    RootRotating,
    Progressing,

    TokenIssued,
    AccessGranted,
    RemoteSecretReady,
    CertificateIssued,
    PeersDelivered,
    LinksHealthy,
    TrustDelivered,
    OperatorInstalled,
    ControlPlaneReady,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::VariantNames)]
pub enum Reason {
    // All is well.
    Ready,
    Issued,
    Granted,
    Staged,
    Delivered,
    Linked,
    Installed,
    UsingExisting,
    Revoked,
    NotRead,
    Disabled,
    Delayed,
    Withdrawn,
    Adding,
    Signing,
    Dropping,
    Running,
    RollingOut,
    Drained,

    // All is well for now.
    RootExpiring,
    RootNotOffered,
    RootIsIntermediate,
    RotationHeld,
    CaExpiresFirst,
    EmptyLink,
    EmptyOverride,
    SettingIgnored,
    IstioMismatch,
    GatewayMissing,
    GatewayUnchecked,
    NeedsConfirmation,
    Suspended,
    CaLeft,
    NoCanary,
    PublisherAwaited,

    // On its way.
    Pending,
    RemoteSecretMissing,
    CertificateMissing,
    RevocationPending,
    AgentUnavailable,
    IstioNotReady,
    GatewayNotReady,
    GatewayAwaited,
    PublisherUnavailable,

    // The mesh.
    InvalidClusterSet,
    ClusterSetNotBound,
    ClusterSetNotFound,
    ClusterSetNotExclusive,
    NoClusters,
    TooManyClusters,
    Undecodable,
    NotStarted,
    MeshReplaced,
    RolloutStopped,

    // A cluster's place in it.
    NamespaceConflict,
    NameConflict,
    InvalidClusterName,
    ClusterUnreachable,
    ClusterNotFound,
    HubIsSource,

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

    // Its links, and its Istio.
    AgentImageMissing,
    InvalidAddonConfig,
    InvalidReport,
    AgentStuck,
    LinkFailing,
    SourceUnreachable,
    GatewayUnreachable,
    ShareNotEnforced,
    RootMismatch,
    TrustDomainMismatch,
    ClusterIDConflict,

    // Its CA.
    CertManagerMissing,
    UnsafeNamespace,
    NotIssued,
    InvalidCertificate,
    SelfSignedIssuer,
    CertificateExpired,
    RootChanged,
    CaRefused,
    ForeignCACerts,

    // Its operator.
    OlmMissing,
    ForeignOperator,
    OperatorConfigConflict,
    OperatorFailed,

    // Its control plane.
    SailMissing,
    CACertsMissing,
    ForeignIstio,
    InvalidValues,
    UnknownIstioVersion,
    IstioFailed,
    ValuesDropped,
    GatewayUnusable,

    // Writing and delivering.
    ForeignObject,
    Terminating,
    WriteFailed,
    ApplyFailed,
    PodRefused,
    ObjectMissing,
    OcmTooOld,
}

/// What a reason asks of the person who reads it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    /// The condition is true.
    Ok,
    /// The condition is true, and still needs a person.
    Warning,
    /// The condition is false, and will turn true by itself.
    Waiting,
    /// The condition is false, and needs more than waiting.
    Fault,
}

impl Reason {
    pub fn severity(self) -> Severity {
        use Reason::*;
        match self {
            Ready | Issued | Granted | Staged | Delivered | Linked | Installed | UsingExisting | Revoked
            | NotRead | Disabled | Delayed | Withdrawn | Adding | Signing | Dropping | Running
            | RollingOut | Drained => Severity::Ok,
            RootExpiring | RootNotOffered | RootIsIntermediate | RotationHeld | CaExpiresFirst
            | EmptyLink | EmptyOverride | SettingIgnored | IstioMismatch | GatewayMissing
            | GatewayUnchecked | NeedsConfirmation | Suspended | CaLeft | NoCanary | PublisherAwaited => {
                Severity::Warning
            }
            Pending | RemoteSecretMissing | CertificateMissing | RevocationPending | AgentUnavailable
            | IstioNotReady | GatewayNotReady | GatewayAwaited | PublisherUnavailable => Severity::Waiting,
            _ => Severity::Fault,
        }
    }

    /// Whether the reason only says that an earlier step has not been taken.
    pub fn is_an_effect(self) -> bool {
        use Reason::*;
        matches!(
            self,
            Pending
                | RemoteSecretMissing
                | CertificateMissing
                | RevocationPending
                | GatewayAwaited
                | IdentityMissing
                | WaitingForGrant
                | CACertsMissing
        )
    }

    /// Whether the reason says that the mesh may not use its ManagedClusterSet.
    pub fn is_about_the_set(self) -> bool {
        use Reason::*;
        matches!(self, InvalidClusterSet | ClusterSetNotBound | ClusterSetNotFound | ClusterSetNotExclusive)
    }

    pub fn because(self, message: impl Into<String>) -> Finding {
        Finding { reason: self, message: message.into() }
    }
}

/// The state of one thing: the cause and, where a person is needed, the fix.
#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub reason: Reason,
    pub message: String,
}

impl Finding {
    /// The first fault, or else the first of any kind. A wait for another cluster's gateway comes last, so that
    /// it hides nothing about a cluster's own.
    pub fn worst(findings: impl IntoIterator<Item = Self>) -> Option<Self> {
        findings
            .into_iter()
            .min_by_key(|finding| (!finding.is_fault(), finding.reason == Reason::GatewayAwaited))
    }

    /// This finding, with the other's message after its own.
    pub fn and(&self, other: &Self) -> Self {
        self.reason.because(format!("{}. {}", self.message, other.message))
    }

    pub fn is_ok(&self) -> bool {
        matches!(self.reason.severity(), Severity::Ok | Severity::Warning)
    }

    pub fn is_warning(&self) -> bool {
        self.reason.severity() == Severity::Warning
    }

    pub fn is_fault(&self) -> bool {
        self.reason.severity() == Severity::Fault
    }
}

impl From<Reason> for Finding {
    fn from(reason: Reason) -> Self {
        reason.because("")
    }
}

//! What a pass measures about its mesh.

use mesh_api::ClusterName;

/// Each doc comment is the metric's help text.
#[derive(Clone, Copy, Debug, PartialEq, strum::AsRefStr, strum::EnumIter, strum::EnumMessage)]
#[strum(serialize_all = "snake_case")]
pub enum Gauge {
    /// Whether the mesh's Ready condition is true.
    Ready,
    /// Clusters that the mesh selects.
    Clusters,
    /// Clusters of the mesh that have everything.
    ClustersReady,
    /// Whether a cluster has everything, with the reason in its MeshMember.
    ClusterReady,
    /// Whether a cluster is drained.
    ClusterDrained,
    /// When the token in a cluster's remote secret was issued.
    TokenIssuedTimestampSeconds,
    /// When the token in a cluster's remote secret expires.
    TokenExpiryTimestampSeconds,
    /// When a cluster's CA became valid.
    CertificateIssuedTimestampSeconds,
    /// When a cluster's CA expires.
    CertificateExpiryTimestampSeconds,
    /// When the mesh's root expires.
    RootExpiryTimestampSeconds,
    /// Clusters that the phase of a root rotation is waiting for.
    RootRotationWaitingClusters,
    /// Whether the phase of a root rotation is an hour late, or an old CA will expire before it ends.
    RootRotationStuck,
    /// Rounds of revocation that the mesh has started.
    RevocationRounds,
    /// Clusters that still have an exposed identity.
    RevocationsPending,
    /// Links of a reader that its link agent reports as failing.
    LinksFailing,
    /// Whether a replica of the cluster's link agent is available.
    AgentAvailable,
    /// Whether a replica of the source's publisher is available, as far as the hub has heard.
    PublisherAvailable,
    /// Readers on other networks that check the source's east-west gateway.
    GatewayReaders,
    /// Of those, the ones whose calls cannot pass it.
    GatewayReadersFailing,
    /// Whether a withdrawal waits for a person to confirm it.
    WithdrawalNeedsConfirmation,
}

#[derive(Debug)]
pub struct Sample {
    pub gauge: Gauge,
    pub cluster: Option<ClusterName>,
    pub value: i64,
}

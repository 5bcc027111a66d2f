//! The cause of each failure that a link agent reports, and its fix.

use super::source::Source;
use crate::members::Pass;
use mesh_api::labels;
use mesh_api::link::{AGENT, Failure, PORT};
use mesh_api::publisher::{NAME, PROXIED_NAME};

pub fn explain(failure: Failure, pass: &Pass, source: &Source) -> (String, String) {
    let has_own_address = source.secret.as_ref().is_ok_and(|secret| secret.has_own_address());
    let (is_granted_by_us, source) = (
        !pass.user_grants(source.member) && pass.grant(source.member).is_some_and(|grant| !grant.custom),
        &source.member.name,
    );
    let check_url = || match has_own_address {
        true => format!(
            "check the firewall, and that the URL in the MeshMember of {source} leads to its Service {NAME}"
        ),
        false => {
            format!("check the firewall, and annotation {} of ManagedCluster {source}", labels::API_SERVER)
        }
    };
    let (cause, fix) = match failure {
        Failure::Dns => ("its host name does not resolve", check_url()),
        Failure::Refused => ("the connection is refused", check_url()),
        Failure::Timeout => ("the connection times out", check_url()),
        Failure::Other if has_own_address => ("the answer is not its publisher's", check_url()),
        Failure::X509 if has_own_address => (
            "the certificate at its address is not its publisher's (x509)",
            format!("pass TLS through to Service {NAME} of {source}, and end it nowhere on the way"),
        ),
        Failure::Publisher => (
            "its API server gets no answer from its publisher",
            format!(
                "let the API server of {source} reach the https port of the pods of Deployment {NAME}, or set \
                 spec.publisher.serviceType to LoadBalancer"
            ),
        ),
        Failure::Tunnel => (
            "the link agent's proxy does not answer, or refuses a tunnel to it",
            format!(
                "allow {source} in that proxy, or correct HTTPS_PROXY or NO_PROXY in the chart's agent.env"
            ),
        ),
        Failure::Throttled if has_own_address => (
            "it is throttled (429)",
            format!(
                "raise any rate limit in front of Service {NAME} of {source}, and see that publisher's metrics"
            ),
        ),
        Failure::Throttled => (
            "it is throttled (429)",
            format!(
                "raise the limit in API Priority and Fairness on {source} or in front of its API server, or set \
                 spec.publisher.serviceType to LoadBalancer"
            ),
        ),
        Failure::ServerError => (
            "it answers with a server error (5xx)",
            format!(
                "check the API server of {source}, Deployment {NAME} there, and any load balancer before them"
            ),
        ),
        Failure::Stalled => (
            "istiod's watches stay silent",
            format!(
                "let any proxy or load balancer on the way to {source} stream answers, without buffering"
            ),
        ),
        Failure::Gateway => {
            ("its east-west gateway cannot be used", format!("see the MeshMember of {source}"))
        }
        Failure::Unwatched => (
            "its istiod runs, and does not watch through the link agent",
            format!(
                "let istiod reach port {PORT} of the pods of Deployment {AGENT} in every network policy and past any \
                 proxy, then see the logs of both"
            ),
        ),
        Failure::Other => ("the answer is not an API server's", check_url()),
        Failure::X509 => (
            "its certificate does not verify (x509)",
            format!(
                "check annotations api-server, api-server-ca and tls-server-name of ManagedCluster {source}"
            ),
        ),
        Failure::Unauthorized => (
            "its token is not accepted (401)",
            format!(
                "check that the URL is that of {source}, then delete its token's Secret in hub namespace {source}"
            ),
        ),
        Failure::Forbidden if is_granted_by_us => {
            ("its identity lacks a right (403)", format!("see AccessGranted of {source}"))
        }
        Failure::Forbidden => (
            "its identity lacks a right (403)",
            format!(
                "on {source}, grant it get on services/proxy with resourceName {PROXIED_NAME} in namespace {}",
                pass.mesh.spec.control_plane.namespace
            ),
        ),
        Failure::Unwritable => (
            "the cluster refuses its link agent's Secret",
            format!(
                "see the log of Deployment {AGENT} there, and allow that Secret in the admission policy or quota"
            ),
        ),
        Failure::Proxy => {
            ("its istiod would ask a proxy for the link agent", "add .svc to istiod's NO_PROXY".into())
        }
        Failure::Egress => (
            "a NetworkPolicy keeps its istiod from the link agent",
            format!("allow istiod's egress to port {PORT} of the pods of Deployment {AGENT}"),
        ),
        Failure::HostNetwork => (
            "its istiod is on the host network",
            format!(
                "add a NetworkPolicy that admits its nodes to port {PORT} of the pods of Deployment {AGENT}"
            ),
        ),
        Failure::Primary => (
            "its istiod may be that cluster's control plane, through a Secret that we leave alone",
            format!(
                "take a remote cluster out of the mesh; for a primary, label that Secret {}=false",
                mesh_api::labels::ISTIO_MULTICLUSTER
            ),
        ),
        Failure::Duplicate => (
            "another Secret there has its cluster ID",
            "take that ID out of that Secret, and out of whatever recreates it".into(),
        ),
    };
    (cause.into(), fix)
}

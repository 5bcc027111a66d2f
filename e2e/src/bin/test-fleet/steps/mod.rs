//! The events. Each runs by itself too, since [`Step::prepare`] makes what it starts from.

mod changes;
mod credentials;
mod differences;
mod membership;
mod outages;
mod own_root;
mod sharing;

use crate::{fleet::Fleet, sample, traffic::Service};
use anyhow::Result;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    #[value(skip)]
    Upgrade,
    TokenRotation,
    Revocation,
    CaRenewal,
    RootChange,
    AgentImage,
    Values,
    Version,
    BadProxyImage,
    Override,
    Addon,
    KilledAgents,
    LateAgents,
    DeadSource,
    ClosedGateway,
    Share,
    OwnAddress,
    Drain,
    Departure,
    Rejoin,
    FirstJoin,
    LateRejoin,
    /// The near cluster cannot join again after this.
    OwnRoot,
}

impl Step {
    /// The Services whose calls must go on.
    pub fn services(self) -> &'static [Service] {
        match self {
            Self::DeadSource | Self::ClosedGateway | Self::LateRejoin | Self::OwnRoot => &[Service::Local],
            Self::Drain | Self::Departure | Self::Rejoin | Self::FirstJoin => {
                &[Service::Local, Service::Shared]
            }
            _ => Service::ALL,
        }
    }

    pub async fn prepare(self, fleet: &Fleet) -> Result<()> {
        // A workload meets a new CA only when it renews its certificate. It outlives a lost istiod only with a long one.
        sample::use_short_certificates(
            fleet,
            matches!(self, Self::CaRenewal | Self::RootChange | Self::LateRejoin | Self::OwnRoot),
        )
        .await?;
        match self {
            Self::Rejoin => fleet.withdraw_far().await,
            Self::FirstJoin => membership::make_far_a_newcomer(fleet).await,
            _ => fleet.join_far().await,
        }
    }

    pub async fn run(self, fleet: &Fleet) -> Result<()> {
        match self {
            Self::Upgrade => changes::upgrade(fleet).await?,
            Self::TokenRotation => credentials::rotate_tokens(fleet).await?,
            Self::Revocation => credentials::revoke(fleet).await?,
            Self::CaRenewal => credentials::renew_cas(fleet).await?,
            Self::RootChange => credentials::change_root(fleet).await?,
            Self::AgentImage => changes::agent_image(fleet).await?,
            Self::Values => changes::values(fleet).await?,
            Self::Version => changes::version(fleet).await?,
            Self::BadProxyImage => changes::bad_proxy_image(fleet).await?,
            Self::Override => differences::override_istio(fleet).await?,
            Self::Addon => differences::configure_and_delete_addon(fleet).await?,
            Self::KilledAgents => outages::kill_agents(fleet).await?,
            Self::LateAgents => outages::restart_istiod_before_its_agents(fleet).await?,
            Self::DeadSource => outages::restart_istiod_without_its_source(fleet).await?,
            Self::ClosedGateway => outages::close_gateway(fleet).await?,
            Self::Share => sharing::hide_a_namespace(fleet).await?,
            Self::OwnAddress => sharing::use_load_balancers(fleet).await?,
            Self::Drain => membership::drain(fleet).await?,
            Self::Departure => return membership::depart(fleet).await,
            Self::Rejoin => fleet.join_far().await?,
            Self::FirstJoin => membership::join_first(fleet).await?,
            Self::LateRejoin => own_root::rejoin_in_time(fleet).await?,
            Self::OwnRoot => return own_root::stay_away(fleet).await,
        }
        fleet.mesh.steady(2).await?;
        sample::discovers_far(fleet).await
    }
}

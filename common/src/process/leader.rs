//! Leader election on a Lease.
//!
//! Every write carries the resourceVersion that it replaces, and expiry is measured on our own
//! monotonic clock from when we last saw the Lease change, so no two machines' clocks are compared.

use crate::client::{Call, Client, RequestError, requests};
use jiff::Timestamp;
use k8s_openapi::{
    api::coordination::v1::{Lease, LeaseSpec},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use mesh_model::base::refusal::Disclosure;
use std::time::Duration;
use tokio::time::{Instant, sleep, sleep_until};

/// How often a standby looks, and so how soon it follows a leader that resigns.
const POLL: Duration = Duration::from_secs(1);

pub struct Election {
    client: Client,
    namespace: String,
    name: String,
    identity: String,
    duration: Duration,
    /// When we sent the last write that made or kept us leader.
    renewed: Option<Instant>,
}

impl Election {
    /// `host` tells people which replica leads.
    pub fn new(client: Client, namespace: &str, name: &str, host: &str, duration: Duration) -> Self {
        Self {
            // Short enough to leave time for a second attempt on another connection.
            client: client.with_deadline(duration / 3),
            namespace: namespace.into(),
            name: name.into(),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            duration,
            renewed: None,
        }
    }

    pub async fn acquire(&mut self) {
        let mut seen = None;
        let mut last_error = None;
        while self.renewed.is_none() {
            match self.try_acquire(&mut seen).await {
                Ok(wait) => sleep(wait.min(POLL)).await,
                Err(error) => {
                    if error.code() != Some(409) && last_error.as_ref() != Some(&error) {
                        tracing::warn!(lease = self.name, %error, "cannot take the Lease; retrying");
                        last_error = Some(error);
                    }
                    sleep(POLL).await;
                }
            }
        }
        tracing::info!(identity = self.identity, "leading");
    }

    /// Returns how long the present holder's lease still runs.
    async fn try_acquire(
        &mut self,
        seen: &mut Option<(Option<LeaseSpec>, Instant)>,
    ) -> Result<Duration, RequestError> {
        let lease = self.read().await?;
        if seen.as_ref().is_none_or(|(spec, _)| *spec != lease.spec) {
            *seen = Some((lease.spec.clone(), Instant::now()));
        }
        let spec = lease.spec.clone().unwrap_or_default();
        let theirs = spec.lease_duration_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        let age = seen.as_ref().map(|(_, since)| since.elapsed()).unwrap_or_default();
        let theirs = theirs.map_or(self.duration, Duration::from_secs);
        // We saw the last renewal up to a poll late. Its holder stops at two thirds of the lease.
        let remaining = theirs.saturating_sub(age + (POLL * 2).min(theirs / 6));
        if holder(&lease).is_some_and(|holder| holder != self.identity) && !remaining.is_zero() {
            return Ok(remaining);
        }
        let spec = LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: i32::try_from(self.duration.as_secs()).ok(),
            acquire_time: Some(MicroTime(Timestamp::now())),
            lease_transitions: Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1))),
            ..LeaseSpec::default()
        };
        self.renew(Lease { spec: Some(spec), ..lease }).await?;
        Ok(Duration::ZERO)
    }

    /// Returns when we may no longer write: at two thirds of the lease, well before anyone else starts.
    pub async fn keep(&mut self) {
        let mut lease = None;
        while let Some(renewed) = self.renewed {
            let deadline = renewed + self.duration * 2 / 3;
            let renewal = async {
                sleep(self.duration / 8).await;
                let current = match lease.take() {
                    Some(current) => current,
                    None => self.read().await?,
                };
                if holder(&current) != Some(&self.identity) {
                    self.renewed = None;
                    return Ok(None);
                }
                self.renew(current).await.map(Some)
            };
            tokio::select! {
                biased;
                () = sleep_until(deadline) => break,
                result = renewal => match result {
                    Ok::<_, RequestError>(renewed) => lease = renewed,
                    Err(error) => tracing::warn!(%error, "cannot renew the Lease"),
                },
            }
        }
        self.renewed = None;
    }

    /// Lets a standby take over at once. If that fails, the standby waits for the lease to end.
    pub async fn release(self) {
        let release = async || {
            let mut lease = self.read().await?;
            if holder(&lease) == Some(&self.identity) {
                lease.spec.get_or_insert_default().holder_identity = None;
                self.write(&lease).await?;
            }
            Ok::<_, RequestError>(())
        };
        // A renewal that was in flight when we stopped can beat the first attempt.
        if self.renewed.is_some() && release().await.is_err() && release().await.is_err() {
            tracing::warn!("cannot release the Lease");
        }
    }

    async fn renew(&mut self, mut lease: Lease) -> Result<Lease, RequestError> {
        let sent = Instant::now();
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
        let written = self.write(&lease).await?;
        self.renewed = Some(sent);
        Ok(written)
    }

    async fn read(&self) -> Result<Lease, RequestError> {
        match self.call(requests::<Lease>(Some(&self.namespace)).get(&self.name, &Default::default())).await {
            Err(error) if error.code() == Some(404) => {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
                Ok(Lease { metadata, spec: None })
            }
            other => other,
        }
    }

    /// An update also creates a Lease, and unlike a create it can be limited to one name by RBAC.
    async fn write(&self, lease: &Lease) -> Result<Lease, RequestError> {
        let body = serde_json::to_vec(lease).map_err(|_| RequestError::Malformed)?;
        self.call(requests::<Lease>(Some(&self.namespace)).replace(&self.name, &Default::default(), body))
            .await
    }

    /// The call takes no slot, since the Lease must not wait behind writes.
    async fn call(&self, call: Call) -> Result<Lease, RequestError> {
        let answer = self.client.send(call, Disclosure::Full).await;
        serde_json::from_value(answer?).map_err(|_| RequestError::Malformed)
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

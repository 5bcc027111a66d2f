//! Asks the API server whose a token is, and whether that identity may use the publisher's service proxy.
//!
//! Any pod can send tokens, so new ones are rationed by the address that they come from. A token that has been allowed
//! is never rationed, so no flood delays a reader.

use futures::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use http::StatusCode;
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use mesh_api::{Kind, publisher::PROXIED_NAME};
use mesh_common::{
    client::{Client, requests},
    https::Refusal,
};
use mesh_model::base::refusal::Disclosure;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use std::{collections::HashMap, net::IpAddr, sync::Arc, time::Duration};
use tokio::time::Instant;

const MAX_TOKEN: usize = 8 * 1024;
/// The new tokens that are reviewed in one second: from one address, and from all that never had a good one.
pub const PER_ADDRESS: u32 = 4;
pub const FROM_UNKNOWN_ADDRESSES: u32 = 20;
/// For this long, a token that was allowed and its address are not taken for new.
const REMEMBERED: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    Unauthenticated,
    Forbidden,
    /// The API server did not say.
    Unknown,
}

type Ask = Box<dyn Fn(String) -> BoxFuture<'static, Verdict> + Send + Sync>;

#[derive(Clone)]
pub struct Token {
    text: Arc<str>,
    digest: [u8; 32],
}

pub struct Reviewer {
    ask: Ask,
    pub reviews: Counter,
    memory: Mutex<Memory>,
}

struct Memory {
    tokens: HashMap<[u8; 32], Review>,
    /// When each address last had a token allowed.
    good_addresses: HashMap<IpAddr, Instant>,
    second_began: Instant,
    new_tokens: HashMap<IpAddr, u32>,
    from_unknown_addresses: u32,
}

struct Review {
    /// All requests with one token wait for the same answer.
    verdict: Shared<BoxFuture<'static, Verdict>>,
    began: Instant,
    was_allowed: bool,
}

impl Token {
    pub fn new(text: &str) -> Option<Self> {
        (1..=MAX_TOKEN)
            .contains(&text.len())
            .then(|| Self { text: text.into(), digest: Sha256::digest(text).into() })
    }
}

impl Review {
    fn is_fresh(&self) -> bool {
        let seconds = match self.verdict.peek() {
            None => return true,
            // With the API server's own ten seconds and the next sign of life, a revocation takes under a minute.
            Some(Verdict::Allowed) => 15,
            Some(Verdict::Unauthenticated) => 10,
            // A grant may arrive a moment after its token.
            Some(Verdict::Forbidden | Verdict::Unknown) => 1,
        };
        self.began.elapsed() < Duration::from_secs(seconds)
    }

    fn is_of_a_reader(&self) -> bool {
        match self.verdict.peek() {
            Some(Verdict::Allowed) => true,
            Some(Verdict::Unauthenticated | Verdict::Forbidden) => false,
            Some(Verdict::Unknown) | None => self.was_allowed,
        }
    }
}

impl Reviewer {
    pub fn asking(client: Client, namespace: String) -> Self {
        Self::new(Box::new(move |token| {
            let (client, namespace) = (client.clone(), namespace.clone());
            async move { ask(&client, namespace, token).await.unwrap_or(Verdict::Unknown) }.boxed()
        }))
    }

    pub fn new(ask: Ask) -> Self {
        let (tokens, good_addresses, new_tokens) = Default::default();
        let memory = Memory {
            tokens,
            good_addresses,
            second_began: Instant::now(),
            new_tokens,
            from_unknown_addresses: 0,
        };
        Self { ask, reviews: Counter::default(), memory: Mutex::new(memory) }
    }

    pub async fn check(&self, token: &Token, address: IpAddr) -> Result<(), Refusal> {
        let (code, message) = match self.verdict_on(token, address)?.await {
            Verdict::Allowed => {
                self.memory.lock().good_addresses.insert(address, Instant::now());
                return Ok(());
            }
            Verdict::Unauthenticated => (StatusCode::UNAUTHORIZED, "the token is not accepted"),
            Verdict::Forbidden => (StatusCode::FORBIDDEN, "the identity may not get this Service's proxy"),
            Verdict::Unknown => (StatusCode::SERVICE_UNAVAILABLE, "the token cannot be reviewed"),
        };
        Err(Refusal::new(code, message))
    }

    fn verdict_on(
        &self,
        token: &Token,
        address: IpAddr,
    ) -> Result<Shared<BoxFuture<'static, Verdict>>, Refusal> {
        let mut memory = self.memory.lock();
        let was_allowed = match memory.tokens.get(&token.digest) {
            Some(review) if review.is_fresh() => return Ok(review.verdict.clone()),
            Some(review) => review.is_of_a_reader(),
            None => false,
        };
        if !was_allowed && !memory.admit_new_token(address) {
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many new tokens are being tried"));
        }
        self.reviews.inc();
        let verdict = (self.ask)(token.text.to_string()).shared();
        // The review goes on if its caller hangs up, or hanging up would be a way to have one token reviewed for ever.
        tokio::spawn(verdict.clone());
        memory
            .tokens
            .insert(token.digest, Review { verdict: verdict.clone(), began: Instant::now(), was_allowed });
        Ok(verdict)
    }
}

impl Memory {
    fn admit_new_token(&mut self, address: IpAddr) -> bool {
        if self.second_began.elapsed() >= Duration::from_secs(1) {
            (self.second_began, self.from_unknown_addresses) = (Instant::now(), 0);
            self.new_tokens.clear();
            self.tokens.retain(|_, review| {
                review.is_fresh() || (review.is_of_a_reader() && review.began.elapsed() < REMEMBERED)
            });
            self.good_addresses.retain(|_, seen| seen.elapsed() < REMEMBERED);
        }
        let is_unknown = !self.good_addresses.contains_key(&address);
        let from_address = self.new_tokens.get(&address).copied().unwrap_or_default();
        if from_address >= PER_ADDRESS
            || (is_unknown && self.from_unknown_addresses >= FROM_UNKNOWN_ADDRESSES)
        {
            return false;
        }
        self.new_tokens.insert(address, from_address + 1);
        self.from_unknown_addresses += u32::from(is_unknown);
        true
    }
}

async fn ask(client: &Client, namespace: String, token: String) -> Option<Verdict> {
    let spec = TokenReviewSpec { token: Some(token), audiences: None };
    let status = create(client, &TokenReview { spec, ..TokenReview::default() }).await?.status?;
    let (Some(true), Some(user)) = (status.authenticated, status.user) else {
        return Some(Verdict::Unauthenticated);
    };
    let attributes = ResourceAttributes {
        verb: Some("get".into()),
        resource: Some("services".into()),
        subresource: Some("proxy".into()),
        name: Some(PROXIED_NAME.into()),
        namespace: Some(namespace),
        ..ResourceAttributes::default()
    };
    let spec = SubjectAccessReviewSpec {
        user: user.username,
        uid: user.uid,
        groups: user.groups,
        extra: user.extra,
        resource_attributes: Some(attributes),
        non_resource_attributes: None,
    };
    let status =
        create(client, &SubjectAccessReview { spec, ..SubjectAccessReview::default() }).await?.status?;
    Some(if status.allowed { Verdict::Allowed } else { Verdict::Forbidden })
}

async fn create<K: Kind + Serialize + DeserializeOwned>(client: &Client, review: &K) -> Option<K> {
    let call = requests::<K>(None).create(&Default::default(), serde_json::to_vec(review).ok()?);
    let answer = client.text(call, Disclosure::Redacted).await;
    serde_json::from_str(&answer.inspect_err(|error| tracing::warn!(%error, "cannot review a token")).ok()?)
        .ok()
}

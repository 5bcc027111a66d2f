//! Asks the API server whose a token is, and whether that identity may use the publisher's service proxy.
//!
//! Any pod can send tokens, so new ones are rationed by the address that they come from. A token that has been allowed
//! is never rationed, and addresses that have sent a bad one share a ration of their own. So a flood can delay only a
//! new token that comes from the flood's own address.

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
use tokio::{sync::Semaphore, time::Instant};

const MAX_TOKEN: usize = 8 * 1024;
/// The new tokens that are reviewed in one second: from one address, and from all of one [`Standing`] but the good.
pub const PER_ADDRESS: u32 = 4;
pub const FROM_STRANGERS: u32 = 20;
/// For this long, a token that was allowed and its address are not taken for new.
const REMEMBERED: Duration = Duration::from_secs(600);
const MAX_ADDRESSES: usize = 10_000;
/// Requests that wait for the review of a new token, each with its headers. More get 429.
pub const MAX_WAITING: usize = 1024;

/// What an address has sent before.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Standing {
    Good,
    Unknown,
    Bad,
}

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
    waiting: Semaphore,
}

struct Memory {
    tokens: HashMap<[u8; 32], Review>,
    /// With the time of the last verdict.
    addresses: HashMap<IpAddr, (Standing, Instant)>,
    second_began: Instant,
    new_tokens: HashMap<IpAddr, u32>,
    new_tokens_by_standing: HashMap<Standing, u32>,
}

#[derive(Clone)]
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
        let (tokens, addresses, new_tokens, new_tokens_by_standing) = Default::default();
        let memory =
            Memory { tokens, addresses, second_began: Instant::now(), new_tokens, new_tokens_by_standing };
        Self {
            ask,
            reviews: Counter::default(),
            memory: Mutex::new(memory),
            waiting: Semaphore::new(MAX_WAITING),
        }
    }

    pub async fn check(&self, token: &Token, address: IpAddr) -> Result<(), Refusal> {
        let review = self.review_of(token, address)?;
        let must_wait = review.verdict.peek().is_none() && !review.was_allowed;
        let _place =
            must_wait.then(|| self.waiting.try_acquire()).transpose().map_err(|_| too_many_new_tokens())?;
        let verdict = review.verdict.await;
        self.memory.lock().note(address, verdict);
        let (code, message) = match verdict {
            Verdict::Allowed => return Ok(()),
            Verdict::Unauthenticated => (StatusCode::UNAUTHORIZED, "the token is not accepted"),
            Verdict::Forbidden => (StatusCode::FORBIDDEN, "the identity may not get this Service's proxy"),
            Verdict::Unknown => (StatusCode::SERVICE_UNAVAILABLE, "the token cannot be reviewed"),
        };
        Err(Refusal::new(code, message))
    }

    fn review_of(&self, token: &Token, address: IpAddr) -> Result<Review, Refusal> {
        let mut memory = self.memory.lock();
        let was_allowed = match memory.tokens.get(&token.digest) {
            Some(review) if review.is_fresh() => return Ok(review.clone()),
            Some(review) => review.is_of_a_reader(),
            None => false,
        };
        if !was_allowed && !memory.admit_new_token(address) {
            return Err(too_many_new_tokens());
        }
        self.reviews.inc();
        let verdict = (self.ask)(token.text.to_string()).shared();
        // The review goes on if its caller hangs up, or hanging up would be a way to have one token reviewed for ever.
        tokio::spawn(verdict.clone());
        let review = Review { verdict, began: Instant::now(), was_allowed };
        memory.tokens.insert(token.digest, review.clone());
        Ok(review)
    }
}

fn too_many_new_tokens() -> Refusal {
    Refusal::new(StatusCode::TOO_MANY_REQUESTS, "too many new tokens are being tried")
}

impl Memory {
    fn standing(&self, address: IpAddr) -> Standing {
        self.addresses.get(&address).map_or(Standing::Unknown, |(standing, _)| *standing)
    }

    fn note(&mut self, address: IpAddr, verdict: Verdict) {
        let is_stranger = self.standing(address) != Standing::Good && self.addresses.len() < MAX_ADDRESSES;
        let standing = match verdict {
            Verdict::Allowed => Standing::Good,
            Verdict::Unauthenticated if is_stranger => Standing::Bad,
            _ => return,
        };
        self.addresses.insert(address, (standing, Instant::now()));
    }

    fn admit_new_token(&mut self, address: IpAddr) -> bool {
        if self.second_began.elapsed() >= Duration::from_secs(1) {
            self.second_began = Instant::now();
            self.new_tokens_by_standing.clear();
            self.new_tokens.clear();
            self.tokens.retain(|_, review| {
                review.is_fresh() || (review.is_of_a_reader() && review.began.elapsed() < REMEMBERED)
            });
            self.addresses.retain(|_, (_, seen)| seen.elapsed() < REMEMBERED);
        }
        let standing = self.standing(address);
        let from_address = self.new_tokens.get(&address).copied().unwrap_or_default();
        let from_its_kind = self.new_tokens_by_standing.entry(standing).or_default();
        if from_address >= PER_ADDRESS || (standing != Standing::Good && *from_its_kind >= FROM_STRANGERS) {
            return false;
        }
        *from_its_kind += 1;
        self.new_tokens.insert(address, from_address + 1);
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

//! What a token says of itself. Nothing is verified: the claims only describe it, for its own cluster to judge.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde::Deserialize;

#[derive(Default, Deserialize)]
pub struct Claims {
    pub sub: Option<String>,
    nbf: Option<i64>,
    iat: Option<i64>,
    exp: Option<i64>,
}

impl Claims {
    /// A token that is no JWT claims nothing.
    pub fn of(token: &str) -> Self {
        let decode =
            || serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?).ok();
        decode().unwrap_or_default()
    }

    pub fn not_before(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.nbf.or(self.iat)?).ok()
    }

    pub fn not_after(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.exp?).ok()
    }
}

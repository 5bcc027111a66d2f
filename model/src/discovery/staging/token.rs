//! The token that a cluster's managed-serviceaccount agent reports.

use crate::base::jwt::Claims;
use crate::base::{Account, Entry, View, ocm::account::token_expired};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use mesh_api::staged::MAX_KUBECONFIG;
use mesh_api::{Finding, Reason};

/// Larger CA input is refused unread. It could not fit in a kubeconfig anyway.
pub const MAX_CA_INPUT: usize = 64 * 1024;

/// Each field is cut just past the limits, so that an oversized Secret is refused without being kept.
#[derive(PartialEq)]
pub struct TokenSecret {
    token: Vec<u8>,
    ca: Vec<u8>,
}

impl View for TokenSecret {
    type Object = Secret;
    /// A cluster can make each Secret a megabyte.
    const PAGE: u32 = 10;

    fn of(secret: Secret) -> Self {
        let data = secret.data.unwrap_or_default();
        let up_to = |key, limit: usize| {
            data.get(key).into_iter().flat_map(|value| &value.0).take(limit + 1).copied().collect()
        };
        Self { token: up_to("token", MAX_KUBECONFIG), ca: up_to("ca.crt", MAX_CA_INPUT) }
    }
}

pub struct Token<'a> {
    pub bearer: &'a str,
    pub ca: &'a [u8],
    pub not_before: Option<Timestamp>,
    pub not_after: Option<Timestamp>,
    /// The namespace of the token's ServiceAccount.
    pub namespace: Option<String>,
}

impl<'a> Token<'a> {
    pub fn read(
        account: &Entry<Account>,
        secret: Option<&'a TokenSecret>,
        now: Timestamp,
    ) -> Result<Self, Finding> {
        let key = &account.meta.key;
        let status = account.view.as_deref();
        let fix = format!("run `kubectl -n {} delete secret {}` for a new one", key.namespace(), key.name);
        let secret = match secret {
            Some(secret) if !secret.token.is_empty() => secret,
            Some(_) => return Err(Reason::TokenMissing.because(format!("its Secret has no token; {fix}"))),
            None if status.is_some_and(|status| status.expires.is_some()) => {
                return Err(Reason::TokenMissing.because(format!(
                    "Secret {key} is gone; check the managed-serviceaccount agent on the cluster"
                )));
            }
            None => return Err(Reason::Pending.because("waiting for its token")),
        };
        let bearer = (str::from_utf8(&secret.token)
            .ok()
            .filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic())))
        .ok_or_else(|| {
            Reason::TokenInvalid.because(format!("the token has a space, newline or binary data; {fix}"))
        })?;

        let claims = Claims::of(bearer);
        let subject =
            claims.sub.as_deref().and_then(|sub| sub.strip_prefix("system:serviceaccount:")?.split_once(':'));
        if subject.is_some_and(|(_, name)| name != key.name) {
            return Err(Reason::TokenInvalid.because(format!("the token is another ServiceAccount's; {fix}")));
        }
        let not_after = claims.not_after().or(status.and_then(|status| status.expires));
        if let Some(expiry) = not_after.filter(|expiry| *expiry <= now) {
            return Err(token_expired(expiry));
        }
        Ok(Self {
            bearer,
            ca: &secret.ca,
            not_before: claims.not_before().or(status.and_then(|status| status.refreshed)),
            not_after,
            namespace: subject.map(|(namespace, _)| namespace.to_owned()),
        })
    }
}

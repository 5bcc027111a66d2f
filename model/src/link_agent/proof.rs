//! Which ways to reach a source are tried, in which order, and when a failure counts.

use super::gateway::Gateway;
use mesh_api::Serial;
use mesh_api::link::{Credential, Failure};
use serde::{Deserialize, de::IgnoredAny};
use std::time::Duration;

/// A grant may arrive a moment after its token, and that is no cause for alarm.
const FAILURES_TO_REPORT: u32 = 3;
const FIRST_RETRY: Duration = Duration::from_secs(1);

/// A credential with one URL. It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, PartialEq)]
pub struct Access {
    pub serial: Serial,
    pub id: String,
    pub endpoint: Endpoint,
    pub token: String,
}

#[derive(Clone, PartialEq)]
pub struct Endpoint {
    pub url: String,
    pub server_name: Option<String>,
    /// The CAs in DER, or empty for the public CAs.
    pub ca: Vec<u8>,
}

impl Access {
    pub fn new(credential: &Credential, url: &str) -> Self {
        let Credential { serial, id, server_name, ca, token, .. } = credential.clone();
        Self { serial, id, endpoint: Endpoint { url: url.into(), server_name, ca }, token }
    }

    pub fn to_credential(&self) -> Credential {
        let Self { serial, id, endpoint: Endpoint { url, server_name, ca }, token } = self.clone();
        Credential { serial, id, urls: vec![url], server_name, ca, token }
    }
}

pub struct Candidates {
    /// The link works if one of these does. Otherwise the failure of the first is reported.
    pub described: Vec<Access>,
    /// The new token at the last good endpoint, so that a wrong URL and a revocation together cut nothing.
    pub fallback: Option<Access>,
}

pub fn candidates(listed: Option<&Credential>, last_good: Option<&Access>) -> Candidates {
    let Some(listed) = listed else {
        return Candidates { described: last_good.into_iter().cloned().collect(), fallback: None };
    };
    let mut described: Vec<_> = listed.urls.iter().map(|url| Access::new(listed, url)).collect();
    let Some(last_good) = last_good else { return Candidates { described, fallback: None } };
    // The sort is stable, so the others keep the hub's order.
    described.sort_by_key(|access| access.endpoint.url != last_good.endpoint.url);

    let fallback = Access { serial: listed.serial, token: listed.token.clone(), ..last_good.clone() };
    let is_tried_anyway = described.iter().any(|access| access.endpoint == fallback.endpoint);
    if is_tried_anyway || fallback == *last_good {
        return Candidates { described, fallback: None };
    }
    Candidates { described, fallback: Some(fallback) }
}

/// What the probes have shown of one link, since its listed credential last changed.
#[derive(Clone, Default, PartialEq)]
pub struct Findings {
    pub proved: Option<Access>,
    /// `None` until the probes reach a verdict. The last report's verdict stands meanwhile.
    pub verdict: Option<Result<(), Failure>>,
    /// `None` until a check has finished.
    pub gateway: Option<Gateway>,
    failures_in_a_row: u32,
}

impl Findings {
    pub fn record(&mut self, result: Result<(), Failure>) {
        self.failures_in_a_row = if result.is_ok() { 0 } else { self.failures_in_a_row.saturating_add(1) };
        if result.is_ok() || self.failures_in_a_row >= FAILURES_TO_REPORT {
            self.verdict = Some(result);
        }
    }

    /// Whether the very last probe succeeded.
    pub fn works_now(&self) -> bool {
        self.verdict == Some(Ok(())) && self.failures_in_a_row == 0
    }

    pub fn next_probe_in(&self, interval: Duration) -> Duration {
        match self.failures_in_a_row.checked_sub(1) {
            None => interval,
            Some(retries) => FIRST_RETRY.saturating_mul(2_u32.saturating_pow(retries)).min(interval),
        }
    }
}

pub fn check_status(code: u16) -> Result<(), Failure> {
    match code {
        200 => Ok(()),
        401 => Err(Failure::Unauthorized),
        403 => Err(Failure::Forbidden),
        _ => Err(Failure::Other),
    }
}

/// Checks a collection whose CRD may be missing. An API server checks the right before it looks for the CRD.
pub fn check_right(code: u16) -> Result<(), Failure> {
    if matches!(code, 401 | 403) { check_status(code) } else { Ok(()) }
}

/// A login page or a wrong backend also answers 200.
pub fn check_list(body: &[u8]) -> Result<(), Failure> {
    #[derive(Deserialize)]
    struct List {
        kind: String,
        #[serde(rename = "metadata")]
        _metadata: IgnoredAny,
    }
    match serde_json::from_slice::<List>(body) {
        Ok(list) if list.kind.ends_with("List") => Ok(()),
        _ => Err(Failure::Other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn credential(urls: &str, ca: &str, token: &str) -> Credential {
        let urls = urls.split(' ').map(Into::into).collect();
        Credential {
            serial: Serial::default(),
            id: "id".into(),
            urls,
            server_name: None,
            ca: ca.into(),
            token: token.into(),
        }
    }

    #[test]
    fn the_last_good_url_comes_first_if_listed_and_last_if_not() {
        let last_good = Access::new(&credential("b", "ca", "old"), "b");
        let show = |access: &Access| format!("{}:{}", access.endpoint.url, access.token);
        for (listed, described, fallback) in [
            (None, "b:old", None),
            (Some(credential("a b c", "ca", "new")), "b:new a:new c:new", None),
            (Some(credential("a c", "ca", "new")), "a:new c:new", Some("b:new")),
            (Some(credential("b", "wrong", "new")), "b:new", Some("b:new")),
            (Some(credential("a", "ca", "old")), "a:old", None),
        ] {
            let found = candidates(listed.as_ref(), Some(&last_good));
            assert_eq!(found.described.iter().map(show).collect::<Vec<_>>().join(" "), described);
            assert_eq!(found.fallback.as_ref().map(show).as_deref(), fallback);
            assert!(found.fallback.is_none_or(|access| access.endpoint == last_good.endpoint));
        }
    }

    #[test]
    fn the_third_failure_in_a_row_is_the_verdict() {
        let (mut findings, failed) = (Findings::default(), Err(Failure::Forbidden));
        for (result, verdict, wait) in [
            (failed, None, 1),
            (Ok(()), Some(Ok(())), 5),
            (failed, Some(Ok(())), 1),
            (failed, Some(Ok(())), 2),
            (failed, Some(failed), 4),
            (failed, Some(failed), 5),
        ] {
            findings.record(result);
            assert_eq!((findings.verdict, findings.works_now()), (verdict, result.is_ok()));
            assert_eq!(findings.next_probe_in(Duration::from_secs(5)).as_secs(), wait);
        }
    }

    #[test]
    fn an_optional_collection_may_be_missing_but_not_forbidden() {
        let expected = [Ok(()), Ok(()), Err(Failure::Unauthorized), Err(Failure::Forbidden)];
        assert_eq!([200, 404, 401, 403].map(check_right), expected);
    }

    #[test]
    fn only_a_list_proves_a_link() {
        assert_eq!(check_list(br#"{"kind":"PodList","metadata":{},"items":null}"#), Ok(()));
        for body in ["", "<html>", "{}", r#"{"kind":"Status","metadata":{}}"#] {
            assert_eq!(check_list(body.as_bytes()), Err(Failure::Other), "{body}");
        }
    }
}

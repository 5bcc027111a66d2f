//! Which ways to reach a source are tried, in which order, and when a failure counts.

use super::outage::{Attempt, Outage, Pace};
use k8s_openapi::apimachinery::pkg::version::Info;
use mesh_api::Serial;
use mesh_api::link::{Credential, Failure, PublisherAddress, Via};
use serde::{Deserialize, de::IgnoredAny};
use std::time::Duration;

/// A grant may arrive a moment after its token, and that is no cause for alarm.
const FAILURES_TO_REPORT: u32 = 3;
/// A new source's publisher may have its image to pull. It is tried often for about a minute.
const PUBLISHER_FAILURES_TO_REPORT: u32 = 15;
const WHILE_A_PUBLISHER_STARTS: Duration = Duration::from_secs(4);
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
    /// The CAs in DER, or empty for the public CAs. At a publisher's own address, its very certificate.
    pub ca: Vec<u8>,
    pub via: Via,
}

impl Access {
    pub fn new(credential: &Credential, url: &str, via: Via) -> Self {
        let Credential { serial, id, server_name, ca, token, .. } = credential.clone();
        Self { serial, id, endpoint: Endpoint { url: url.into(), server_name, ca, via }, token }
    }

    pub fn to_credential(&self) -> Credential {
        let Self { serial, id, endpoint: Endpoint { url, server_name, ca, via }, token } = self.clone();
        Credential { serial, id, urls: vec![url], server_name, ca, token, via, publisher: None }
    }

    fn at_own_address(credential: &Credential, publisher: &PublisherAddress) -> Self {
        let PublisherAddress { url, certificate } = publisher.clone();
        let endpoint = Endpoint { url, server_name: None, ca: certificate, via: Via::OwnAddress };
        Self { endpoint, ..Self::new(credential, "", Via::OwnAddress) }
    }
}

#[derive(Default)]
pub struct Candidates {
    /// The ways to the publisher. The link works if one of these does. Otherwise the failure of the first is reported.
    pub described: Vec<Access>,
    /// A link of format 2 also works if it can list the API server, until it has proved the publisher once.
    pub unpublished: Vec<Access>,
    /// The new token at the last good endpoint, so that a wrong URL and a revocation together cut nothing.
    pub fallback: Option<Access>,
}

impl Candidates {
    pub fn has_endpoint_of(&self, access: &Access) -> bool {
        self.described.iter().chain(&self.unpublished).any(|candidate| candidate.endpoint == access.endpoint)
    }
}

pub fn candidates(listed: Option<&Credential>, last_good: Option<&Access>) -> Candidates {
    let Some(listed) = listed else {
        return Candidates { described: last_good.into_iter().cloned().collect(), ..Candidates::default() };
    };
    let at_each_url = |via| {
        let mut all: Vec<_> = listed.urls.iter().map(|url| Access::new(listed, url, via)).collect();
        // The sort is stable, so the others keep the hub's order.
        all.sort_by_key(|access| last_good.is_none_or(|good| access.endpoint.url != good.endpoint.url));
        all
    };
    let described = match &listed.publisher {
        Some(publisher) => vec![Access::at_own_address(listed, publisher)],
        None => at_each_url(Via::ServiceProxy),
    };
    let Some(last_good) = last_good else { return Candidates { described, ..Candidates::default() } };
    let unpublished =
        if last_good.endpoint.via == Via::ApiServer { at_each_url(Via::ApiServer) } else { Vec::new() };

    let fallback = Access { serial: listed.serial, token: listed.token.clone(), ..last_good.clone() };
    let candidates = Candidates { described, unpublished, fallback: None };
    let is_needed = !candidates.has_endpoint_of(&fallback) && fallback != *last_good;
    Candidates { fallback: is_needed.then_some(fallback), ..candidates }
}

/// What the probes have shown of one link, since its listed credential last changed.
#[derive(Clone, Default, PartialEq)]
pub struct Findings {
    pub proved: Option<Access>,
    /// `None` until the probes reach a verdict. The last report's verdict stands meanwhile.
    pub verdict: Option<Result<(), Failure>>,
    /// Why the publisher did not work when it was last tried.
    pub publisher_failure: Option<Failure>,
    /// The link has worked at an address that the hub describes, so a failure may be a blip.
    pub has_worked: bool,
    outage: Option<Outage>,
    awaits_publisher: bool,
}

impl Findings {
    pub fn succeed(&mut self) {
        (self.verdict, self.has_worked, self.outage, self.awaits_publisher) =
            (Some(Ok(())), true, None, false);
    }

    pub fn fail(&mut self, failure: Failure, attempt: Attempt, pace: Pace) {
        let outage = *self.outage.insert(Outage::after(self.outage, attempt));
        let is_new = self.verdict.is_none() && failure == Failure::Publisher;
        self.awaits_publisher = is_new && !self.has_worked && outage.failures < PUBLISHER_FAILURES_TO_REPORT;
        let counts = match self.has_worked {
            true => outage.is_lasting(pace),
            false => outage.failures >= FAILURES_TO_REPORT && !self.awaits_publisher,
        };
        if counts {
            self.verdict = Some(Err(failure));
        }
    }

    /// Whether the very last probe succeeded.
    pub fn works_now(&self) -> bool {
        self.verdict == Some(Ok(())) && self.outage.is_none()
    }

    pub fn next_probe_in(&self, pace: Pace) -> Duration {
        let Some(outage) = self.outage else { return pace.interval };
        let longest = match self.verdict {
            Some(Err(_)) => pace.interval,
            _ if self.awaits_publisher => pace.interval.min(WHILE_A_PUBLISHER_STARTS),
            _ => pace.recheck().max(FIRST_RETRY),
        };
        FIRST_RETRY.saturating_mul(2_u32.saturating_pow(outage.failures - 1)).min(longest)
    }
}

/// A firewall's own refusal is a page of text, where an API server and a publisher send a Status.
pub fn check_status(code: u16, content_type: &str) -> Result<(), Failure> {
    let is_a_status = content_type.starts_with("application/");
    match code {
        200 => Ok(()),
        401 if is_a_status => Err(Failure::Unauthorized),
        403 if is_a_status => Err(Failure::Forbidden),
        429 => Err(Failure::Throttled),
        500.. => Err(Failure::ServerError),
        _ => Err(Failure::Other),
    }
}

/// Whether this is an API server's answer to `/version`.
pub fn is_a_version(body: &[u8]) -> bool {
    serde_json::from_slice::<Info>(body).is_ok_and(|info| !info.git_version.is_empty())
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
            via: Via::default(),
            publisher: None,
        }
    }

    #[test]
    fn the_last_good_url_comes_first_if_listed_and_last_if_not() {
        let last_good = Access::new(&credential("b", "ca", "old"), "b", Via::ServiceProxy);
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

    /// The seconds until the verdict with default settings, if each probe fails after `timeout` seconds.
    fn seconds_to_report(mut findings: Findings, failure: Failure, timeout: u64) -> u64 {
        let (pace, start) = (Pace { interval: Duration::from_secs(60) }, std::time::Instant::now());
        let mut began = start;
        loop {
            let ended = began + Duration::from_secs(timeout);
            findings.fail(failure, Attempt { began, ended }, pace);
            assert!(!findings.works_now());
            if findings.verdict == Some(Err(failure)) {
                return (ended - start).as_secs();
            }
            began = ended + findings.next_probe_in(pace);
        }
    }

    #[test]
    fn a_new_link_fails_at_the_third_try_unless_its_publisher_may_be_starting() {
        assert_eq!(seconds_to_report(Findings::default(), Failure::Forbidden, 0), 3);
        assert_eq!(seconds_to_report(Findings::default(), Failure::Publisher, 0), 51);
    }

    #[test]
    fn a_link_that_has_worked_outlasts_a_blip_and_is_reported_within_a_minute() {
        let mut findings = Findings::default();
        findings.succeed();
        for timeout in [0, 1, 5, 10, 20, 28] {
            let seconds = seconds_to_report(findings.clone(), Failure::Timeout, timeout);
            assert!((40..=60).contains(&seconds), "{seconds} s with {timeout}");
        }
    }

    #[test]
    fn each_status_has_its_own_word() {
        for (code, content_type, failure) in [
            (401, "application/json", Failure::Unauthorized),
            (403, "application/vnd.kubernetes.protobuf", Failure::Forbidden),
            (403, "text/html", Failure::Other),
            (404, "application/json", Failure::Other),
            (429, "", Failure::Throttled),
            (502, "text/html", Failure::ServerError),
        ] {
            assert_eq!(check_status(code, content_type), Err(failure));
        }
    }

    #[test]
    fn only_a_link_that_has_never_proved_the_publisher_may_list_the_api_server() {
        let mut listed = credential("a", "ca", "new");
        let ways = |listed: &Credential, last_good: Option<Via>| {
            let last_good = last_good.map(|via| Access::new(&credential("a", "ca", "old"), "a", via));
            let found = candidates(Some(listed), last_good.as_ref());
            let all = found.described.into_iter().chain(found.unpublished).chain(found.fallback);
            all.map(|access| access.endpoint.via).collect::<Vec<_>>()
        };
        assert_eq!(ways(&listed, None), [Via::ServiceProxy]);
        assert_eq!(ways(&listed, Some(Via::ServiceProxy)), [Via::ServiceProxy]);
        assert_eq!(ways(&listed, Some(Via::ApiServer)), [Via::ServiceProxy, Via::ApiServer]);
        listed.publisher = Some(PublisherAddress { url: "own".into(), certificate: vec![1] });
        assert_eq!(ways(&listed, None), [Via::OwnAddress]);
        assert_eq!(ways(&listed, Some(Via::ServiceProxy)), [Via::OwnAddress, Via::ServiceProxy]);
    }

    #[test]
    fn only_a_list_proves_a_link() {
        assert_eq!(check_list(br#"{"kind":"PodList","metadata":{},"items":null}"#), Ok(()));
        for body in ["", "<html>", "{}", r#"{"kind":"Status","metadata":{}}"#] {
            assert_eq!(check_list(body.as_bytes()), Err(Failure::Other), "{body}");
        }
    }
}

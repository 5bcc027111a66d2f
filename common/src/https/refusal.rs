//! A server's own error, in the form that Kubernetes clients read.

use super::Streamed;
use http::{
    HeaderValue, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    pub code: StatusCode,
    message: String,
    /// client-go then tries again each second, ten times. Otherwise it backs off.
    passes_soon: bool,
}

impl Refusal {
    pub fn new(code: StatusCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), passes_soon: false }
    }

    pub fn too_many_requests() -> Self {
        Self { passes_soon: true, ..Self::new(StatusCode::TOO_MANY_REQUESTS, "too many requests are open") }
    }

    pub fn to_status(&self, server: &str) -> Status {
        let reason = match self.code.as_u16() {
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "NotFound",
            405 => "MethodNotAllowed",
            410 => "Expired",
            429 => "TooManyRequests",
            503 => "ServiceUnavailable",
            504 => "Timeout",
            500.. => "InternalError",
            _ => "BadRequest",
        };
        Status {
            code: Some(self.code.as_u16().into()),
            message: Some(format!("{server}: {}", self.message)),
            reason: Some(reason.into()),
            status: Some("Failure".into()),
            ..Status::default()
        }
    }

    pub(super) fn to_response(&self, server: &str) -> Response<Streamed> {
        let body = serde_json::to_vec(&self.to_status(server)).unwrap_or_default();
        let mut response = Response::new(Streamed::whole(body.into()));
        *response.status_mut() = self.code;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if self.passes_soon {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

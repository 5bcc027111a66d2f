//! The relay's own answers, in the form that Kubernetes clients read.

use http::{
    HeaderValue, Response, StatusCode,
    header::{CONTENT_TYPE, RETRY_AFTER},
};
use http_body_util::Full;
use hyper::body::Bytes;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use mesh_api::link::Failure;

#[derive(Clone, Copy)]
pub enum Refusal {
    NoToken,
    UriTooLong,
    HeadersTooLarge,
    NotGet,
    UnlistedPath,
    UnknownSource,
    TooManyRequests,
    Redirected,
    Unreachable(Failure),
}

impl Refusal {
    pub fn to_response(self) -> Response<Full<Bytes>> {
        let (code, reason, message) = self.describe();
        let message = match self {
            Self::Unreachable(failure) => format!("link-agent: {message}: {}", <&str>::from(failure)),
            _ => format!("link-agent: {message}"),
        };
        let status = Status {
            code: Some(code.as_u16().into()),
            message: Some(message),
            reason: Some(reason.into()),
            status: Some("Failure".into()),
            ..Status::default()
        };
        let mut response = Response::new(Full::from(serde_json::to_vec(&status).unwrap_or_default()));
        *response.status_mut() = code;
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        if code == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }

    fn describe(self) -> (StatusCode, &'static str, &'static str) {
        match self {
            Self::NoToken => (StatusCode::UNAUTHORIZED, "Unauthorized", "the relay's token is needed"),
            Self::UriTooLong => (StatusCode::URI_TOO_LONG, "BadRequest", "the URI is too long"),
            Self::HeadersTooLarge => {
                (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "BadRequest", "the headers are too large")
            }
            Self::NotGet => (StatusCode::METHOD_NOT_ALLOWED, "MethodNotAllowed", "only GET is relayed"),
            Self::UnlistedPath => (StatusCode::FORBIDDEN, "Forbidden", "this path is not relayed"),
            Self::UnknownSource => (StatusCode::NOT_FOUND, "NotFound", "there is no link to this cluster"),
            Self::TooManyRequests => {
                (StatusCode::TOO_MANY_REQUESTS, "TooManyRequests", "too many requests are open")
            }
            Self::Redirected => {
                (StatusCode::BAD_GATEWAY, "InternalError", "the source answered with a redirect")
            }
            Self::Unreachable(Failure::Timeout) => {
                (StatusCode::GATEWAY_TIMEOUT, "Timeout", "cannot reach the source")
            }
            Self::Unreachable(_) => (StatusCode::BAD_GATEWAY, "InternalError", "cannot reach the source"),
        }
    }
}

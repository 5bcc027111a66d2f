//! Why a request failed, in words that are safe to show.

use mesh_model::base::refusal::{Disclosure, Refusal};
use std::error::Error;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RequestError {
    #[error("{refusal}")]
    Refused { code: u16, refusal: Refusal },
    #[error("the API server did not answer in time")]
    Timeout,
    #[error("{0}, and the last try was cut short")]
    TimeoutAfterRefusal(Refusal),
    #[error("the API server cannot be reached: {0}")]
    Transport(String),
    #[error("the API server's answer cannot be decoded")]
    Malformed,
    #[error("the process is stopping")]
    Stopping,
}

impl RequestError {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }

    pub fn refused(code: u16, message: &str, disclosure: Disclosure) -> Self {
        Self::Refused { code, refusal: Refusal::with_code(code, message, disclosure) }
    }

    /// Whether nobody needs to hear of it: the object has changed meanwhile, or the process is ending.
    pub fn is_routine(&self) -> bool {
        matches!(self, Self::Refused { code: 404 | 409, .. } | Self::Stopping)
    }

    /// Whether a write that failed so may have been made all the same.
    pub fn outcome_is_unknown(&self) -> bool {
        matches!(
            self,
            Self::Timeout
                | Self::TimeoutAfterRefusal(_)
                | Self::Transport(_)
                | Self::Malformed
                | Self::Refused { code: 500.., .. }
        )
    }
}

impl From<kube::Error> for RequestError {
    /// This conversion redacts nothing, so it is only for requests that send no object.
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::refused(status.code, &status.message, Disclosure::Full),
            kube::Error::SerdeError(_) | kube::Error::FromUtf8(_) => Self::Malformed,
            other => {
                let mut root: &dyn Error = &other;
                while let Some(source) = root.source() {
                    root = source;
                }
                Self::Transport(root.to_string())
            }
        }
    }
}

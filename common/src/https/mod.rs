//! The server that the link agent's relay and the publisher share. Both answer GET as an API server does, to callers
//! that show a token, and any pod can connect to either. [`dialer`] and [`verifier`] let a client connect as kubectl does.

mod body;
pub mod dialer;
mod exchange;
pub mod limits;
mod refusal;
mod server;
pub mod tls;
mod unauthenticated;
pub mod verifier;

pub use body::{Broken, Feed, Streamed};
pub use refusal::Refusal;
pub use server::{Caller, Handler, serve};

//! The server that istiod takes for its peers' API servers. It streams bytes, and decodes none.

mod body;
mod forward;
mod limits;
mod refusal;
mod routes;
mod server;
mod unauthenticated;

pub use routes::Relay;
pub use server::serve;

#[cfg(test)]
mod tests;

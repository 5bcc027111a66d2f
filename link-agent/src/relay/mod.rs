//! The server that istiod takes for its peers' API servers. It streams bytes, and decodes none.

mod body;
mod forward;
mod lane;
mod limits;
mod open_request;
mod routes;

pub use routes::Relay;

#[cfg(test)]
mod tests;

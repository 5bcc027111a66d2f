//! What an issuer put in a Certificate's Secret. It is checked once, when it enters the cache.

use super::certificate::Requested;
use crate::base::{Managed, Meta, View, authority::Authority, staged::SecretBody};
use k8s_openapi::api::core::v1::Secret;
use mesh_api::MeshKey;

#[derive(PartialEq)]
pub struct Issued(pub Result<Authority, &'static str>);

impl View for Issued {
    type Object = Secret;
    /// A cluster can label any Secret in its namespace as one of these, and make each a megabyte.
    const PAGE: u32 = 10;

    fn of(secret: Secret) -> Self {
        Self(Authority::read(&secret.data.unwrap_or_default()))
    }
}

impl Managed for Issued {
    type Body = SecretBody;

    fn is_named_for(meta: &Meta, mesh: &MeshKey) -> bool {
        Requested::is_named_for(meta, mesh)
    }

    fn holds_credentials(&self) -> bool {
        true
    }
}

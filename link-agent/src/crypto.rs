//! The one provider of TLS and of random bytes.

use rustls::crypto::{CryptoProvider, ring};
use std::sync::Arc;

#[allow(deprecated, reason = "ring has no post-quantum algorithms, but kube and rcgen use it too")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

//! What a mesh installs on its clusters: the [`operator`], and through it [`istio`] with its gateway.

pub mod istio;
pub mod operator;

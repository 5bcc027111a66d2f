//! How OCM's work agent behaves, as pure functions. The simulations and the sandbox both run on this.

pub mod feedback;

//! How each reader's istiod gets to see its sources.
//!
//! | A token's way | Controller | Module |
//! |---|---|---|
//! | A source gets an identity, whose token OCM puts on the hub | msa | [`accounts`] |
//! | The identity gets its rights on the source | rbac | [`grants`] |
//! | The token is checked, and staged with the source's URL and CA | secret | [`staging`] |
//! | The source gets a [`publisher`], which serves whoever has that token | manifestwork | [`delivery`] |
//! | Each reader gets it as a link for its [`agent`], or as a direct secret | manifestwork | [`delivery`] |
//!
//! All four have a part in [`revocation`] and in [`mode_change`]. [`pacing`] says why a token waits on its way.

pub mod accounts;
pub mod agent;
pub mod delivery;
pub mod grants;
pub mod mode_change;
pub mod pacing;
pub mod prerequisites;
pub mod publisher;
pub mod revocation;
pub mod staging;

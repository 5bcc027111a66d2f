//! What is decided. Time and objects come in as values, and decisions go out as values, so nothing here
//! needs a server to be tested.
//!
//! Each controller's decisions are one function, `plan`, from a [`Pass`](pass::Pass) and a snapshot of its
//! objects to the writes that are due and a [`Report`](status::Report):
//!
//! | Module | Controller | Decides |
//! |---|---|---|
//! | [`accounts`] | msa | Each source's ManagedServiceAccounts |
//! | [`grants`] | rbac | Their rights |
//! | [`staging`] | secret | Remote secrets and CAs |
//! | [`delivery`] | manifestwork | The works that carry those, the operator, and `Ready` |
//!
//! All four share [`membership`] and [`withdrawal`], and each has a part in [`revocation`] and in [`mode_change`].
//! The last two run a [`root_rotation`], and the last one each [`rollout`].

pub mod accounts;
pub mod agent;
pub mod cause;
pub mod certificates;
pub mod delivery;
#[cfg(test)]
mod fixture;
pub mod fleet;
pub mod grants;
mod kubeconfig;
pub mod member_list;
pub mod membership;
pub mod mesh;
pub mod mode_change;
pub mod object;
pub mod ocm;
pub mod pass;
pub mod prerequisites;
pub mod preview;
pub mod revocation;
pub mod rollout;
pub mod root_rotation;
pub mod staged;
pub mod staging;
#[cfg(any(test, feature = "standin"))]
pub mod standin;
pub mod status;
pub mod unknown_fields;
pub mod withdrawal;
mod x509;

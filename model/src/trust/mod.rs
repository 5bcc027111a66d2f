//! Each cluster's CA.
//!
//! secret-controller has the CA issued and stages it ([`issuance`]), and manifestwork-controller delivers it as the
//! Secret [`cacerts`]. Both have a part in a [`root_rotation`]. A cluster whose CA is no longer renewed
//! moves to its [`own_root`].

pub mod cacerts;
pub mod issuance;
pub mod own_root;
pub mod root_rotation;

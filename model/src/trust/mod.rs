//! Each cluster's CA.
//!
//! secret-controller has the CA issued and stages it ([`issuance`]), and manifestwork-controller delivers it as the
//! Secret [`cacerts`]. Both have a part in a [`root_rotation`].

pub mod cacerts;
pub mod issuance;
pub mod root_rotation;

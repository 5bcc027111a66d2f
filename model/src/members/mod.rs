//! Who is in a mesh. All four controllers decide it in the same way, from the same objects.
//!
//! [`membership`] starts from the clusters that a mesh selects, leaves out those that another mesh has, and adds
//! those that await their [`withdrawal`]. The outcome is the [`Pass`] that every plan starts from.

pub mod affected;
mod conflicts;
pub mod deletion;
pub mod fleet;
mod ignored_settings;
mod links;
mod member;
pub mod membership;
pub mod own_objects;
pub mod pass;
pub mod preview;
pub mod roster_plan;
mod selection;
pub mod set;
pub mod settings;
pub mod stored_roster;
pub mod terms;
pub mod withdrawal;

pub use fleet::Fleet;
pub use member::Member;
pub use membership::{Membership, Memberships};
pub use pass::Pass;
pub use selection::MAX_MEMBERS;

//! Objects on the hub, as decisions see them and as they ask for them.

mod applied;
mod changes;
mod desired;
mod entries;
mod entry;

pub use applied::{Applied, Body};
pub use changes::{Changes, Live, Mutation, Obstacle, Unwritten, Writes, Written};
pub use desired::{Desired, Managed, Owner};
pub use entries::Entries;
pub use entry::{Entry, Meta, View};

#[cfg(test)]
mod tests;

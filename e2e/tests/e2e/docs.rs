//! The manual names everything that a user can meet.

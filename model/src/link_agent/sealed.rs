//! A Secret from the hub, whose sealed values are opened once.

use crate::base::staged::Data;
use mesh_api::link::{Recipient, SealingKey};
use std::sync::OnceLock;

pub struct Sealed<T> {
    data: Data,
    recipient: Option<Recipient>,
    read: fn(&Data) -> T,
    opened: OnceLock<T>,
    unopened: OnceLock<T>,
}

impl<T> PartialEq for Sealed<T> {
    fn eq(&self, other: &Self) -> bool {
        self.data == other.data
    }
}

impl<T> Sealed<T> {
    pub fn new(data: Data, read: fn(&Data) -> T) -> Self {
        Self {
            recipient: Recipient::of(&data),
            data,
            read,
            opened: OnceLock::new(),
            unopened: OnceLock::new(),
        }
    }

    /// Without the key that the Secret was sealed to, its sealed values are left out.
    pub fn read(&self, key: Option<&SealingKey>) -> &T {
        match key.filter(|key| Some(key.recipient) == self.recipient) {
            Some(key) => self.opened.get_or_init(|| (self.read)(&key.open(&self.data))),
            None => self.unopened.get_or_init(|| (self.read)(&self.data)),
        }
    }
}

//! Stand-ins for content that is too large or too secret to keep.

use serde::{Serialize, Serializer};
use sha2::{Digest as _, Sha256};
use std::io;

/// The first 128 bits of a SHA-256.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Digest([u8; 16]);

impl Digest {
    /// Digests the JSON form, which is canonical because every map we use is sorted.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        let mut sink = Sink(Sha256::new());
        // The sink takes everything, and no type here has keys that JSON cannot write.
        let _ = serde_json::to_writer(&mut sink, value);
        let mut short = [0; 16];
        short.copy_from_slice(&sink.0.finalize()[..16]);
        Self(short)
    }

    /// A digest of both, in any order. It lets a whole be digested from parts that were digested before.
    pub fn and(self, other: Self) -> Self {
        Self(u128::from_be_bytes(self.0).wrapping_add(u128::from_be_bytes(other.0)).to_be_bytes())
    }

    /// Sixteen hex digits, for names and label values.
    pub fn short(&self) -> String {
        hex::encode(&self.0[..8])
    }
}

impl Serialize for Digest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u128(u128::from_be_bytes(self.0))
    }
}

struct Sink(Sha256);

impl io::Write for Sink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

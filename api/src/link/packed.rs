//! The bytes that are sealed: a map of texts, in postcard's format.
//!
//! A token is already base64, and a work would hold it in base64 again. So its parts are decoded first, which saves
//! the hub an eighth of each link. Compression would save more, but its length tells of one token to whoever
//! chooses another.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The order of the variants is part of the format.
#[derive(Serialize, Deserialize)]
enum Packed {
    Text(String),
    /// What is between the dots of a JSON Web Token.
    Base64Parts(Vec<Vec<u8>>),
}

impl Packed {
    /// The decoder accepts only what the encoder would write, so nothing is lost.
    fn of(text: &str) -> Self {
        let parts: Result<_, _> = text.split('.').map(|part| BASE64_URL_SAFE_NO_PAD.decode(part)).collect();
        parts.map_or_else(|_| Self::Text(text.into()), Self::Base64Parts)
    }

    fn into_text(self) -> String {
        match self {
            Self::Text(text) => text,
            Self::Base64Parts(parts) => {
                parts.iter().map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).collect::<Vec<_>>().join(".")
            }
        }
    }
}

pub fn pack(values: &BTreeMap<&str, &str>) -> Option<Vec<u8>> {
    let packed: BTreeMap<_, _> = values.iter().map(|(key, text)| (key, Packed::of(text))).collect();
    postcard::to_allocvec(&packed).ok()
}

pub fn unpack(bytes: &[u8]) -> Option<BTreeMap<String, String>> {
    let packed: BTreeMap<String, Packed> = postcard::from_bytes(bytes).ok()?;
    Some(packed.into_iter().map(|(key, value)| (key, value.into_text())).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_stays_the_same_across_releases() {
        let packed = pack(&[("a", "YWJj.ZA"), ("b", "x y")].into()).unwrap();
        assert_eq!(packed, b"\x02\x01a\x01\x02\x03abc\x01d\x01b\x00\x03x y");
    }

    #[test]
    fn any_text_comes_back_as_it_was() {
        for text in ["", ".", "YWJj..ZA.", "ZB", "ZA==", "Z", "ZA\n", "a+/b", "-----BEGIN é"] {
            assert_eq!(unpack(&pack(&[("key", text)].into()).unwrap()).unwrap()["key"], text);
        }
    }
}

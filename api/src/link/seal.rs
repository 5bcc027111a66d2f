//! Keeps tokens and keys out of the works, which many people may read and OpenShift cannot encrypt.
//!
//! They are sealed to a key that the link agent made, with HPKE (RFC 9180) in base mode: X25519, HKDF-SHA256 and
//! ChaCha20-Poly1305. A Secret with sealed values has these keys beside its others:
//!
//! | Key | Value |
//! |---|---|
//! | `_sealed` | The encapsulated key, then the ciphertext of all the sealed keys and values, [packed](super::packed) |
//! | `_sealed-to` | The [`Recipient`], in JSON |
//! | `<key>.digest` | For each sealed key, a digest of its value |
//!
//! Each sealing gives other bytes, so `_sealed` is never compared. The other two show whether anything changed.

use super::packed::{pack, unpack};
use hpke::{
    Deserializable, Kem as _, OpModeR, OpModeS, Serializable, aead::ChaCha20Poly1305, kdf::HkdfSha256,
    kem::X25519HkdfSha256,
};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const SEALED: &str = "_sealed";
pub const SEALED_TO: &str = "_sealed-to";

const INFO: &[u8] = b"multicluster-mesh sealed values v1";
const KEY_BYTES: usize = 32;
const PRIVATE_KEY: &str = "key";
const RECIPIENT: &str = "recipient";

type Kem = X25519HkdfSha256;
type Data = BTreeMap<String, ByteString>;

/// The public half of an agent's key, as it reports it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Recipient {
    #[serde(with = "hex")]
    key: [u8; KEY_BYTES],
    /// [`AgentConfig::renew_key_after`](super::AgentConfig::renew_key_after), as it was when the key was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    made_after: Option<Timestamp>,
}

/// It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, PartialEq)]
pub struct SealingKey {
    private: Vec<u8>,
    pub recipient: Recipient,
}

impl Recipient {
    /// Whom the values in this Secret are sealed to.
    pub fn of(data: &Data) -> Option<Self> {
        serde_json::from_slice(&data.get(SEALED_TO)?.0).ok()
    }

    pub fn to_json(self) -> ByteString {
        ByteString(serde_json::to_vec(&self).unwrap_or_default())
    }

    /// Whether the key was made after its cluster's peers could last read Secrets there.
    pub fn is_fresh(&self, renew_after: Option<Timestamp>) -> bool {
        match (renew_after, self.made_after) {
            (None, _) => true,
            (Some(_), None) => false,
            (Some(due), Some(made_after)) => due <= made_after,
        }
    }

    /// `None` for a key that no agent would make, such as zero.
    pub fn seal(&self, values: &BTreeMap<&str, &str>) -> Option<Vec<u8>> {
        let key = Deserializable::from_bytes(&self.key).ok()?;
        let plaintext = pack(values)?;
        let (encapsulated, ciphertext) = hpke::single_shot_seal::<ChaCha20Poly1305, HkdfSha256, Kem>(
            &OpModeS::Base,
            &key,
            INFO,
            &plaintext,
            &[],
        )
        .ok()?;
        Some([&encapsulated.to_bytes()[..], &ciphertext].concat())
    }
}

impl SealingKey {
    pub fn generate(made_after: Option<Timestamp>) -> Self {
        let (private, public) = Kem::gen_keypair();
        Self {
            private: private.to_bytes().to_vec(),
            recipient: Recipient { key: public.to_bytes().into(), made_after },
        }
    }

    /// `None` unless both halves are there and belong together.
    pub fn from_data(data: &Data) -> Option<Self> {
        let private = data.get(PRIVATE_KEY)?.0.clone();
        let recipient: Recipient = serde_json::from_slice(&data.get(RECIPIENT)?.0).ok()?;
        let public = Kem::sk_to_pk(&Deserializable::from_bytes(&private).ok()?);
        (public.to_bytes()[..] == recipient.key).then_some(Self { private, recipient })
    }

    pub fn to_data(&self) -> Data {
        [(PRIVATE_KEY.into(), ByteString(self.private.clone())), (RECIPIENT.into(), self.recipient.to_json())]
            .into()
    }

    /// The Secret's data with its sealed values. Those are left out if they were sealed to another key.
    pub fn open(&self, data: &Data) -> Data {
        let values = data.get(SEALED).and_then(|sealed| self.decrypt(&sealed.0)).unwrap_or_default();
        let opened = values.into_iter().map(|(key, value)| (key, ByteString(value.into_bytes())));
        data.clone().into_iter().chain(opened).collect()
    }

    fn decrypt(&self, sealed: &[u8]) -> Option<BTreeMap<String, String>> {
        let (encapsulated, ciphertext) = sealed.split_at_checked(KEY_BYTES)?;
        let plaintext = hpke::single_shot_open::<ChaCha20Poly1305, HkdfSha256, Kem>(
            &OpModeR::Base,
            &Deserializable::from_bytes(&self.private).ok()?,
            &Deserializable::from_bytes(encapsulated).ok()?,
            INFO,
            ciphertext,
            &[],
        );
        unpack(&plaintext.ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_recipient_opens_an_unchanged_value() {
        let key = SealingKey::from_data(&SealingKey::generate(None).to_data()).unwrap();
        let sealed = key.recipient.seal(&[("token", "secret")].into()).unwrap();
        let open = |key: &SealingKey, sealed: &[u8]| {
            key.open(&[(SEALED.into(), ByteString(sealed.into()))].into()).remove("token")
        };
        assert_eq!(open(&key, &sealed), Some(ByteString("secret".into())));
        assert_eq!(open(&SealingKey::generate(None), &sealed), None);
        for length in [0, KEY_BYTES, sealed.len() - 1] {
            assert_eq!(open(&key, &sealed[..length]), None);
        }
        assert_eq!(Recipient { key: [0; KEY_BYTES], made_after: None }.seal(&BTreeMap::new()), None);
    }

    #[test]
    fn halves_of_two_keys_are_no_key() {
        let mut data = SealingKey::generate(None).to_data();
        data.insert(RECIPIENT.into(), SealingKey::generate(None).recipient.to_json());
        assert!(SealingKey::from_data(&data).is_none());
    }
}

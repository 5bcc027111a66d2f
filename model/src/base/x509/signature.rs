//! Whether a key signed a certificate, with an algorithm that Go accepts.

use p384::ecdsa::signature::hazmat::PrehashVerifier;
use rustls::pki_types::{InvalidSignature, SignatureVerificationAlgorithm, alg_id};
use sha2::{Digest, Sha256, Sha384, Sha512};
use x509_parser::{
    oid_registry::{
        OID_EC_P256, OID_KEY_TYPE_EC_PUBLIC_KEY, OID_NIST_EC_P384, OID_NIST_EC_P521, OID_NIST_HASH_SHA256,
        OID_NIST_HASH_SHA384, OID_NIST_HASH_SHA512, OID_PKCS1_RSAENCRYPTION, OID_SIG_ED25519,
    },
    prelude::{AlgorithmIdentifier, SubjectPublicKeyInfo, X509Certificate},
    public_key::PublicKey,
    signature_algorithm::RsaSsaPssParams,
};

const WEAK: &str = "a certificate in its chain is signed with SHA-1 or MD5, which istiod refuses: \
                    have it signed with SHA-256";
const UNKNOWN_ALGORITHM: &str = "its chain has a signature that istiod cannot check: \
                                 use RSA or ECDSA with SHA-256, SHA-384 or SHA-512";
const UNKNOWN_PSS: &str = "its chain has an RSA-PSS signature that istiod cannot check: \
                           use SHA-256, SHA-384 or SHA-512 throughout, and a salt as long as the hash";
const UNKNOWN_KEY: &str = "an issuer in its chain has a key that is not supported: \
                           use plain RSA of 2,048 to 8,192 bits, P-256, P-384, P-521 or Ed25519";

pub enum Verdict {
    Good,
    /// Another key made the signature.
    Wrong,
    Refused(&'static str),
}

#[derive(Clone, Copy)]
enum Algorithm {
    Rsa,
    Ecdsa(Hash),
    Ed25519,
}

#[derive(Clone, Copy, Debug)]
enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

#[derive(Clone, Copy, Debug)]
enum Key {
    Rsa,
    P256,
    P384,
    P521,
    Ed25519,
}

pub fn check(certificate: &X509Certificate, signer: &SubjectPublicKeyInfo) -> Verdict {
    let algorithm = match Algorithm::of(&certificate.signature_algorithm) {
        Ok(algorithm) => algorithm,
        Err(cause) => return Verdict::Refused(cause),
    };
    let Some(key) = Key::of(signer) else { return Verdict::Refused(UNKNOWN_KEY) };
    let is_good = match (key, algorithm) {
        (Key::Rsa, Algorithm::Rsa)
        | (Key::P256 | Key::P384, Algorithm::Ecdsa(Hash::Sha256 | Hash::Sha384))
        | (Key::Ed25519, Algorithm::Ed25519) => certificate.verify_signature(Some(signer)).is_ok(),
        (_, Algorithm::Ecdsa(hash)) => {
            let digest = hash.digest(certificate.tbs_certificate.as_ref());
            verify_ecdsa(key, &signer.subject_public_key.data, &digest, &certificate.signature_value.data)
                .is_ok()
        }
        _ => false,
    };
    if is_good { Verdict::Good } else { Verdict::Wrong }
}

/// Verifies what ring lacks, which is P-521 and ECDSA with SHA-512.
fn verify_ecdsa(key: Key, point: &[u8], digest: &[u8], signature: &[u8]) -> Result<(), p384::ecdsa::Error> {
    match key {
        Key::P256 => p256::ecdsa::VerifyingKey::from_sec1_bytes(point)?
            .verify_prehash(digest, &p256::ecdsa::Signature::from_der(signature)?),
        Key::P384 => p384::ecdsa::VerifyingKey::from_sec1_bytes(point)?
            .verify_prehash(digest, &p384::ecdsa::Signature::from_der(signature)?),
        Key::P521 => p521::ecdsa::VerifyingKey::from_sec1_bytes(point)?
            .verify_prehash(digest, &p521::ecdsa::Signature::from_der(signature)?),
        Key::Rsa | Key::Ed25519 => Err(p384::ecdsa::Error::new()),
    }
}

/// An algorithm that Go has and ring lacks, for rustls.
#[derive(Debug)]
pub struct Ecdsa(Key, Hash);

pub static P521_WITH_SHA512: Ecdsa = Ecdsa(Key::P521, Hash::Sha512);
pub static BEYOND_RING: [&dyn SignatureVerificationAlgorithm; 5] = [
    &Ecdsa(Key::P256, Hash::Sha512),
    &Ecdsa(Key::P384, Hash::Sha512),
    &Ecdsa(Key::P521, Hash::Sha256),
    &Ecdsa(Key::P521, Hash::Sha384),
    &P521_WITH_SHA512,
];

impl SignatureVerificationAlgorithm for Ecdsa {
    fn verify_signature(
        &self,
        point: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        verify_ecdsa(self.0, point, &self.1.digest(message), signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> alg_id::AlgorithmIdentifier {
        match self.0 {
            Key::P256 => alg_id::ECDSA_P256,
            Key::P384 => alg_id::ECDSA_P384,
            Key::P521 => alg_id::ECDSA_P521,
            Key::Rsa => alg_id::RSA_ENCRYPTION,
            Key::Ed25519 => alg_id::ED25519,
        }
    }

    fn signature_alg_id(&self) -> alg_id::AlgorithmIdentifier {
        match self.1 {
            Hash::Sha256 => alg_id::ECDSA_SHA256,
            Hash::Sha384 => alg_id::ECDSA_SHA384,
            Hash::Sha512 => alg_id::ECDSA_SHA512,
        }
    }
}

impl Algorithm {
    fn of(identifier: &AlgorithmIdentifier) -> Result<Self, &'static str> {
        match identifier.algorithm.to_id_string().as_str() {
            // RSA with SHA-256, SHA-384 and SHA-512.
            "1.2.840.113549.1.1.11" | "1.2.840.113549.1.1.12" | "1.2.840.113549.1.1.13" => Ok(Self::Rsa),
            "1.2.840.113549.1.1.10" if is_usual_pss(identifier) => Ok(Self::Rsa),
            "1.2.840.113549.1.1.10" => Err(UNKNOWN_PSS),
            "1.2.840.10045.4.3.2" => Ok(Self::Ecdsa(Hash::Sha256)),
            "1.2.840.10045.4.3.3" => Ok(Self::Ecdsa(Hash::Sha384)),
            "1.2.840.10045.4.3.4" => Ok(Self::Ecdsa(Hash::Sha512)),
            "1.3.101.112" => Ok(Self::Ed25519),
            // RSA with MD5, RSA with SHA-1 under its two names, and ECDSA with SHA-1.
            "1.2.840.113549.1.1.4" | "1.2.840.113549.1.1.5" | "1.3.14.3.2.29" | "1.2.840.10045.4.1" => {
                Err(WEAK)
            }
            _ => Err(UNKNOWN_ALGORITHM),
        }
    }
}

/// Go and ring know only these forms of RSA-PSS.
fn is_usual_pss(identifier: &AlgorithmIdentifier) -> bool {
    let Some(Ok(pss)) = identifier.parameters.as_ref().map(RsaSsaPssParams::try_from) else { return false };
    let usual = [(OID_NIST_HASH_SHA256, 32), (OID_NIST_HASH_SHA384, 48), (OID_NIST_HASH_SHA512, 64)];
    let hash = pss.hash_algorithm_oid();
    usual.iter().any(|(known, length)| known == hash && *length == pss.salt_length())
        && pss.mask_gen_algorithm().is_ok_and(|mask| mask.hash == *hash)
}

impl Hash {
    fn digest(self, message: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha256 => Sha256::digest(message).to_vec(),
            Self::Sha384 => Sha384::digest(message).to_vec(),
            Self::Sha512 => Sha512::digest(message).to_vec(),
        }
    }
}

impl Key {
    fn of(info: &SubjectPublicKeyInfo) -> Option<Self> {
        let kind = &info.algorithm.algorithm;
        if *kind == OID_PKCS1_RSAENCRYPTION {
            let Ok(PublicKey::RSA(key)) = info.parsed() else { return None };
            let bytes = key.modulus.iter().skip_while(|byte| **byte == 0).count();
            return (256..=1024).contains(&bytes).then_some(Self::Rsa);
        }
        if *kind == OID_SIG_ED25519 {
            return Some(Self::Ed25519);
        }
        // Go reads only uncompressed points, which start with 4.
        if *kind != OID_KEY_TYPE_EC_PUBLIC_KEY || info.subject_public_key.data.first() != Some(&4) {
            return None;
        }
        let curve = info.algorithm.parameters.as_ref()?.as_oid().ok()?;
        [(OID_EC_P256, Self::P256), (OID_NIST_EC_P384, Self::P384), (OID_NIST_EC_P521, Self::P521)]
            .into_iter()
            .find_map(|(known, key)| (known == curve).then_some(key))
    }
}

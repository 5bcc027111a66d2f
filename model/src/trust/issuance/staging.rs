//! One member's staged Secret: its newest CA that the mesh's roots allow, with those roots.

use crate::base::{
    Certificates, Changes, Desired, Entry, SecretData,
    authority::Authority,
    certificates::Validity,
    staged::{self, SecretBody},
    x509,
};
use crate::members::{Member, Pass};
use crate::trust::root_rotation::{Roots, is_immediate, named_root};
use k8s_openapi::ByteString;
use mesh_api::link::{ROOT_REQUEST, RootRequest};
use mesh_api::records::RootPhase;
use mesh_api::staged::{CA_CHAIN, CA_KEY, CA_ROOT, Content, NOT_AFTER, NOT_BEFORE};
use mesh_api::{Finding, ObjectKey, Reason, labels};
use serde_json::json;

struct Ca {
    chain: Certificates,
    key: Vec<u8>,
    validity: Validity,
}

pub fn stage(
    pass: &Pass,
    roots: &Roots,
    member: &Member,
    key: ObjectKey,
    issued: Result<&Authority, Finding>,
    changes: &mut Changes<SecretData>,
) -> Result<(), Finding> {
    if let Some(ca) = issued.as_ref().ok().and_then(|authority| admitted(pass, roots, authority)) {
        changes.apply(secret(pass, key, member, roots, ca)).as_ref()?;
        return Ok(());
    }
    // The roots change around a CA that the issuer can no longer make.
    let last_good = changes.live().objects.get(&key).and_then(|secret| read(secret, roots));
    let has_a_ca = last_good.is_some();
    if let Some(ca) = last_good
        && roots.phase().is_some()
    {
        changes.apply(secret(pass, key, member, roots, ca)).as_ref()?;
    }
    let authority = issued?;
    let has_to_wait = match roots.phase() {
        Some(RootPhase::Adding) if authority.path_to(&roots.target).is_some() => true,
        // The root that was named last may have to wait, and the mesh then says for what.
        _ => named_root(pass)
            .is_some_and(|text| !roots.target.is_named_in(text) && authority.path.root.is_named_in(text)),
    };
    match roots.phase() {
        _ if has_to_wait && has_a_ca => Ok(()),
        _ if has_to_wait => Err(Reason::Pending.because("its CA is from the new root, and waits for the phase Signing")),
        Some(_) => Err(Reason::RootChanged.because(format!(
            "its new CA is not from root {}, which the mesh is moving to; have the issuer sign with that root, and \
             run `cmctl renew` for the mesh's Certificates",
            roots.record.sha256
        ))),
        None => Err(Reason::RootChanged.because(format!(
            "its new CA is from another root and is held back; restore the issuer, or move the mesh to that root with \
             spec.security.trust.root or the annotation {}={}",
            labels::ACCEPT_ROOT,
            authority.path.root.sha256()
        ))),
    }
}

fn admitted(pass: &Pass, roots: &Roots, authority: &Authority) -> Option<Ca> {
    let path = authority.path_to(&roots.signers()).filter(|path| pass.now < path.validity.until)?;
    Some(Ca {
        chain: authority.chain.clone(),
        key: authority.key.clone().into_bytes(),
        validity: path.validity,
    })
}

/// Returns `None` unless the staged CA verifies under the roots that clusters are given now.
fn read(secret: &Entry<SecretData>, roots: &Roots) -> Option<Ca> {
    let chain = staged::certificates(secret, CA_CHAIN)?;
    let validity = x509::verify(&chain, roots.bundle()).ok()?.validity;
    Some(Ca { chain, key: secret.view.as_ref()?.get(CA_KEY)?.to_vec(), validity })
}

fn secret(pass: &Pass, key: ObjectKey, member: &Member, roots: &Roots, ca: Ca) -> Desired<SecretData> {
    let parts = [
        (CA_CHAIN, ca.chain.to_pem().into_bytes()),
        (CA_KEY, ca.key),
        (CA_ROOT, roots.bundle().to_pem().into_bytes()),
    ];
    let body = SecretBody::opaque(parts.map(|(key, pem)| (key.to_owned(), ByteString(pem))).into());
    let mut secret = (Desired::new(key, Some(&member.name), body).label(labels::CONTENT, Content::Cacerts))
        .annotation(NOT_BEFORE, ca.validity.from)
        .annotation(NOT_AFTER, ca.validity.until);
    if let Some(at) = roots.record.requested {
        let has_named_root = named_root(pass).is_some_and(|text| roots.target.is_named_in(text));
        let request = RootRequest { at, immediate: has_named_root && is_immediate(pass) };
        secret = secret.annotation(ROOT_REQUEST, json!(request));
    }
    // The Secret may be the hub's only copy of a CA under the old root.
    if roots.phase() == Some(RootPhase::Adding) { secret.backed_up() } else { secret }
}

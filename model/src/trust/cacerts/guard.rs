//! A cluster's roots change only in the steps of a rotation, even if the hub has lost its record of them.

use super::{Cacerts, manifests::ROOT, material::Material};
use crate::base::{Certificates, waiting_for_agent, x509};
use crate::members::Pass;
use crate::trust::root_rotation::{Roots, is_immediate, named_root};
use crate::work::claim::Found;
use mesh_api::records::RootPhase;
use mesh_api::{Controller, Finding, Reason};

pub fn check(
    pass: &Pass,
    roots: Option<&Roots>,
    cacerts: &Cacerts,
    material: Material,
) -> Result<Material, Finding> {
    if !pass.is_enabled(Controller::Secret) {
        return Ok(material.staged_by_a_user());
    }
    let Some(new) = material.roots() else { return Ok(material) };
    let reported = &cacerts.reported;
    let sent = cacerts.annotation(ROOT);
    if sent == Some(&new.sha256()) || reported.found == Found::Foreign {
        return Ok(material);
    }
    let has = reported.roots();
    let Some(had) = has.as_ref().map(Certificates::sha256).or(sent.map(String::from)) else {
        return Ok(material);
    };
    let is_ordered = is_immediate(pass) && named_root(pass).is_some_and(|text| new.is_named_in(text));
    let path = reported.chain().zip(has.as_ref()).and_then(|(chain, has)| x509::verify(&chain, has).ok());
    let expiry = path.map(|path| path.validity.until).or(has.as_ref().and_then(Certificates::expiry));
    let has_expired = expiry.is_some_and(|expiry| expiry <= pass.now);
    if had == new.sha256() || is_ordered || has_expired {
        return Ok(material);
    }
    let Some(roots) = roots.filter(|roots| *roots.bundle() == new) else {
        return Err(Reason::Pending.because("waiting for the mesh's roots to be staged"));
    };
    let is_safe = match (roots.phase(), &has) {
        _ if reported.found == Found::Unknown => return Err(waiting_for_agent()),
        (None, _) => false,
        (Some(_), None) => true,
        (Some(phase), Some(has)) => {
            let workloads_trust_it = verifies(material.chain(), has);
            let drops_nothing_in_use =
                new.has_all(has) || (phase == RootPhase::Dropping && verifies(reported.chain(), &new));
            workloads_trust_it && drops_nothing_in_use
        }
    };
    if is_safe {
        return Ok(material);
    }
    // The work contains no CA that would be put back, so this cluster alone can be moved.
    if sent.is_none() && roots.phase().is_some() {
        return Err(Reason::RootChanged.because(
            "it keeps a cacerts from before the root rotation, and its workloads do not trust the new root; delete \
             that Secret, and once TrustDelivered is true, restart istiod and the workloads there",
        ));
    }
    Err(Reason::RootChanged.because(format!(
        "it keeps its cacerts, which has other roots ({had:.64}) than the mesh; if those are right, restore their \
         issuer and name them with rootRotation.strategy Immediate; if the mesh's are, name those with Immediate, \
         and restart istiod and the workloads there"
    )))
}

fn verifies(chain: Option<Certificates>, roots: &Certificates) -> bool {
    chain.is_some_and(|chain| x509::verify(&chain, roots).is_ok())
}

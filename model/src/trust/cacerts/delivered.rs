//! Whether a cluster has a CA that it can use, and what to tell the user if it has not.

use super::{Cacerts, material::Material, steps::CacertsStep};
use crate::base::{Work, Written, check_applied, x509};
use crate::discovery::{agent::AgentState, pacing::Delay};
use crate::members::{Member, Pass};
use crate::work::claim::Found;
use mesh_api::link::{CACERTS, CaRefusal, Recipient};
use mesh_api::{Finding, Mode, Reason, labels};

impl Cacerts<'_> {
    pub(super) fn check(
        &self,
        pass: &Pass,
        member: &Member,
        material: &Material,
        recipient: Option<Recipient>,
        written: &Written<Work>,
    ) -> Result<(), Finding> {
        written.as_ref()?;
        if self.reported.found == Found::Foreign {
            return Err(self.foreign(material, &pass.opt_out(member, labels::TRUST, "spec.security.trust")));
        }
        let applied = check_applied(written);
        if self.step().is_some_and(CacertsStep::delivers) && self.reported.has(material) {
            return applied;
        }
        match pass.mode() {
            _ if applied.is_err() => applied,
            Mode::Direct => {
                Err(Reason::Pending.because("waiting for the cluster to have the CA in Secret cacerts"))
            }
            Mode::Relayed if recipient.is_none() => Err(Delay::NoSealingKey.into()),
            Mode::Relayed => Err(Reason::Pending.because(
                "waiting for its link agent to write Secret cacerts; if this lasts, see the agent's log",
            )),
        }
    }

    fn foreign(&self, material: &Material, opt_out: &str) -> Finding {
        let secret = format!("Secret {}/{CACERTS}", self.namespace);
        let mesh_roots = material.roots().unwrap_or_default();
        Reason::ForeignCACerts.because(match self.reported.roots().filter(|roots| !roots.has_any(&mesh_roots)) {
            Some(roots) => format!(
                "it has its own {secret} under another root, {:.16}, so calls to its peers fail; replacing that Secret \
                 breaks calls inside it too, until its workloads restart; use that root for the mesh, or plan that \
                 restart, or {opt_out}",
                roots.sha256()
            ),
            None => format!(
                "it has its own {secret}, which is left alone; {opt_out}, or delete \
                 that Secret to use the mesh's CA, and restart no istiod until TrustDelivered is true"
            ),
        })
    }
}

pub fn check_not_refused(agent: &AgentState, material: &Material) -> Result<(), Finding> {
    let Some(refusal) = agent.report().and_then(|report| report.ca_refusal(&material.digest())) else {
        return Ok(());
    };
    let ask_anew = "if the hub was restored, bring the issuer and spec.security.trust.root up to date; name the root \
                    that you want with rootRotation.strategy Immediate, set anew";
    let (cause, fix) = match refusal {
        CaRefusal::Unusable => (
            "cannot be read, or does not match its key or its roots",
            "check the staged Secret, and the work",
        ),
        CaRefusal::Expired => ("has expired", "check the cluster's clock"),
        CaRefusal::NotYetValid => {
            return Err(Reason::Pending
                .because("its new CA is not valid yet by its own clock; if this lasts, check that"));
        }
        CaRefusal::DroppedRoot => ("has a root that the mesh has dropped", ask_anew),
        CaRefusal::SkipsOverlap => ("would change its roots without an overlap", ask_anew),
    };
    Err(Reason::CaRefused
        .because(format!("its link agent keeps its cacerts, since the CA that was sent {cause}; {fix}")))
}

/// secret-controller has checked the CA for the mesh's trust domain, which the cluster's Istio may not use.
pub fn check_names(pass: &Pass, agent: &AgentState, material: &Material) -> Result<(), Finding> {
    let control_plane = &pass.mesh.spec.control_plane;
    let istio = agent.report().and_then(|report| report.istio());
    let Some(istio) = istio.filter(|istio| istio.trust_domain != control_plane.trust_domain()) else {
        return Ok(());
    };
    let path =
        material.chain().zip(material.roots()).and_then(|(chain, roots)| x509::verify(&chain, &roots).ok());
    let Some(Err(why)) = path.map(|path| path.check_names(&istio.trust_domain, &control_plane.namespace))
    else {
        return Ok(());
    };
    Err(Reason::InvalidCertificate
        .because(format!("its Istio has the trust domain {:?}: {why}", istio.trust_domain)))
}

//! How far one cluster's Istio has come, and what its work is to contain next.

use super::{
    IstioSettings, MANIFESTS_VERSION, Prerequisites,
    claimed::Claimed,
    dropped,
    health::{self, SPEC_DIGEST},
    manifests::{
        self, CA_FEEDBACK, CNI_DAEMON_SET, CNI_NAMESPACE, CRD_GENERATION, NAME, OPENSHIFT_CRD, REVISION,
    },
    proxy::Proxy,
    state::State,
};
use crate::base::{
    Desired, Entries, Entry, Observed, Presence, Progress, Work, check_applied, ocm::work::is_polled,
    waiting_for_agent,
};
use crate::members::{Member, Pass};
use crate::work::{
    WorkContent,
    claim::{self, Claim, Found},
    rollout,
};
use k8s_openapi::{
    api::{
        apps::v1::{DaemonSet, Deployment},
        core::v1::{ConfigMap, Secret},
    },
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use mesh_api::istio::{INJECTOR, ISTIO_CRD, ISTIOD, Istio, IstioCNI, IstioRevision, PUBLISHED_ROOTS};
use mesh_api::link::CACERTS;
use mesh_api::ocm::work::ResourceId;
use mesh_api::spec::Cni;
use mesh_api::{Finding, Kind, ObjectKey, Reason, labels};
use std::sync::Arc;

const STATE: &str = "mesh.open-cluster-management.io/installation";

/// An istiod that runs as its work has it.
pub struct Istiod<'a> {
    /// The digest of the spec of this istiod's `Istio`.
    pub spec_digest: &'a str,
    injector: Option<&'a Observed>,
}

impl Istiod<'_> {
    pub fn proxy(&self, settings: &IstioSettings) -> Result<Proxy, Finding> {
        let injector = self.injector.filter(|injector| injector.is_present()).ok_or_else(|| {
            Reason::Pending
                .because(format!("waiting for istiod's ConfigMap {INJECTOR}, which the gateway needs"))
        })?;
        Ok(Proxy::of(injector, &settings.istio.values.clone().unwrap_or_default()))
    }
}

pub struct Installation<'a> {
    pub member: &'a Member,
    pub key: ObjectKey,
    pass: &'a Pass<'a>,
    live: Option<&'a Arc<Entry<Work>>>,
    state: State,
}

impl<'a> Installation<'a> {
    pub fn of(pass: &'a Pass<'a>, member: &'a Member, works: &'a Entries<Work>) -> Self {
        let key = ObjectKey::namespaced(&member.name, pass.mesh.key.name_for("istio"));
        let live = works.get(&key);
        let state =
            live.and_then(|live| serde_json::from_str(live.meta.annotation(STATE)?).ok()).unwrap_or_default();
        Self { member, key, pass, live, state }
    }

    /// The revision of our Istio's settings. An `Istio` that is found again after a rejoin or a restore names its own.
    pub fn revision(&self) -> Option<String> {
        match self.state.istio.claim {
            Claim::Write | Claim::Rest => Some(self.state.revision.clone()),
            _ if self.found::<Istio>() == Found::Ours => {
                Some(self.observed::<Istio>("", NAME)?.value(REVISION).unwrap_or_default().into())
            }
            Claim::Look | Claim::Create => None,
        }
    }

    pub fn is_reported(&self) -> bool {
        self.observed::<Istio>("", NAME).is_some()
    }

    pub fn has_current_manifests(&self) -> bool {
        self.state.manifests_version == MANIFESTS_VERSION
    }

    pub fn has_cni(&self) -> bool {
        self.state.cni.is_some()
    }

    /// Whether the cluster is known to have no Istio of ours.
    pub fn is_not_installed(&self) -> bool {
        if self.live.is_none() {
            return super::check_id(self.member).is_err();
        }
        let lacks_sail =
            self.observed::<CustomResourceDefinition>("", ISTIO_CRD).is_some_and(|crd| !crd.is_present());
        self.is_only_looking()
            && (lacks_sail || matches!(self.found::<Istio>(), Found::Missing | Found::Foreign))
    }

    pub fn is_polled(&self) -> bool {
        is_polled(self.live)
    }

    pub fn is_only_looking(&self) -> bool {
        self.state.istio.claim == Claim::Look
    }

    pub fn next_work(&self, settings: &IstioSettings, may_install: bool) -> Desired<Work> {
        let has_crd = |name| self.observed::<CustomResourceDefinition>("", name).map(Observed::is_present);
        let sail_crd = self.observed::<CustomResourceDefinition>("", ISTIO_CRD);
        let mut next = State {
            crd_generation: sail_crd.map_or(self.state.crd_generation, |crd| crd.count(CRD_GENERATION)),
            has_sail: has_crd(ISTIO_CRD).unwrap_or(self.state.has_sail),
            is_openshift: has_crd(OPENSHIFT_CRD).unwrap_or(self.state.is_openshift),
            revision: rollout::revision(settings),
            manifests_version: MANIFESTS_VERSION,
            ..State::default()
        };
        let wants_cni = match settings.istio.cni {
            Cni::Auto => next.is_openshift || self.member.meta().label("vendor") == Some("OpenShift"),
            choice => choice == Cni::Enabled,
        };
        let objects = manifests::Objects::new(self.pass.mesh, self.member, settings, wants_cni, &next);
        if next.has_sail {
            next.istio = self.next_claim::<Istio>(&self.state.istio, objects.istio_digest(), may_install);
            // The CNI goes with the Istio, so that two meshes cannot end up with one of them each.
            if wants_cni && next.istio.claim.is_ours() {
                let cni = self.state.cni.clone().unwrap_or_default();
                next.cni = Some(self.next_claim::<IstioCNI>(&cni, objects.cni_digest(), true));
            }
        }
        let spec = objects.work_spec(&next, !self.gets_mesh_ca());
        let state = serde_json::to_string(&next).unwrap_or_default();
        WorkContent::Istio.work(&self.member.name, self.key.name.clone(), spec).annotation(STATE, state)
    }

    fn next_claim<K: Kind>(&self, claimed: &Claimed, digest: String, may_install: bool) -> Claimed {
        let next = claimed.next(self.found::<K>(), self.observed::<K>("", NAME), digest);
        if claimed.claim == Claim::Look && next.claim == Claim::Create && !may_install {
            Claimed::default()
        } else {
            next
        }
    }

    /// What must be there before an istiod starts. An istiod without a CA would sign for itself.
    pub fn check_prerequisites(&self, found: Prerequisites) -> Result<(), Finding> {
        if found.awaits_operator {
            return Err(Reason::Pending.because("waiting for its operator"));
        }
        if !self
            .observed::<CustomResourceDefinition>("", ISTIO_CRD)
            .ok_or_else(waiting_for_agent)?
            .is_present()
        {
            return Err(Reason::SailMissing.because(format!(
                "it lacks the CRD {ISTIO_CRD}; install Sail or OpenShift Service Mesh 3 there, as spec.operator does, \
                 or {}",
                self.opt_out()
            )));
        }
        self.check_no_other_istiod()?;
        if self.gets_mesh_ca() {
            return if found.has_mesh_ca {
                Ok(())
            } else {
                Err(Reason::Pending.because("waiting for its CA"))
            };
        }
        let namespace = self.namespace();
        let cacerts = self.observed::<Secret>(namespace, CACERTS).ok_or_else(waiting_for_agent)?;
        if CA_FEEDBACK.iter().any(|(name, _)| cacerts.value(name).is_some()) {
            return Ok(());
        }
        Err(Reason::CACertsMissing.because(format!(
            "it has no CA in Secret {namespace}/{CACERTS}, so an istiod would sign for itself and none is started; \
             create that Secret, or give the cluster a CA with spec.security.trust.certManager"
        )))
    }

    /// An istiod from Helm, from istioctl or from an `Istio` of another name would fight with ours.
    fn check_no_other_istiod(&self) -> Result<(), Finding> {
        if self.found::<Istio>() != Found::Missing {
            return Ok(());
        }
        let namespace = self.namespace();
        let istiod = self.observed::<Deployment>(namespace, ISTIOD).ok_or_else(waiting_for_agent)?;
        let roots = self.observed::<ConfigMap>(namespace, PUBLISHED_ROOTS).ok_or_else(waiting_for_agent)?;
        let sign = match (istiod.is_present(), roots.is_present()) {
            (true, _) => format!("Deployment {namespace}/{ISTIOD}"),
            (false, true) => format!("ConfigMap {namespace}/{PUBLISHED_ROOTS}"),
            (false, false) => return Ok(()),
        };
        Err(Reason::ForeignIstio.because(format!(
            "it has {sign} from its own Istio, which is left alone; {}, or if that Istio is gone, delete what it left",
            self.opt_out()
        )))
    }

    /// Our istiod, if it runs as the live work has it.
    pub fn istiod(&self) -> Result<Istiod<'a>, Finding> {
        let live = self.live.ok_or_else(waiting_for_agent)?;
        if let Some(Progress::Failed(refusal)) = live.view.as_ref().map(|work| &work.progress) {
            health::check_version(refusal)?;
        }
        check_applied(&Ok(live.clone()))?;
        self.check_istio_is_not_foreign()?;
        let (istio, namespace) = (self.current::<Istio>(&self.state.istio)?, self.namespace());
        let revision = self.observed::<IstioRevision>("", NAME);
        health::check_istiod(istio, revision, self.observed::<Deployment>(namespace, ISTIOD), namespace)?;
        Ok(Istiod {
            spec_digest: istio.value(SPEC_DIGEST).unwrap_or_default(),
            injector: self.observed::<ConfigMap>(namespace, INJECTOR),
        })
    }

    pub fn check_values(&self) -> Result<(), Finding> {
        let cni = self.state.cni.as_ref().map(|cni| self.current::<IstioCNI>(cni));
        let objects = [self.current::<Istio>(&self.state.istio)].into_iter().chain(cni);
        objects.flatten().try_for_each(dropped::check)
    }

    /// Workloads need the CNI, but the gateway does not.
    pub fn check_cni(&self) -> Result<(), Finding> {
        let is_foreign = self.found::<IstioCNI>() == Found::Foreign;
        if !is_foreign && let Some(cni) = &self.state.cni {
            let daemon_set = self.observed::<DaemonSet>(CNI_NAMESPACE, CNI_DAEMON_SET);
            health::check_cni(self.current::<IstioCNI>(cni)?, daemon_set)?;
        }
        health::check_dependencies(self.current::<Istio>(&self.state.istio)?)
    }

    pub fn check_istio_is_not_foreign(&self) -> Result<(), Finding> {
        self.check_not_foreign::<Istio>(|| self.opt_out())
    }

    pub fn check_cni_is_not_foreign(&self) -> Result<(), Finding> {
        self.check_not_foreign::<IstioCNI>(|| "set cni: Disabled and values.pilot.cni.enabled".into())
    }

    fn check_not_foreign<K: Kind>(&self, opt_out: impl Fn() -> String) -> Result<(), Finding> {
        if self.found::<K>() != Found::Foreign {
            return Ok(());
        }
        let Some(theirs) = self.observed::<K>("", NAME) else { return Ok(()) };
        let (whose, when) = match claim::has_an_owner(theirs) {
            true => ("another mesh's", "if that mesh is gone, "),
            false => ("its own", ""),
        };
        Err(Reason::ForeignIstio.because(format!(
            "it has {whose} {} named {NAME}, which is left alone; {}, or {when}let this mesh overwrite it by \
             labelling it {}={}",
            K::kind(&()),
            opt_out(),
            labels::OWNER,
            claim::owner(&self.pass.mesh.key)
        )))
    }

    fn opt_out(&self) -> String {
        self.pass.opt_out(self.member, labels::CONTROL_PLANE, "spec.controlPlane.istio")
    }

    /// The report on our object, once that has what the work gives it.
    fn current<K: Kind>(&self, claimed: &Claimed) -> Result<&'a Observed, Finding> {
        let observed = if self.found::<K>() == Found::Ours { self.observed::<K>("", NAME) } else { None };
        let current =
            observed.filter(|observed| claimed.claim == Claim::Look || claimed.is_current(observed));
        current.ok_or_else(|| {
            Reason::Pending.because(format!("waiting for the cluster to apply its {}", K::kind(&())))
        })
    }

    fn gets_mesh_ca(&self) -> bool {
        self.pass.mesh.spec.issuer().is_some() && !self.member.terms.own_trust
    }

    fn namespace(&self) -> &'a str {
        &self.pass.mesh.spec.control_plane.namespace
    }

    fn found<K: Kind>(&self) -> Found {
        claim::found(self.observed::<K>("", NAME), &claim::owner(&self.pass.mesh.key))
    }

    /// Returns `None` while the work agent has not said.
    fn observed<K: Kind>(&self, namespace: &str, name: &str) -> Option<&'a Observed> {
        let observed = self.live?.view.as_ref()?.observed(&ResourceId::of::<K>(namespace, name))?;
        (observed.presence != Presence::Unknown).then_some(observed)
    }
}

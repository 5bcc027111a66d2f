//! What the work contains at each step.

use super::{
    Cacerts,
    material::Material,
    reported::{ask_about_cacerts, look_at_istiod},
    steps::CacertsStep,
};
use crate::base::{Desired, Work};
use crate::work::{WorkContent, claim};
use k8s_openapi::api::core::v1::Secret;
use mesh_api::link::{CACERTS, ROOT_REQUEST, Recipient, SEALED_CA};
use mesh_api::ocm::work::{DataPart, Manifest, Ownership, Strategy, WorkSpec};
use mesh_api::staged::{CA_KEY, NOT_AFTER};
use mesh_api::{Controller, labels};
use serde_json::json;

// These annotations are on the work, since the work may outlive its mesh.
pub const NAMESPACE: &str = "mesh.open-cluster-management.io/namespace";
pub const STEP: &str = "mesh.open-cluster-management.io/step";
/// The SHA-256 of the roots that the work delivers.
pub const ROOT: &str = "mesh.open-cluster-management.io/root";
/// The SHA-256 of the sealed CA, if an earlier step had its key in the clear.
pub const EXPOSED: &str = "mesh.open-cluster-management.io/exposed";
pub const CA_DIGEST: &str = "mesh.open-cluster-management.io/ca-digest";

/// A work that only reports on `cacerts` and istiod.
pub fn look(namespace: &str) -> WorkSpec {
    let mut spec = WorkSpec::default();
    ask_about_cacerts(spec.look_at::<Secret>(namespace, CACERTS));
    look_at_istiod(&mut spec, namespace);
    spec
}

impl Cacerts<'_> {
    pub(super) fn work(
        &self,
        step: CacertsStep,
        material: Option<&Material>,
        recipient: Option<Recipient>,
    ) -> Desired<Work> {
        let carries_the_ca = step.is_in_the_clear() || (step.is_sealed() && recipient.is_some());
        let material = if carries_the_ca { material } else { None };
        let (owned, orphaned) = (Ownership::Owned, Ownership::Orphaned);
        let spec = match step {
            CacertsStep::Look => look(self.namespace),
            CacertsStep::KeepSealed => self.sealed(None, owned),
            CacertsStep::SealedOwned => self.sealed(material.zip(recipient), owned),
            CacertsStep::SealedOrphaned => self.sealed(material.zip(recipient), orphaned),
            _ => {
                let (claim, ownership) = step.claim();
                self.in_the_clear(material, claim.rule(ownership))
            }
        };
        let mut work = (WorkContent::Cacerts.work(&self.cluster, self.key().name, spec))
            .annotation(NAMESPACE, self.namespace)
            .annotation(STEP, step);
        if self.runs_istio {
            work = work.annotation(labels::RUNS_ISTIO, true);
        }
        if let Some(material) = material {
            work = work.annotation(CA_DIGEST, material.digest());
            let exposed = if step.is_sealed() { self.exposed(material) } else { None };
            if let Some(chain) = exposed {
                work = work.annotation(EXPOSED, chain);
            }
            work = material.roots().iter().fold(work, |work, roots| work.annotation(ROOT, roots.sha256()));
            work = material.expiry.iter().fold(work, |work, expiry| work.annotation(NOT_AFTER, expiry));
        }
        work
    }

    /// The SHA-256 of the CA, if the live work has its key in the clear, or had.
    fn exposed(&self, material: &Material) -> Option<String> {
        let (is_clear, marked) =
            (self.step().is_some_and(CacertsStep::is_in_the_clear), self.annotation(EXPOSED));
        if !is_clear && marked.is_none() {
            return None;
        }
        Some(material.chain()?.sha256()).filter(|chain| is_clear || marked == Some(chain))
    }

    fn in_the_clear(
        &self,
        material: Option<&Material>,
        (strategy, ownership): (Strategy, Ownership),
    ) -> WorkSpec {
        let secret =
            Secret { data: material.map(|material| material.data.clone()), ..self.empty_secret(CACERTS) };
        let mut spec = WorkSpec::default();
        ask_about_cacerts(spec.add(&secret, strategy, ownership));
        look_at_istiod(&mut spec, self.namespace);
        spec
    }

    /// Without a CA or a key, the sealed Secret keeps what it has.
    fn sealed(&self, content: Option<(&Material, Recipient)>, ownership: Ownership) -> WorkSpec {
        let mut secret = self.empty_secret(SEALED_CA);
        let all_labels = secret.metadata.labels.get_or_insert_default();
        all_labels.extend(labels::ownership(Controller::Manifestwork, self.mesh, None));
        all_labels.insert(labels::CONTENT.into(), SEALED_CA.into());
        if self.runs_istio {
            all_labels.insert(labels::RUNS_ISTIO.into(), "true".into());
        }
        let mut spec = look(self.namespace);
        match content {
            Some((material, recipient)) => {
                let request =
                    material.request.map(|request| (ROOT_REQUEST.into(), json!(request).to_string()));
                secret.metadata.annotations = request.map(|annotation| [annotation].into());
                let parts = vec![DataPart::sealing(material.data.clone(), CA_KEY)];
                spec.add_secret(
                    Manifest::of(&secret).with_sealed_data(parts, recipient),
                    Strategy::Update,
                    ownership,
                );
            }
            None => spec.add_secret(Manifest::of(&secret), Strategy::CreateOnly, ownership),
        }
        spec
    }

    fn empty_secret(&self, name: &str) -> Secret {
        let metadata = claim::metadata(self.namespace, name, &claim::owner(self.mesh));
        Secret { metadata, type_: Some("Opaque".into()), ..Secret::default() }
    }
}

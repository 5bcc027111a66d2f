//! From what the agent has seen, the next step and what to tell the user.

use super::{
    manifests::{CHANNEL, CURRENT_CSV, HINTS, INSTALLED_CSV, ISTIO_CRD, OWNER, PACKAGE},
    olm::Subscription,
    state::{Place, State, Step},
};
use crate::claim::{self, Found};
use k8s_openapi::{
    api::core::v1::{ConfigMap, Namespace},
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use mesh_common::{
    api::{Approval, Operator},
    hub::Kind,
    labels,
    ocm::{
        work::ResourceId,
        work_view::{Presence, Progress, Sighting, Work},
    },
    status::{Finding, Reason},
};

pub struct Installation<'a> {
    pub state: State,
    pub work: &'a Work,
}

/// The result of looking for an operator that was there first.
enum Survey {
    Incomplete,
    /// These places have to be looked at too.
    Hinted(Vec<Place>),
    Clear,
    /// There is no OLM, or there is an operator.
    Settled(Finding),
}

impl Installation<'_> {
    /// `wanted` is the settings of the mesh that holds the installation. `None` deletes the work.
    pub fn next(&self, wanted: Option<&Operator>) -> Option<State> {
        let State { step, settings, hints } = self.state.clone();
        // A Subscription cannot move. Another package or namespace comes once this one is gone.
        let wanted = wanted.filter(|it| (&it.name, &it.namespace) == (&settings.name, &settings.namespace));
        let subscription = self.our_subscription();
        let found = claim::found(subscription, OWNER);
        let is_reported = self.work.progress != Progress::Unreported;
        let mut next = State { step: step.clone(), settings: wanted.cloned().unwrap_or(settings), hints };
        next.step = match (step, found, wanted) {
            (Step::Retire { .. }, ..) if is_reported => return None,
            (Step::Retire { .. }, ..) => return Some(self.state.clone()),
            // It may still have our owner, and only orphaning takes that off.
            (Step::Own { group }, Found::Foreign, _) => Step::Claim { group },
            (Step::Claim { .. }, Found::Foreign, _) => Step::Look,
            (Step::Claim { group }, Found::Ours, _) => Step::Own { group },
            (Step::Own { .. }, Found::Ours, None) => {
                let versions =
                    [INSTALLED_CSV, CURRENT_CSV].into_iter().filter_map(|it| subscription?.value(it));
                Step::Retire { versions: versions.filter(|it| is_name(it)).map(Into::into).collect() }
            }
            (Step::Claim { .. } | Step::Own { .. }, Found::Missing, None) => return None,
            (Step::Claim { .. } | Step::Own { .. }, _, None) if self.lacks_olm() => return None,
            (step @ (Step::Claim { .. } | Step::Own { .. }), ..) => step,
            (_, Found::Ours, _) => Step::Own { group: false },
            (_, _, None) => return None,
            (step, ..) => match self.survey() {
                Survey::Incomplete => step,
                Survey::Settled(_) => Step::Look,
                Survey::Hinted(hints) => {
                    next.hints = hints;
                    Step::Look
                }
                Survey::Clear if self.find::<Namespace>("", &next.settings.namespace) == Found::Missing => {
                    Step::Prepare
                }
                Survey::Clear => Step::Claim { group: step == Step::Prepare && self.made_the_namespace() },
            },
        };
        Some(next)
    }

    /// `None` while there is nothing to say but how the work is doing.
    pub fn finding(&self) -> Option<Finding> {
        let State { step, settings, .. } = &self.state;
        match (step, self.survey()) {
            (Step::Look, Survey::Settled(finding)) => Some(finding),
            (Step::Own { group }, _) if self.work.progress == Progress::Applied => {
                let subscription = self.our_subscription()?;
                let hint = match (settings.install_plan_approval, group) {
                    (Approval::Manual, _) => "approve its InstallPlan there",
                    (_, false) => {
                        "that namespace existed, so no OperatorGroup was added; if this lasts, check that it has one, and no ClusterServiceVersion from before"
                    }
                    _ => "if this lasts, check its channel and source there",
                };
                Some(match subscription.value(INSTALLED_CSV) {
                    Some(csv) if is_name(csv) => Reason::Installed.because(csv),
                    _ => Reason::Pending.because(format!(
                        "waiting for OLM to install Subscription {}/{}; {hint}",
                        settings.namespace, settings.name
                    )),
                })
            }
            _ => None,
        }
    }

    fn survey(&self) -> Survey {
        let opt_out = format!("label the ManagedCluster {}=disabled", labels::OPERATOR);
        if self.lacks_olm() {
            return Survey::Settled(
                Reason::OlmMissing.because(format!("it has no OLM; install that, or {opt_out}")),
            );
        }
        let sightings = &self.work.sightings;
        if sightings.is_empty() || sightings.iter().any(|it| it.presence == Presence::Unknown) {
            return Survey::Incomplete;
        }
        let crd = self
            .sighting::<CustomResourceDefinition>("", ISTIO_CRD)
            .filter(|it| it.presence == Presence::Present);
        let hints = Place::hinted(crd.and_then(|crd| crd.value(HINTS)).unwrap_or_default());
        if hints != self.state.hints {
            return Survey::Hinted(hints);
        }
        let existing = self
            .state
            .subscriptions()
            .into_iter()
            .filter_map(|(namespace, name)| self.judge_subscription(&namespace, &name, &opt_out));
        if let Some(finding) = Finding::worst(existing) {
            return Survey::Settled(finding);
        }
        let is_stale = |hint: &&Place| {
            self.find::<Namespace>("", &hint.namespace) == Found::Missing
                || self.find::<ConfigMap>(&hint.namespace, &hint.marker()) != Found::Missing
        };
        let whereabouts = match hints.iter().find(|hint| !is_stale(hint)) {
            Some(Place { package, namespace }) => format!("from {package} in namespace {namespace}"),
            None if crd.is_some() && hints.is_empty() => "from outside OLM".into(),
            None => return Survey::Clear,
        };
        Survey::Settled(Reason::ForeignOperator.because(format!(
            "it has the CRD {ISTIO_CRD} {whereabouts}, and no Subscription that the hub can find; if that operator \
             runs, {opt_out}; if it is gone, delete that CRD"
        )))
    }

    fn judge_subscription(&self, namespace: &str, name: &str, opt_out: &str) -> Option<Finding> {
        let theirs =
            self.sighting::<Subscription>(namespace, name).filter(|it| it.presence == Presence::Present)?;
        let (ours, name) = (&self.state.settings, format!("Subscription {namespace}/{name}"));
        let is_compatible = theirs.value(PACKAGE) == Some(&ours.name)
            && theirs.value(CHANNEL).is_none_or(|channel| channel.is_empty() || channel == ours.channel);
        Some(match theirs.value(INSTALLED_CSV).filter(|csv| is_name(csv)) {
            _ if !is_compatible => Reason::ForeignOperator.because(format!(
                "its {name} has another package or channel, and is left alone; make spec.operator match it, or {opt_out}"
            )),
            Some(csv) => Reason::UsingExisting.because(format!("{csv}, from its own {name}")),
            None => Reason::Pending.because(format!("waiting for OLM to install the cluster's own {name}")),
        })
    }

    fn lacks_olm(&self) -> bool {
        self.work.sightings.iter().any(|it| it.presence == Presence::KindNotInstalled)
    }

    fn made_the_namespace(&self) -> bool {
        self.find::<Namespace>("", &self.state.settings.namespace) == Found::Ours
    }

    fn our_subscription(&self) -> Option<&Sighting> {
        self.sighting::<Subscription>(&self.state.settings.namespace, &self.state.settings.name)
    }

    fn find<K: Kind>(&self, namespace: &str, name: &str) -> Found {
        claim::found(self.sighting::<K>(namespace, name), OWNER)
    }

    fn sighting<K: Kind>(&self, namespace: &str, name: &str) -> Option<&Sighting> {
        self.work.sighting(&ResourceId::of::<K>(namespace, name))
    }
}

/// The cluster reports it, and it goes into a manifest and a message.
fn is_name(text: &str) -> bool {
    (1..=253).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(&byte))
}

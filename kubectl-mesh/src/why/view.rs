//! The steps of a call, in the order in which it needs them.

use super::service::{Fact, ServiceFacts};
use crate::cli::ServiceName;
use crate::links::accounts_for_all;
use crate::members::MeshWithMembers;
use crate::output::some_of;
use mesh_api::Reason;
use mesh_api::link::Failure;
use mesh_api::member::MemberStatus;
use mesh_model::base::wording::{counted, source_named_in};
use serde::Serialize;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Walk<'a> {
    pub mesh: String,
    pub from: &'a str,
    pub to: &'a str,
    /// They end with the first that is broken.
    pub steps: Vec<Step>,
    pub not_seen: &'a [String],
}

#[derive(Serialize)]
pub struct Step {
    pub name: &'static str,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", tag = "result", content = "message")]
pub enum Outcome {
    Ok(String),
    /// With the fix.
    Broken(String),
    Unknown(String),
}

/// One end of the call.
#[derive(Clone, Copy)]
struct End<'a> {
    name: &'a str,
    member: &'a MemberStatus,
}

#[derive(Clone, Copy)]
struct Call<'a> {
    seen: &'a MeshWithMembers,
    from: End<'a>,
    to: End<'a>,
}

impl<'a> Walk<'a> {
    pub fn of(seen: &'a MeshWithMembers, from: &'a str, to: &'a str, service: Option<&ServiceFacts>) -> Self {
        let steps = match (End::of(seen, from), End::of(seen, to)) {
            (Ok(from), Ok(to)) => Call { seen, from, to }.steps(service),
            (Err(why), _) | (_, Err(why)) => vec![("Membership", Outcome::Broken(why))],
        };
        let mut steps: Vec<_> = steps.into_iter().map(|(name, outcome)| Step { name, outcome }).collect();
        if let Some(broken) = steps.iter().position(Step::is_broken) {
            steps.truncate(broken + 1);
        }
        Self { mesh: seen.mesh.key.to_string(), from, to, steps, not_seen: &seen.not_seen }
    }

    pub fn broken_step(&self) -> Option<&Step> {
        self.steps.last().filter(|step| step.is_broken())
    }
}

impl Step {
    fn is_broken(&self) -> bool {
        matches!(self.outcome, Outcome::Broken(_))
    }
}

impl<'a> End<'a> {
    fn of(seen: &'a MeshWithMembers, name: &'a str) -> Result<Self, String> {
        let set = &seen.mesh.spec.cluster_set;
        match seen.members.get(name) {
            Some(member) if member.topology.is_some() => Ok(Self { name, member }),
            Some(member) => Err(format!("{name} ({}): {}", member.reason, member.message)),
            None => Err(format!(
                "{name} is no member; add it to ManagedClusterSet {set}, and match any spec.clusterSelector"
            )),
        }
    }

    /// The first of its causes that `applies`, with the fix.
    fn cause(self, applies: impl Fn(Reason, &str) -> bool) -> Option<String> {
        let mut causes = self.member.causes();
        let (reason, message) =
            causes.find(|(reason, message)| reason.parse().is_ok_and(|it| applies(it, message)))?;
        Some(format!("{} ({reason}): {message}", self.name))
    }

    fn cause_among(self, reasons: &[Reason]) -> Option<String> {
        self.cause(|reason, _| reasons.contains(&reason))
    }

    /// A reader's message is about one source, which it names.
    fn cause_about(self, source: End, reasons: &[Reason]) -> Option<String> {
        self.cause(|reason, message| {
            reasons.contains(&reason) && source_named_in(message) == Some(source.name)
        })
    }
}

impl Call<'_> {
    fn steps(&self, service: Option<&ServiceFacts>) -> Vec<(&'static str, Outcome)> {
        let mut steps = vec![
            ("Membership", Outcome::Ok("both are members".into())),
            ("Link", self.link()),
            ("Drain", self.drain()),
            ("Sharing", self.sharing(service.map(|service| &service.name))),
            ("Gateway", self.gateway()),
            ("Roots", self.roots()),
            ("Trust domain", self.trust_domain()),
        ];
        if let Some(service) = service {
            steps.extend([
                ("Service on the caller", has_service(service, &service.is_on_caller, self.from)),
                ("Service on the callee", has_service(service, &service.is_on_callee, self.to)),
                ("Endpoints", self.endpoints(service)),
                ("Sidecars", self.sidecars(service)),
            ]);
        }
        steps
    }

    fn failure(&self) -> Option<Failure> {
        self.from
            .member
            .failing_links
            .iter()
            .find(|link| *link.source == *self.to.name)
            .map(|link| link.cause)
    }

    fn link(&self) -> Outcome {
        use Reason::*;
        let (Self { from, to, .. }, spec) = (*self, &self.seen.mesh.spec);
        // Such a cluster has no readers at all, and the step for sharing says why.
        if spec.share_under(&to.member.overrides).is_some_and(|share| share.namespaces.is_empty()) {
            return Outcome::Unknown("nothing is shared".into());
        }
        if !from.member.topology.zip(to.member.topology).is_some_and(|(reader, source)| reader.reads(source))
        {
            return Outcome::Broken(format!(
                "no link lets {} read {}; add one to spec.topology, or correct the clusters' labels",
                from.name, to.name
            ));
        }
        if let Some(failure) = self.failure().filter(|failure| *failure != Failure::Gateway) {
            let cause = to.cause_among(&[SourceUnreachable, PublisherUnavailable]);
            let cause = cause.or_else(|| from.cause_about(to, &[LinkFailing]));
            let word: &str = failure.into();
            return Outcome::Broken(
                cause.unwrap_or(format!("it fails ({word}); `kubectl mesh status` has the fixes")),
            );
        }
        if let Some(cause) = from.cause_among(&[AgentUnavailable, AgentStuck, ClusterIDConflict]) {
            return Outcome::Broken(cause);
        }
        // Istio is also not ready during a rollout, while its old pods still serve.
        let doubt = from.cause_among(&[IstioNotReady]).map(Outcome::Unknown);
        if accounts_for_all(from.member) {
            return doubt.unwrap_or(Outcome::Ok(format!("{} reads {}", from.name, to.name)));
        }
        let is_no_source = [
            AddonMissing,
            TokenFailed,
            TokenMissing,
            TokenInvalid,
            TokenExpired,
            ClusterRoleMissing,
            NoUsableEndpoint,
            InvalidCA,
            DuplicateEndpoint,
            DuplicateClusterID,
            RemoteSecretMissing,
        ];
        match to.cause_among(&is_no_source).or_else(|| from.cause_about(to, &[Pending, PublisherUnavailable]))
        {
            Some(cause) => Outcome::Broken(cause),
            None => doubt
                .unwrap_or(Outcome::Unknown(format!("no link agent on {} says whether it works", from.name))),
        }
    }

    fn drain(&self) -> Outcome {
        let to = self.to.name;
        match self.to.member.drained {
            true => Outcome::Broken(format!("{to} is drained; run `kubectl mesh undrain {to}`")),
            false if self.seen.has_mesh_members() => Outcome::Ok(format!("{to} is not drained")),
            false => Outcome::Unknown(format!("no MeshMember says whether {to} is drained")),
        }
    }

    fn sharing(&self, service: Option<&ServiceName>) -> Outcome {
        let (spec, overrides) = (&self.seen.mesh.spec, &self.to.member.overrides);
        if !self.seen.has_mesh_members() && spec.overrides.iter().any(|entry| entry.share.is_some()) {
            return Outcome::Unknown(format!("no MeshMember says which overrides {} has", self.to.name));
        }
        let has_share =
            |index: &&u8| spec.overrides.get(usize::from(**index)).is_some_and(|it| it.share.is_some());
        let field = match overrides.iter().rfind(has_share) {
            Some(index) => format!("spec.overrides[{index}].share.namespaces"),
            None => "spec.share.namespaces".into(),
        };
        let Some(share) = spec.share_under(overrides) else {
            return Outcome::Ok("every namespace is shared".into());
        };
        match service.map(|service| &service.namespace) {
            Some(namespace) if share.namespaces.contains(namespace) => {
                Outcome::Ok(format!("{namespace} is shared"))
            }
            Some(namespace) => Outcome::Broken(format!("{namespace} is not shared; add it to {field}")),
            None if share.namespaces.is_empty() => Outcome::Broken(format!("{field} is empty; list some")),
            None => Outcome::Unknown("only some namespaces are shared; name the Service".into()),
        }
    }

    fn gateway(&self) -> Outcome {
        use Reason::*;
        let Self { from, to, .. } = *self;
        if let Some(network) = to.member.network.as_ref().filter(|_| to.member.network == from.member.network)
        {
            return Outcome::Ok(format!(
                "both are on network {network}, so pods must reach each other directly"
            ));
        }
        let faults = [GatewayUnreachable, GatewayMissing, GatewayAwaited, GatewayUnusable];
        let own = to.cause(|reason, message| faults.contains(&reason) && source_named_in(message).is_none());
        if let Some(cause) = from.cause_about(to, &faults).or(own) {
            return Outcome::Broken(cause);
        }
        // A gateway is also not ready during a rollout, so that alone does not show that calls fail.
        let not_ready = to.cause_among(&[GatewayNotReady]);
        if self.failure() == Some(Failure::Gateway) {
            return Outcome::Broken(
                not_ready
                    .unwrap_or(format!("{} cannot use it; `kubectl mesh status` has the fixes", from.name)),
            );
        }
        match not_ready.or_else(|| from.cause_among(&[GatewayUnchecked])) {
            Some(cause) => Outcome::Unknown(cause),
            None if from.member.trust_domains.is_empty() => Outcome::Unknown(no_istio(from)),
            None => Outcome::Ok(format!("{} reports no fault of it", from.name)),
        }
    }

    fn roots(&self) -> Outcome {
        let [Some(ours), Some(theirs)] = [self.from, self.to].map(|end| end.member.root.as_deref()) else {
            return Outcome::Unknown("the root of one is not reported".into());
        };
        if let Some(root) = ours.split(',').find(|root| theirs.split(',').any(|other| other == *root)) {
            return Outcome::Ok(format!("both have {root}"));
        }
        let named = [self.from, self.to].into_iter().find_map(|end| end.cause_among(&[Reason::RootMismatch]));
        Outcome::Broken(named.unwrap_or(format!(
            "{} has the root {ours} and {} has {theirs}; give them one, as spec.security.trust does",
            self.from.name, self.to.name
        )))
    }

    fn trust_domain(&self) -> Outcome {
        let [ours, theirs] = [self.from, self.to].map(|end| &end.member.trust_domains);
        match (ours.first(), theirs.first()) {
            (None, _) => Outcome::Unknown(no_istio(self.from)),
            (_, None) => Outcome::Unknown(no_istio(self.to)),
            (Some(our), Some(their)) if ours.contains(their) && theirs.contains(our) => {
                Outcome::Ok("each accepts the other's".into())
            }
            (Some(our), Some(their)) => Outcome::Broken(format!(
                "{} has {our} and {} has {their}; give them one meshConfig.trustDomain, or aliases",
                self.from.name, self.to.name
            )),
        }
    }

    fn endpoints(&self, service: &ServiceFacts) -> Outcome {
        let ServiceName { name, namespace } = &service.name;
        match &service.ready_endpoints {
            Err(why) => Outcome::Unknown(why.clone()),
            Ok(0) => Outcome::Broken(format!(
                "none is ready on {}; see `kubectl -n {namespace} describe service {name}` there, and its pods",
                self.to.name
            )),
            Ok(ready) => Outcome::Ok(format!("{} ready", counted(*ready, "endpoint"))),
        }
    }

    fn sidecars(&self, service: &ServiceFacts) -> Outcome {
        match service.without_sidecar.as_deref() {
            Err(why) => Outcome::Unknown(why.clone()),
            Ok([]) => Outcome::Ok("each ready pod has one; the caller needs one too".into()),
            Ok(pods) => Outcome::Broken(format!(
                "no sidecar in {}; label namespace {} on {} for injection, and restart its pods",
                some_of(pods),
                service.name.namespace,
                self.to.name
            )),
        }
    }
}

fn has_service(service: &ServiceFacts, exists: &Fact<bool>, end: End) -> Outcome {
    let ServiceName { name, namespace } = &service.name;
    match exists {
        Err(why) => Outcome::Unknown(why.clone()),
        Ok(true) => Outcome::Ok(format!("{} has it", end.name)),
        Ok(false) => Outcome::Broken(format!(
            "{} has no Service {name} in {namespace}; create it on both clusters, since a caller's own DNS must know it",
            end.name
        )),
    }
}

fn no_istio(end: End) -> String {
    format!("no link agent on {} reports an Istio", end.name)
}

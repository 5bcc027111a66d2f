//! What the publisher's work contains.

use super::address::CERTIFICATE_FEEDBACK;
use crate::discovery::agent::{
    Pods,
    workload::{Workload, add},
};
use crate::members::settings::Settings;
use crate::work::{load_balancer, rbac::rule};
use k8s_openapi::{
    api::{
        core::v1::{Secret, Service, ServicePort, ServiceSpec},
        rbac::v1::PolicyRule,
    },
    apimachinery::pkg::{apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
};
use mesh_api::link::{COLLECTIONS, Scope};
use mesh_api::ocm::work::{Ownership, Strategy, WorkSpec};
use mesh_api::publisher::{COMPONENT, CONFIG_KEY, NAME, PublisherConfig, SERVICE_PORT, pod_labels};
use mesh_api::spec::Publisher;

pub fn spec(namespace: &str, settings: &Settings, port: u16, has_own_address: bool, pods: Pods) -> WorkSpec {
    let publisher = Workload { namespace, name: NAME, component: COMPONENT, pod_labels: pod_labels(), port };
    let config =
        PublisherConfig { namespaces: settings.share.as_ref().map(|share| (*share.namespaces).clone()) };
    let own_secret = rule("", "secrets", Some(NAME), &["get", "list", "watch", "update"]);
    let reviews = [
        rule("authentication.k8s.io", "tokenreviews", None, &["create"]),
        rule("authorization.k8s.io", "subjectaccessreviews", None, &["create"]),
    ];

    let mut spec = WorkSpec::default();
    let rules = watch_rules(Scope::ControlPlane).chain([own_secret]).collect();
    publisher.add_account(&mut spec, rules, watch_rules(Scope::Everything).chain(reviews).collect());
    add(&mut spec, &publisher.config_map(CONFIG_KEY, &config));
    // The publisher fills the Secret. A right to create one could not be limited to this name.
    let secret = spec.add(
        &Secret { metadata: publisher.metadata(), ..Secret::default() },
        Strategy::CreateOnly,
        Ownership::Owned,
    );
    if has_own_address {
        secret.feed_back(CERTIFICATE_FEEDBACK, r".data.tls\.crt");
    }
    let service = add(&mut spec, &service(&publisher, (*settings.publisher).clone()));
    if settings.publisher.is_load_balanced() {
        load_balancer::ask_for_host(service);
    }
    // An API server and a load balancer are no pods, so no selector could name them.
    add(&mut spec, &publisher.network_policy(None));
    pods.add_to(&mut spec, &publisher);
    spec
}

fn watch_rules(scope: Scope) -> impl Iterator<Item = PolicyRule> {
    let collections = COLLECTIONS.iter().filter(move |collection| collection.scope == scope);
    collections.map(|collection| rule(collection.group, collection.resource, None, &["list", "watch"]))
}

fn service(publisher: &Workload, settings: Publisher) -> Service {
    let port = ServicePort {
        name: Some("https".into()),
        port: SERVICE_PORT.into(),
        target_port: Some(IntOrString::String("https".into())),
        protocol: Some("TCP".into()),
        ..ServicePort::default()
    };
    // An override that asks for ClusterIP may inherit ranges, which Kubernetes would refuse.
    let has_ranges = settings.is_load_balanced() && !settings.source_ranges.is_empty();
    let spec = ServiceSpec {
        type_: Some(settings.service_type.to_string()),
        selector: Some(pod_labels()),
        ports: Some(vec![port]),
        load_balancer_source_ranges: has_ranges.then_some(settings.source_ranges),
        ..ServiceSpec::default()
    };
    let annotations = Some(settings.service_annotations).filter(|annotations| !annotations.is_empty());
    Service { metadata: ObjectMeta { annotations, ..publisher.metadata() }, spec: Some(spec), status: None }
}

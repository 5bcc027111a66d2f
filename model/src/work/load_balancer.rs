//! The address of a Service's load balancer, as a work feeds it back.

use crate::base::Observed;
use mesh_api::ocm::work::ManifestConfig;

const FIELDS: [&str; 2] = ["ip", "hostname"];

pub fn ask_for_host(service: &mut ManifestConfig) {
    for field in FIELDS {
        service.feed_back(field, &format!(".status.loadBalancer.ingress[*].{field}"));
    }
}

pub fn host(service: &Observed) -> Option<&str> {
    FIELDS.into_iter().find_map(|field| service.value(field))
}

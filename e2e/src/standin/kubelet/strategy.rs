//! How far a rollout may stray from a Deployment's number of replicas.

use crate::objects::text;
use serde_json::Value;

#[derive(Debug, PartialEq)]
pub struct Bounds {
    pub replicas: usize,
    pub most_pods: usize,
    pub fewest_ready: usize,
}

impl Bounds {
    pub fn of(spec: &Value) -> Self {
        let replicas = spec["replicas"].as_u64().unwrap_or(1) as usize;
        if spec["strategy"]["type"] == "Recreate" {
            return Self { replicas, most_pods: replicas, fewest_ready: 0 };
        }
        let rolling = &spec["strategy"]["rollingUpdate"];
        let surge = hundredths_of_a_pod(&rolling["maxSurge"], replicas).div_ceil(100);
        let unavailable = hundredths_of_a_pod(&rolling["maxUnavailable"], replicas) / 100;
        Self { replicas, most_pods: replicas + surge, fewest_ready: replicas.saturating_sub(unavailable) }
    }
}

fn hundredths_of_a_pod(count_or_percent: &Value, replicas: usize) -> usize {
    match count_or_percent.as_u64() {
        Some(count) => count as usize * 100,
        None => text(count_or_percent).trim_end_matches('%').parse::<usize>().unwrap_or(0) * replicas,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn surge_is_rounded_up_and_unavailability_down() {
        let bounds = |surge: Value, unavailable: Value| {
            let rolling = json!({"maxSurge": surge, "maxUnavailable": unavailable});
            Bounds::of(&json!({"replicas": 2, "strategy": {"rollingUpdate": rolling}}))
        };
        assert_eq!(bounds("25%".into(), "25%".into()), Bounds { replicas: 2, most_pods: 3, fewest_ready: 2 });
        assert_eq!(bounds(0.into(), 1.into()), Bounds { replicas: 2, most_pods: 2, fewest_ready: 1 });
    }
}

//! The objects by which an installed Istio shows its settings.

use crate::{
    kinds::{CONFIG_MAP, DEPLOYMENT, SERVICE_ACCOUNT},
    server::ApiServer,
};
use anyhow::Result;
use serde_json::{Value, json};

#[derive(Clone)]
pub struct Installation {
    pub namespace: String,
    pub version: String,
    pub cluster_id: String,
    pub network: String,
    pub trust_domain: String,
    pub trust_domain_aliases: Vec<String>,
    /// In PEM. `None` for an istiod that has published none yet.
    pub roots: Option<String>,
    /// The chart's other values.
    pub values: Value,
}

impl Installation {
    /// One that agrees with what a mesh gives this cluster by default.
    pub fn fitting(cluster: &str) -> Self {
        Self {
            namespace: "istio-system".into(),
            version: "1.30.3".into(),
            cluster_id: cluster.into(),
            network: cluster.into(),
            trust_domain: "cluster.local".into(),
            trust_domain_aliases: Vec::new(),
            roots: None,
            values: json!({}),
        }
    }

    /// Creates the objects or brings them up to date. No process starts.
    pub async fn apply(&self, spoke: &ApiServer) -> Result<()> {
        spoke.add_namespace(&self.namespace).await?;
        let mesh = json!({"trustDomain": self.trust_domain, "trustDomainAliases": self.trust_domain_aliases});
        let mut global = json!({"hub": "registry.test", "tag": self.version});
        for (key, value) in self.values["global"].as_object().into_iter().flatten() {
            global[key] = value.clone();
        }
        global["network"] = self.network.as_str().into();
        global["multiCluster"] = json!({"clusterName": self.cluster_id});
        spoke
            .within(SERVICE_ACCOUNT, &self.namespace)
            .apply(&json!({"metadata": {"name": "istiod"}}))
            .await?;
        let config_maps = spoke.within(CONFIG_MAP, &self.namespace);
        for (name, data) in [
            ("istio", json!({"mesh": serde_saphyr::to_string(&mesh)?, "meshNetworks": "networks: {}"})),
            ("istio-sidecar-injector", json!({"values": json!({"global": global}).to_string()})),
        ] {
            let metadata = json!({"name": name, "labels": {"istio.io/rev": "default"}});
            config_maps.apply(&json!({"metadata": metadata, "data": data})).await?;
        }
        match &self.roots {
            Some(roots) => {
                let metadata = json!({"name": "istio-ca-root-cert", "labels": {"istio.io/config": "true"}});
                config_maps.apply(&json!({"metadata": metadata, "data": {"root-cert.pem": roots}})).await?;
            }
            None => config_maps.delete("istio-ca-root-cert").await?,
        }
        spoke.within(DEPLOYMENT, &self.namespace).apply(&self.deployment()).await.map(drop)
    }

    fn deployment(&self) -> Value {
        let labels = json!({
            "app": "istiod",
            "istio": "pilot",
            "istio.io/rev": "default",
            "app.kubernetes.io/version": self.version,
        });
        let pilot = &self.values["pilot"];
        let mut own_labels = labels.clone();
        for (key, value) in pilot["deploymentLabels"].as_object().into_iter().flatten() {
            own_labels[key] = value.clone();
        }
        let container = json!({
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "runAsNonRoot": true,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": pilot["seccompProfile"],
            },
            "name": "discovery",
            "image": format!("registry.test/pilot:{}", self.version),
            "env": [
                {"name": "REVISION", "value": "default"},
                {"name": "CLUSTER_ID", "value": self.cluster_id},
            ],
        });
        json!({
            "metadata": {"name": "istiod", "labels": own_labels},
            "spec": {
                "selector": {"matchLabels": {"istio": "pilot"}},
                "template": {"metadata": {"labels": labels}, "spec": {"serviceAccountName": "istiod", "containers": [container]}},
            },
        })
    }
}

//! What each account is denied. That it has enough is checked at the end of every test.

use crate::prelude::*;
use Controller::{Manifestwork, Msa, Rbac, Secret};

const REVIEW: Kind = Kind { api_version: "authorization.k8s.io/v1", name: "SubjectAccessReview" };

/// `target` is `resource.group`, then perhaps `/name`.
async fn may(sandbox: &Sandbox, user: &str, verb: &str, target: &str, namespace: &str) -> Result<bool> {
    let (kind, name) = target.split_once('/').unwrap_or((target, ""));
    let (resource, group) = kind.split_once('.').unwrap_or((kind, ""));
    let attributes =
        json!({"verb": verb, "resource": resource, "group": group, "name": name, "namespace": namespace});
    let review = sandbox
        .hub
        .all(REVIEW)
        .create(&json!({"spec": {"user": user, "resourceAttributes": attributes}}))
        .await?;
    Ok(review["status"]["allowed"] == true)
}

#[tokio::test]
async fn each_account_has_only_the_rights_that_it_uses() -> Result<()> {
    Options::default()
        .run(async |sandbox| {
            let [works, accounts, meshes] = [WORK, MSA, MESH].map(Kind::crd_name);
            let crd = |name: &str| format!("{}/{name}", CRD.crd_name());
            let cases: [(&str, &str, &str, &[Controller]); 18] = [
                ("list", "secrets", "a", &[Secret]),
                ("get", "secrets/x", "kube-system", &[]),
                ("create", "secrets", "a", &[]),
                ("list", "secrets", OUR_NAMESPACE, &[Secret, Manifestwork]),
                ("patch", "secrets/x", OUR_NAMESPACE, &[Secret]),
                ("patch", "configmaps/x", OUR_NAMESPACE, &[Manifestwork]),
                ("list", &works, "a", &[Rbac, Manifestwork]),
                ("create", &works, "a", &[Rbac, Manifestwork]),
                ("create", &accounts, "a", &[Msa]),
                ("patch", &meshes, "team", &[]),
                ("delete", &meshes, "team", &[]),
                ("create", &BINDING.crd_name(), "team", &[]),
                ("patch", &CLUSTER.crd_name(), "", &[]),
                ("create", &CLUSTER_ROLE_BINDING.crd_name(), "", &[]),
                ("patch", &crd(&meshes), "", &[Rbac]),
                ("delete", &crd(&meshes), "", &[]),
                ("patch", &crd(&works), "", &[]),
                ("update", &format!("{}/{}", LEASE.crd_name(), Msa.manager()), OUR_NAMESPACE, &[Msa]),
            ];
            for (verb, target, namespace, allowed) in cases {
                for controller in Controller::ALL {
                    let user = format!("system:serviceaccount:{OUR_NAMESPACE}:{}", controller.manager());
                    let expected = allowed.contains(&controller);
                    assert_eq!(
                        may(sandbox, &user, verb, target, namespace).await?,
                        expected,
                        "{user} {verb} {target}"
                    );
                }
            }

            for role in ["admin", "multicluster-mesh-editor"] {
                sandbox
                    .hub
                    .kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role])
                    .await?;
                until("meshes readable", async || {
                    check!(may(sandbox, role, "list", &meshes, "default").await?)
                })
                .await?;
                assert_eq!(may(sandbox, role, "create", &meshes, "default").await?, role != "admin");
            }
            Ok(())
        })
        .await
}

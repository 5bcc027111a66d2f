//! The plugin finds its hub wherever kubectl does. Each case runs both.

use crate::{plugin::proxy, prelude::*, reader::ClosedPort};
use mesh_e2e::{
    server::kubeconfig,
    tools::{binary, tool},
};
use tokio::{net::TcpListener, process::Command, task::JoinSet};

/// A kubeconfig in which the merge patches change the cluster, the user and the context.
fn patched(base: &Value, [cluster, user, context]: [Value; 3]) -> String {
    let mut config = base.clone();
    for (kind, patch) in [("cluster", cluster), ("user", user), ("context", context)] {
        for (key, value) in patch.as_object().into_iter().flatten() {
            config[format!("{kind}s")][0][kind][key] = value.clone();
        }
    }
    config.to_string()
}

#[tokio::test]
async fn the_plugin_takes_what_kubectl_takes_and_refuses_what_it_refuses() -> Result<()> {
    let test = async |sandbox: &Sandbox| {
        sandbox.mesh(json!({})).await?.converged(&["a", "b"]).await?;
        let (hub, dir) = (&sandbox.hub, &sandbox.dir);
        hub.kubectl(&["-n", "team", "create", "serviceaccount", "me"]).await?;
        let grant = "create clusterrolebinding me --clusterrole cluster-admin --serviceaccount team:me";
        hub.kubectl(&grant.split(' ').collect::<Vec<_>>()).await?;
        let (token, listener) =
            (hub.token_for("team", "me", 3600).await?, TcpListener::bind("127.0.0.1:0").await?);
        let (via, mut tasks) = (format!("127.0.0.1:{}", listener.local_addr()?.port()), JoinSet::new());
        tasks.spawn(proxy(listener, hub.port));
        let closed = ClosedPort::new()?;
        let dead = closed.url.replace("https", "http");

        let mut base: Value = kubeconfig(hub.port, &hub.ca, &token).parse()?;
        base["contexts"][0]["context"]["namespace"] = "team".into();
        let (server, none) = (format!("127.0.0.1:{}", hub.port), Value::Null);
        let named = json!({"server": "https://hub.test", "tls-server-name": "127.0.0.1"});
        let token_file = json!({"token": "", "tokenFile": "token"});
        let ca_file = json!({"certificate-authority-data": "", "certificate-authority": "ca.pem"});
        let files = [
            ("plain", base.to_string()),
            ("token", format!("{token}\n")),
            ("ca.pem", hub.ca.clone()),
            ("empty", String::new()),
            ("no-context", json!({"kind": "Config", "apiVersion": "v1", "current-context": ""}).to_string()),
            ("windows", format!("\u{feff}{}", serde_saphyr::to_string(&base)?.replace('\n', "\r\n"))),
            ("no-namespace", patched(&base, [none.clone(), none.clone(), json!({"namespace": ""})])),
            ("files", patched(&base, [ca_file, token_file, none.clone()])),
            (
                "blanks",
                patched(&base, [json!({"tls-server-name": "", "proxy-url": ""}), none.clone(), none.clone()]),
            ),
            ("named", patched(&base, [named, none.clone(), none.clone()])),
            ("dead-proxy", patched(&base, [json!({"proxy-url": dead}), none.clone(), none.clone()])),
            (
                "stranger",
                patched(&base, [json!({"certificate-authority-data": null}), json!({"token": "no"}), none]),
            ),
        ];
        let folder = dir.write("kubeconfigs", "")?.with_extension("d");
        std::fs::create_dir(&folder)?;
        files.iter().try_for_each(|(name, content)| std::fs::write(folder.join(name), content))?;

        let by_flags = format!("-s https://{server} --token {token} -n team");
        for (environment, flags, works) in [
            ("KUBECONFIG=missing:empty::no-context:plain".to_owned(), String::new(), true),
            ("KUBECONFIG=windows".into(), "--request-timeout=0 -v=0 --cache-dir=cache".into(), true),
            ("KUBECONFIG=no-namespace".into(), "--request-timeout=10 -n team".into(), true),
            ("KUBECONFIG=no-namespace".into(), String::new(), false),
            ("KUBECONFIG=".into(), "--kubeconfig files --context= --namespace=".into(), true),
            ("KUBECONFIG=blanks".into(), "--disable-compression --match-server-version=false".into(), true),
            (format!("KUBECONFIG=plain HTTPS_PROXY={dead}"), String::new(), true),
            (
                format!("KUBECONFIG=named https_proxy={via} NO_PROXY=10.0.0.0/8,*.other,::1,"),
                String::new(),
                true,
            ),
            (format!("KUBECONFIG=named HTTPS_PROXY={dead}"), String::new(), false),
            ("KUBECONFIG=dead-proxy".into(), String::new(), false),
            ("KUBECONFIG=plain".into(), "--as nobody".into(), false),
            (
                "KUBECONFIG=plain".into(),
                "--as nobody --as-group x --as-group system:masters --as-uid 1".into(),
                true,
            ),
            ("KUBECONFIG=plain".into(), "--user nobody".into(), false),
            ("KUBECONFIG=plain".into(), "--cluster nowhere".into(), false),
            ("KUBECONFIG=plain".into(), "--kubeconfig missing".into(), false),
            ("KUBECONFIG=stranger".into(), format!("--token {token}"), false),
            ("KUBECONFIG=stranger".into(), format!("--token {token} --insecure-skip-tls-verify"), true),
            ("KUBECONFIG=empty".into(), format!("{by_flags} --certificate-authority ca.pem"), true),
        ] {
            for (program, args) in
                [(tool("kubectl")?, "get multiclustermeshes prod"), (binary("kubectl-mesh")?, "links prod")]
            {
                let mut command = Command::new(&program);
                command.env_clear().env("HOME", &folder).current_dir(&folder).kill_on_drop(true);
                command.envs(environment.split(' ').filter_map(|pair| pair.split_once('=')));
                let output = command.args(args.split(' ')).args(flags.split_whitespace()).output().await?;
                let (flags, said) = (flags.replace(&token, "TOKEN"), String::from_utf8_lossy(&output.stderr));
                ensure!(output.status.success() == works, "{environment} {program:?} {flags}: {said}");
                ensure!(!said.contains(&token));
            }
        }
        Ok(())
    };
    Options { expects_forbidden: true, ..Options::hub_only(&["a", "b"]) }.run(test).await
}

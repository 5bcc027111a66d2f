//! The command that runs one of our binaries as a pod's container.

use crate::{process::WorkDir, server::kubeconfig, tools::binary};
use anyhow::Result;
use std::{env, process::Command};

pub struct Container<'a> {
    /// Names its files in the sandbox's folder.
    pub name: &'a str,
    /// Its path in the image.
    pub program: &'a str,
    pub namespace: &'a str,
    pub env: Vec<(String, String)>,
    pub api_server_port: u16,
    pub api_server_ca: &'a str,
    pub token: &'a str,
}

impl Container<'_> {
    pub fn command(&self, dir: &WorkDir) -> Result<Command> {
        match env::var("MESH_CONTAINER") {
            Ok(working_container) => self.in_buildah(dir, &working_container),
            Err(_) => self.on_this_machine(dir),
        }
    }

    fn on_this_machine(&self, dir: &WorkDir) -> Result<Command> {
        let config = kubeconfig(self.api_server_port, self.api_server_ca, self.token);
        let mut command = Command::new(binary(self.program.trim_start_matches('/'))?);
        command.env_clear().envs(self.env.iter().cloned());
        command.env("KUBECONFIG", dir.write(&format!("{}.kubeconfig", self.name), config)?);
        Ok(command)
    }

    /// With the files and variables that a pod has.
    fn in_buildah(&self, dir: &WorkDir, working_container: &str) -> Result<Command> {
        let files = [("token", self.token), ("ca.crt", self.api_server_ca), ("namespace", self.namespace)];
        for (file, content) in files {
            dir.write(&format!("{}/{file}", self.name), content)?;
        }
        let folder = dir.folder.join(self.name);
        let mount = format!("{}:/var/run/secrets/kubernetes.io/serviceaccount:ro", folder.display());
        let mut command = Command::new("buildah");
        command.args(["run", "--network=host", "--volume", &mount]);
        command.arg("--env=KUBERNETES_SERVICE_HOST=127.0.0.1");
        command.arg(format!("--env=KUBERNETES_SERVICE_PORT={}", self.api_server_port));
        command.args(self.env.iter().map(|(name, value)| format!("--env={name}={value}")));
        command.args([working_container, "--", self.program]);
        Ok(command)
    }
}

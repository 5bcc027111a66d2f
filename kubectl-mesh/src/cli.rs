//! The command line.

use clap::{Args, Parser, Subcommand, ValueEnum};
use mesh_api::duration::parse_duration;
use mesh_api::names::{is_dns_label, is_dns_subdomain};
use std::{path::PathBuf, time::Duration};

/// Shows what a MultiClusterMesh is doing, and what a change to it would do
#[derive(Parser)]
#[command(name = "kubectl-mesh", bin_name = "kubectl mesh", version, args_override_self = true)]
#[command(after_help = "Exit status: 0 for yes, 1 for no, 2 for an error.")]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,

    #[command(flatten)]
    pub connection: Connection,

    /// The format of the output; dot is for links
    #[arg(short, long, global = true, default_value = "text")]
    pub output: Format,
}

/// The flags with which kubectl finds its server, and one of our own.
#[derive(Args, Clone, Default)]
pub struct Connection {
    /// The kubeconfig to use, instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true)]
    pub kubeconfig: Option<String>,

    /// The kubeconfig's context for the hub. kubectl's other flags for that work too, such as --server and --as
    #[arg(long, global = true)]
    pub context: Option<String>,

    /// The mesh's namespace, instead of the context's
    #[arg(short, long, global = true, value_parser = name_or_nothing)]
    pub namespace: Option<String>,

    /// The namespace in which the controllers run
    #[arg(long, global = true, default_value = "multicluster-mesh-system", value_parser = name)]
    pub controller_namespace: String,

    /// The deadline of each request to the hub, or 0 for none
    #[arg(long, global = true, default_value = "30s", value_parser = request_timeout)]
    pub request_timeout: Duration,

    #[arg(long = "cluster", global = true, hide = true)]
    pub cluster_entry: Option<String>,
    #[arg(long, global = true, hide = true)]
    pub user: Option<String>,
    #[arg(short, long, global = true, hide = true)]
    pub server: Option<String>,
    #[arg(long, global = true, hide = true)]
    pub tls_server_name: Option<String>,
    #[arg(long, global = true, hide = true)]
    pub certificate_authority: Option<String>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub insecure_skip_tls_verify: Option<bool>,
    #[arg(long, global = true, hide = true)]
    pub token: Option<String>,
    #[arg(long, global = true, hide = true)]
    pub client_certificate: Option<String>,
    #[arg(long, global = true, hide = true)]
    pub client_key: Option<String>,
    #[arg(long, global = true, hide = true)]
    pub username: Option<String>,
    #[arg(long, global = true, hide = true)]
    pub password: Option<String>,
    #[arg(long = "as", global = true, hide = true)]
    pub impersonate: Option<String>,
    #[arg(long, global = true, hide = true)]
    pub as_group: Vec<String>,
    #[arg(long, global = true, hide = true)]
    pub as_uid: Option<String>,

    /// These flags of kubectl are about what the plugin does not have, such as a cache.
    #[arg(short = 'v', long = "v", global = true, hide = true)]
    #[arg(aliases = ["cache-dir", "kuberc", "log-flush-frequency", "profile", "profile-output", "vmodule"])]
    pub ignored: Vec<String>,
    #[arg(long = "disable-compression", global = true, hide = true, num_args = 0..=1, require_equals = true)]
    #[arg(aliases = ["match-server-version", "warnings-as-errors"])]
    pub ignored_switches: Vec<String>,
}

/// As in kubectl, a bare number is seconds.
fn request_timeout(text: &str) -> Result<Duration, String> {
    let timeout = text.parse().map(Duration::from_secs).or_else(|_| parse_duration(text))?;
    Ok(if timeout.is_zero() { Duration::MAX } else { timeout })
}

/// A script's unset variable makes an empty name, which kubectl takes for none.
fn name_or_nothing(text: &str) -> Result<String, String> {
    if text.is_empty() { Ok(String::new()) } else { name(text) }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Dot,
}

#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    OnHub(HubCommand),
    /// Print a completion script for kubectl-mesh
    Completion { shell: clap_complete::Shell },
}

#[derive(Subcommand)]
pub enum HubCommand {
    /// What is wrong and how to fix it, and what is in progress; exits 1 unless the mesh is ready
    Status(StatusArgs),
    /// Who reads whom; exits 1 if a link fails
    Links {
        #[arg(value_parser = name)]
        mesh: Option<String>,
        /// List each link from and to this cluster
        cluster: Option<String>,
    },
    /// Why calls from one cluster to another fail; exits 1 at the first broken step
    Why(WhyArgs),
    /// Whether the hub and its clusters meet the prerequisites; exits 1 if one is missing
    Check,
    /// What applying a file would add, change and withdraw; exits 1 if a mesh differs
    Preview(PreviewArgs),
    #[command(flatten)]
    Act(Action),
}

#[derive(Args)]
pub struct PreviewArgs {
    /// A YAML or JSON file, a folder of them, or - for standard input
    #[arg(short, long, required = true)]
    pub filename: Vec<PathBuf>,

    /// Read the folders inside a folder too
    #[arg(short = 'R', long)]
    pub recursive: bool,

    /// What makes it exit 1
    #[arg(long, default_value = "change")]
    pub fail_on: FailOn,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum FailOn {
    /// Any difference
    Change,
    /// A withdrawal, or an effect that your rights cannot tell
    Withdrawal,
}

#[derive(Args)]
pub struct StatusArgs {
    /// It can be left out where there is only one
    #[arg(value_parser = name)]
    pub mesh: Option<String>,

    /// Show every mesh on the hub
    #[arg(short = 'A', long, conflicts_with_all = ["mesh", "watch", "wait"])]
    pub all_namespaces: bool,

    /// Print the status again whenever it changes
    #[arg(short, long, conflicts_with = "wait")]
    pub watch: bool,

    /// Wait until the mesh is ready, with progress on standard error
    #[arg(long)]
    pub wait: bool,

    /// How long to wait
    #[arg(long, default_value = "5m", requires = "wait", value_parser = parse_duration)]
    pub timeout: Duration,
}

#[derive(Args)]
pub struct WhyArgs {
    /// The ManagedCluster on which the caller runs
    #[arg(value_parser = name)]
    pub from: String,
    /// The ManagedCluster that is to answer
    #[arg(value_parser = name)]
    pub to: String,
    /// The Service that is called, as NAME.NAMESPACE
    #[arg(value_parser = ServiceName::parse)]
    pub service: Option<ServiceName>,

    /// The mesh, if the namespace has several
    #[arg(long, value_parser = name)]
    pub mesh: Option<String>,
    /// The kubeconfig's context for FROM, to look at the Service there
    #[arg(long, requires = "service")]
    pub from_context: Option<String>,
    /// The kubeconfig's context for TO, to look at the Service and its pods there
    #[arg(long, requires = "service")]
    pub to_context: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ServiceName {
    pub name: String,
    pub namespace: String,
}

impl ServiceName {
    /// Also takes the host name as a caller writes it, with `.svc.cluster.local` or a port.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let host = text.trim().split(':').next().unwrap_or_default().to_lowercase();
        match host.split('.').collect::<Vec<_>>()[..] {
            [name, namespace] | [name, namespace, "svc", ..]
                if is_dns_label(name) && is_dns_label(namespace) =>
            {
                Ok(Self { name: name.into(), namespace: namespace.into() })
            }
            _ => Err("write the Service's name and namespace, as in web.shop"),
        }
    }
}

#[derive(Subcommand)]
pub enum Action {
    /// Let the withdrawal that is waiting go ahead now
    Confirm {
        #[command(flatten)]
        on: OnMesh,
        /// Refuse unless the withdrawal has this ID
        #[arg(long)]
        id: Option<String>,
    },
    /// Replace every cluster's identity, so that all present tokens stop working
    Revoke(OnMesh),
    /// Move the mesh to another root CA
    #[command(allow_missing_positional = true)]
    AcceptRoot {
        #[command(flatten)]
        on: OnMesh,
        /// The root's SHA-256, as `openssl x509 -noout -fingerprint -sha256` prints it
        fingerprint: String,
    },
    /// Move other clusters' calls away from a cluster
    Drain(OnCluster),
    /// Let other clusters call a drained cluster again
    Undrain(OnCluster),
}

#[derive(Args)]
pub struct OnMesh {
    #[arg(value_parser = name)]
    pub mesh: Option<String>,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
}

#[derive(Args)]
pub struct OnCluster {
    #[arg(value_parser = name)]
    pub cluster: String,
    /// Do not ask
    #[arg(short, long)]
    pub yes: bool,
}

/// A name becomes part of a URL, where any other text could name another object.
pub fn name(text: &str) -> Result<String, String> {
    match is_dns_subdomain(text) {
        true => Ok(text.into()),
        false => Err("a name has only a-z, 0-9, - and ., and starts and ends with a letter or digit".into()),
    }
}

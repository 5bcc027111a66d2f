//! The flags that every controller takes.

use crate::process::{Telemetry, seconds};
use clap::ArgAction;
use mesh_api::Controller;
use mesh_api::duration::parse_duration;
use std::time::Duration;

#[derive(Debug, clap::Args)]
pub struct Flags {
    /// The controllers' own namespace, for rosters, staged Secrets and Leases
    #[arg(long, env = "POD_NAMESPACE", default_value = "multicluster-mesh-system")]
    pub namespace: String,

    /// The controllers that are switched on in this hub; give all of them the same list
    #[arg(long, value_delimiter = ',', default_value = "msa,rbac,secret,manifestwork", value_parser = parse_controller)]
    pub controllers: Vec<Controller>,

    /// How long anything waits before it is taken from a cluster
    #[arg(long, default_value = "1m", value_parser = parse_duration)]
    pub withdrawal_delay: Duration,

    /// How long our objects wait for a mesh or a cluster that nobody saw go, in case it is being restored
    #[arg(long, default_value = "1h", value_parser = parse_duration)]
    pub restore_grace: Duration,

    /// Write only while holding this controller's Lease
    #[arg(long, default_value_t = true, action = ArgAction::Set, num_args = 0..=1, default_missing_value = "true")]
    pub leader_elect: bool,

    /// How long a silent leader keeps its Lease
    #[arg(long, default_value = "15s", value_parser = seconds(3..=600))]
    pub lease_duration: Duration,

    /// The deadline of each request to the hub
    #[arg(long, default_value = "30s", value_parser = seconds(1..=120))]
    pub request_timeout: Duration,

    /// How long each watch lasts; a dead connection is noticed 5s after that
    #[arg(long, default_value = "2m", value_parser = seconds(1..=230))]
    pub watch_timeout: Duration,

    #[command(flatten)]
    pub telemetry: Telemetry,
}

fn parse_controller(text: &str) -> Result<Controller, String> {
    let names = Controller::ALL.map(|controller| controller.to_string());
    text.trim().parse().map_err(|_| format!("the controllers are {}", names.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::Address;
    use clap::Parser;

    #[derive(Parser)]
    struct Cli {
        #[command(flatten)]
        flags: Flags,
    }

    fn parse(args: &str) -> Result<Flags, clap::Error> {
        Cli::try_parse_from(format!("binary {args}").split_whitespace()).map(|cli| cli.flags)
    }

    #[test]
    fn leader_election_is_on_unless_switched_off() {
        assert!(parse("").unwrap().leader_elect);
        assert!(parse("--leader-elect").unwrap().leader_elect);
        assert!(!parse("--leader-elect=false").unwrap().leader_elect);
    }

    #[test]
    fn addresses_are_written_as_for_go_programs() {
        let address =
            |text| parse(&format!("--metrics-addr={text}")).map(|flags| flags.telemetry.metrics_addr);
        assert_eq!(address(":90").unwrap(), Address::EveryInterface(90));
        assert_eq!(address("[::1]:90").unwrap(), Address::Host("[::1]:90".into()));
        assert_eq!(address("0").unwrap(), Address::Nowhere);
        assert!(address("8080").unwrap_err().to_string().contains("host:port"));
    }
}

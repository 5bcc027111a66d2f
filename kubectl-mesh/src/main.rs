//! `kubectl mesh`. Each command fetches objects, makes a view of them without I/O, and renders that.

mod act;
mod check;
mod cli;
mod client;
mod completion;
mod controllers;
mod fleet;
mod hub;
mod issuer;
mod kubeconfig;
mod links;
mod members;
mod output;
mod preview;
#[cfg(test)]
mod samples;
mod status;
mod why;
mod yaml;

use anyhow::{Result, ensure};
use clap::Parser;
use cli::{Cli, Command, Format, HubCommand};
use hub::Hub;
use std::process::ExitCode;

/// What a command that ran to its end found.
#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Yes,
    No,
}

impl From<bool> for Answer {
    fn from(is_yes: bool) -> Self {
        if is_yes { Self::Yes } else { Self::No }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match run(Cli::parse()).await {
        Ok(Answer::Yes) => ExitCode::SUCCESS,
        Ok(Answer::No) => ExitCode::from(1),
        Err(error) => {
            output::complain(&error);
            ExitCode::from(2)
        }
    }
}

async fn run(cli: Cli) -> Result<Answer> {
    let command = match cli.command {
        Command::OnHub(command) => command,
        Command::Completion { shell } => {
            output::write(&completion::script(shell))?;
            return Ok(Answer::Yes);
        }
    };
    let format = cli.output;
    ensure!(format != Format::Dot || matches!(command, HubCommand::Links { .. }), "only links has -o dot");
    let hub = Hub::connect(&cli.connection).await?;
    match command {
        HubCommand::Status(args) => status::run(&hub, &args, format).await,
        HubCommand::Links { mesh, cluster } => {
            links::run(&hub, mesh.as_deref(), cluster.as_deref(), format).await
        }
        HubCommand::Why(args) => why::run(&hub, &cli.connection, &args, format).await,
        HubCommand::Check => check::run(&hub, format).await,
        HubCommand::Preview(args) => preview::run(&hub, &args, format).await,
        HubCommand::Act(action) => act::run(&hub, &action, format).await,
    }
}

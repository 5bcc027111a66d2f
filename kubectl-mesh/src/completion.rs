//! `completion`: a script for the user's shell.

use crate::cli::Cli;
use clap::CommandFactory;
use clap_complete::Shell;

/// The script is returned and not printed, since the generator panics on a closed pipe.
pub fn script(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kubectl-mesh", &mut script);
    // For bash, clap_complete 4.6 spells the hyphen in our name in two ways, so no subcommand would match.
    String::from_utf8_lossy(&script).replace("kubectl__subcmd__mesh", "kubectl__mesh")
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::process::Command;

    #[test]
    fn bash_completes_the_flag_of_a_subcommand() {
        let ask = "COMP_WORDS=(kubectl-mesh status --time); COMP_CWORD=2; \
                   _kubectl__mesh kubectl-mesh --time status; echo $COMPREPLY";
        let output = Command::new("bash").arg("-c").arg(script(Shell::Bash) + ask).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), "--timeout\n");
    }
}

//! Shell completions and manual pages, made from the definition of the command line.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use super::Cli;

#[derive(Subcommand)]
pub enum Command {
    /// Print the script that completes tenure's commands in a shell
    Completions { shell: Shell },
    /// Write a manual page for each command
    Man {
        /// The folder, such as ~/.local/share/man/man1
        #[arg(short, long, value_name = "DIR")]
        output: PathBuf,
    },
}

impl Command {
    pub fn run(self) -> Result<ExitCode> {
        match self {
            Command::Completions { shell } => {
                // The generator panics at a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "tenure", &mut script);
                std::io::stdout().write_all(&script)?;
            }
            Command::Man { output } => std::fs::create_dir_all(&output)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &output))
                .with_context(|| format!("cannot write to {}", output.display()))?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

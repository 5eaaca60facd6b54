//! Shell completions and manual pages, made from the definition of the command line.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use clap_complete::Shell;
use tenure_files::{Access, Content, Destination};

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
    pub fn run(self) -> Result<()> {
        match self {
            Command::Completions { shell } => {
                // The generator panics at a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::definition(), "tenure", &mut script);
                std::io::stdout().write_all(&script)?;
            }
            Command::Man { output } => {
                std::fs::create_dir_all(&output)
                    .with_context(|| format!("cannot write to {}", output.display()))?;
                let mut command = Cli::definition().disable_help_subcommand(true);
                command.build();
                write_pages(&command, &output)?;
            }
        }
        Ok(())
    }
}

/// Writes the manual page of a command, and those of its subcommands.
fn write_pages(command: &clap::Command, folder: &Path) -> Result<()> {
    let page = clap_mangen::Man::new(command.clone());
    Destination::check(&folder.join(page.get_filename()), Content::Text, &[])?
        .write(Access::Shared, |out| page.render(out))?;
    let mut shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    shown.try_for_each(|command| write_pages(command, folder))
}

//! `cargo xtask`: the project's tasks. Each sets up what it needs.

mod dist;
mod fuzz;
mod platforms;
mod target;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tenure_testkit::{Jdk, workspace_root};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Start a JVM that leaks, and report on it
    Demo,
    /// Run the tests; further arguments go to `cargo test`
    Test {
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run the long tests, which `test` leaves out
    Soak {
        /// Only those whose name contains this
        filter: Option<String>,
    },
    /// Fuzz the parsers, each in turn, under caps on memory and time
    Fuzz(fuzz::Fuzz),
    /// Try the builds for other processors and systems
    Platforms(platforms::Platforms),
    /// Build a release archive, in target/dist
    Dist {
        #[arg(long, default_value = "x86_64-unknown-linux-gnu")]
        target: target::Target,
    },
    /// Measure tenure beside its peers (see docs/development.md)
    Bench {
        /// A program in dev/bench/src/bin
        name: String,
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo => demo(),
        Task::Test { arguments } => {
            announce_jdks();
            run(cargo("test --workspace --locked --no-fail-fast").args(arguments))
        }
        Task::Soak { filter } => {
            announce_jdks();
            run(cargo("test --workspace --locked --no-fail-fast -- --ignored").args(filter))
        }
        Task::Fuzz(fuzz) => fuzz.run(),
        Task::Platforms(platforms) => platforms.run(),
        Task::Dist { target } => dist::build(target),
        Task::Bench { name, arguments } => {
            run(&mut cargo("build --release --package tenure"))?;
            run(cargo("run --release --package tenure-bench --bin")
                .arg(name)
                .arg("--")
                .args(arguments))
        }
    }
}

fn demo() -> Result<()> {
    run(&mut cargo("build --package tenure"))?;
    let jdk = Jdk::any().context("the demo needs a JDK, or micromamba to fetch one")?;
    let jvm = jdk.start("heap/Leaks.java", &["-Xmx256m"], &["cache", "thread-local"]);
    let pid = jvm.pid().to_string();
    eprintln!("A JVM with two leaks runs as pid {pid}.\n\n$ tenure report {pid} --allow-pause");
    run(cargo("run --quiet --package tenure -- report --allow-pause").arg(pid))
}

/// The binary for this machine. It is built as for the tests, so that nothing is compiled twice.
fn own_binary() -> Result<PathBuf> {
    run(&mut cargo("test --workspace --locked --no-run --test heap"))?;
    Ok(workspace_root().join("target/debug/tenure"))
}

fn announce_jdks() {
    for jdk in Jdk::all() {
        eprintln!("JDK {}: {}", jdk.version, jdk.home.display());
    }
}

fn cargo(arguments: &str) -> Command {
    let mut command = without_cargo_variables(Command::new(env!("CARGO")));
    command.args(arguments.split(' '));
    command
}

fn without_cargo_variables(mut command: Command) -> Command {
    command.current_dir(workspace_root());

    // These describe xtask. Build scripts that watch them would run again after a plain `cargo`.
    for (name, _) in std::env::vars_os() {
        let is_ours = |start: &str| name.as_encoded_bytes().starts_with(start.as_bytes());
        if is_ours("CARGO_PKG_") || is_ours("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} ended with {status}");
    Ok(())
}

fn output_of(command: &mut Command) -> Result<String> {
    command.stderr(Stdio::inherit());
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

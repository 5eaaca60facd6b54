//! Runs cargo-fuzz on the targets in `fuzz/`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tenure_testkit::{cargo_tool, workspace_root};

use crate::{output_of, run};

/// For one input. The largest is a core of some 100 MB, which is mapped.
const CAPS: [&str; 2] = ["-rss_limit_mb=2048", "-timeout=20"];

#[derive(Args)]
pub struct Fuzz {
    /// Names of files in fuzz/fuzz_targets [default: all]
    targets: Vec<String>,
    /// How long to fuzz each
    #[arg(long, default_value_t = 120)]
    seconds: u32,
    /// More options for libFuzzer
    #[arg(last = true)]
    options: Vec<String>,
}

impl Fuzz {
    pub fn run(self) -> Result<()> {
        let root = workspace_root();
        let tool = cargo_tool("cargo-fuzz", &["--debug"]).context("fuzzing needs cargo-fuzz")?;
        // So the versions that are fuzzed are those that are released.
        fs::copy(root.join("Cargo.lock"), root.join("fuzz/Cargo.lock"))?;
        let mut targets = self.targets.clone();
        if targets.is_empty() {
            let listed = output_of(Command::new(&tool).current_dir(root).arg("list"))?;
            targets.extend(listed.lines().map(str::to_owned));
        }
        let mut failed = Vec::new();
        for target in targets {
            if let Err(error) = self.fuzz(&tool, &target) {
                eprintln!("{error:#}");
                failed.push(target);
            }
        }
        ensure!(failed.is_empty(), "{} failed; see fuzz/artifacts", failed.join(", "));
        Ok(())
    }

    fn fuzz(&self, tool: &Path, target: &str) -> Result<()> {
        let corpus = workspace_root().join("fuzz/corpus").join(target);
        fs::create_dir_all(&corpus)?;
        // A fuzzer that stops removes none of its files.
        let scratch = tempfile::tempdir()?;
        let mut command = Command::new(tool);
        command.current_dir(workspace_root());
        // Without a sanitizer, stable Rust will do. Overflow checks and debug assertions are on.
        command.args(["run", "--sanitizer", "none", "--codegen-units", "16", target, "--"]);
        command.args(CAPS).arg(format!("-max_total_time={}", self.seconds)).args(&self.options);
        command.env("TENURE_SEEDS", corpus).env("TMPDIR", scratch.path());
        run(command.env("RAYON_NUM_THREADS", "1"))
    }
}

//! A service that tells how long its threads were kept from running.

use std::fs;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tenure_testkit::{Jdk, Jvm};

use crate::data_folder;

pub struct Service {
    pub jvm: Jvm,
    folder: TempDir,
}

/// What the application saw during some work.
pub struct Felt {
    pub longest_stall_ms: f64,
    pub requests_per_second: f64,
    pub seconds: f64,
}

impl Service {
    /// Its heap has about so many small objects, and so many MiB of large arrays.
    pub fn start(jdk: &Jdk, options: &[&str], objects: u64, array_mib: u64) -> Result<Service> {
        let jvm = jdk.start("capture/Shop.java", options, &[&objects.to_string()]);
        let mut service = Service { jvm, folder: TempDir::new_in(data_folder()?)? };
        service.order(&format!("pictures {array_mib}"));
        service.order("tick");
        Ok(service)
    }

    pub fn order(&mut self, line: &str) -> String {
        self.jvm.send(line);
        self.jvm.wait_for("DONE")
    }

    pub fn feel(&mut self, work: impl FnOnce(&Service) -> Result<()>) -> Result<Felt> {
        let _ = fs::remove_file(self.output());
        self.order("report");
        let start = Instant::now();
        work(self)?;
        let (seconds, report) = (start.elapsed().as_secs_f64(), self.order("report"));
        let (nanos, requests) = report.split_once(' ').context("no report")?;
        let longest_stall_ms = nanos.parse::<f64>()? / 1e6;
        Ok(Felt {
            longest_stall_ms,
            requests_per_second: requests.parse::<f64>()? / seconds,
            seconds,
        })
    }

    pub fn output(&self) -> String {
        self.folder.path().join("out.hprof").display().to_string()
    }

    /// The shortest stall that any way of calling the JVM's dumper gave.
    pub fn best_of_jcmd(&mut self, rounds: usize) -> Result<f64> {
        let cores = format!("-parallel={}", std::thread::available_parallelism()?);
        let ways = [&["-all", &cores][..], &["-all", "-parallel=1"], &[&cores]];
        let mut best = f64::MAX;
        for flags in ways.into_iter().chain(std::iter::repeat_n(ways[0], rounds - 1)) {
            let felt = self.feel(|it| {
                let reply = it.jvm.jcmd(&[&["GC.heap_dump"], flags, &[&it.output()]].concat());
                ensure!(reply.contains("Heap dump file created"), "jcmd said: {reply}");
                Ok(())
            })?;
            println!("  jcmd GC.heap_dump {}: {:.0} ms", flags.join(" "), felt.longest_stall_ms);
            best = best.min(felt.longest_stall_ms);
        }
        Ok(best)
    }
}

//! Core to HPROF, beside jhsdb and the JVM's own dumper.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use tempfile::TempDir;
use tenure_bench::{Cost, data_folder, measure, race, tenure, verdict};
use tenure_testkit::{Jdk, Jvm, json_of, program, stdout_of};

const MB: f64 = 1e6;

#[derive(Parser)]
struct Arguments {
    /// Objects in the heap that jhsdb gets; 0 leaves it out
    #[arg(long, default_value_t = 1_000_000)]
    small: u64,
    /// Objects in the heap that the JVM's own dumper gets; 0 leaves it out
    #[arg(long, default_value_t = 25_000_000)]
    large: u64,
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// The JDKs whose jhsdb is measured
    #[arg(long, value_delimiter = ',', default_value = "25,17")]
    jhsdb: Vec<u32>,
}

/// A running JVM and a core of it.
struct Subject {
    jdk: Jdk,
    jvm: Jvm,
    folder: TempDir,
}

impl Subject {
    fn start(version: u32, objects: u64) -> Result<Subject> {
        let jdk = Jdk::get(version).with_context(|| format!("no JDK {version}"))?;
        let heap = format!("-Xmx{}m", 64 + objects * 64 / (1 << 20));
        let options = [&heap, "-XX:+UseG1GC", "-XX:CompressedClassSpaceSize=64m"];
        let jvm = jdk.start("capture/Shop.java", &options, &[&objects.to_string()]);
        let folder = TempDir::new_in(data_folder()?)?;
        let mut gcore = Command::new(program("gcore").context("gcore comes with gdb")?);
        stdout_of(gcore.current_dir(&folder).arg(jvm.pid().to_string()));
        // So that writing the core back does not run beside the measurements.
        let subject = Subject { jdk, jvm, folder };
        fs::File::open(subject.core())?.sync_all()?;
        Ok(subject)
    }

    fn core(&self) -> PathBuf {
        self.folder.path().join(format!("core.{}", self.jvm.pid()))
    }

    /// A path with no file at it.
    fn output(&self) -> PathBuf {
        let path = self.folder.path().join("out.hprof");
        let _ = fs::remove_file(&path);
        path
    }

    fn convert(&self, flags: &[&str]) -> Command {
        let mut command = tenure();
        command.args(["dump", "--no-cache"]).arg(self.core()).arg("-o").arg(self.output());
        command.args(flags).stderr(Stdio::null());
        command
    }

    fn freeze(&self) -> Result<Cost> {
        let mut command = tenure();
        command.args(["dump", "--method", "freeze", &self.jvm.pid().to_string(), "-o"]);
        measure(command.arg(self.output()))
    }

    /// The time that the JVM itself reports, which leaves out the start of jcmd.
    fn own_dump(&self, flags: &[&str]) -> Result<Cost> {
        let cores = format!("-parallel={}", std::thread::available_parallelism()?);
        let path = self.output().display().to_string();
        let reply = self.jvm.jcmd(&[&["GC.heap_dump", "-all", &cores], flags, &[&path]].concat());
        let seconds =
            reply.split_once(" bytes in ").and_then(|it| it.1.split(' ').next()?.parse().ok());
        Ok(Cost { seconds: seconds.with_context(|| format!("jcmd said: {reply}"))?, peak_rss: 0 })
    }

    fn jhsdb(&self) -> Result<Cost> {
        let mut command = self.jdk.tool("jhsdb");
        command.args(["jmap", "--binaryheap", "--exe"]).arg(self.jdk.home.join("bin/java"));
        measure(command.arg("--core").arg(self.core()).arg("--dumpfile").arg(self.output()))
    }

    /// The most memory that a conversion holds apart from mapped files.
    fn private_memory(&self, flags: &[&str]) -> Result<u64> {
        let mut child = self.convert(flags).stdout(Stdio::null()).spawn()?;
        let mut peak = 0;
        while child.try_wait()?.is_none() {
            let status = fs::read_to_string(format!("/proc/{}/status", child.id()))?;
            let kib = status.split_once("RssAnon:").and_then(|it| it.1.split_whitespace().next());
            peak = peak.max(kib.and_then(|kib| kib.parse().ok()).unwrap_or(0u64) << 10);
            std::thread::sleep(Duration::from_millis(2));
        }
        ensure!(child.wait()?.success(), "the conversion failed");
        Ok(peak)
    }

    fn heap_used(&self) -> Option<u64> {
        let listed = json_of(tenure().args(["ps", "--json"]));
        listed["jvms"].as_array()?.iter().find(|it| it["pid"] == self.jvm.pid())?["heap_used"]
            .as_u64()
    }

    fn describe(&self) {
        let dump = json_of(&mut self.convert(&["--json"]));
        let (version, objects, bytes) = (self.jdk.version, &dump["objects"], &dump["bytes"]);
        println!("JDK {version}: {objects} objects, {bytes} bytes of HPROF");
    }
}

fn beside_jhsdb(version: u32, arguments: &Arguments) -> Result<()> {
    let subject = Subject::start(version, arguments.small)?;
    subject.describe();
    let [ours] = race(arguments.rounds, [&|| measure(&mut subject.convert(&[]))])?;
    let theirs = subject.jhsdb()?;
    let ratio = theirs.seconds / ours.seconds;
    let figure = format!("{:.3} s, jhsdb {:.1} s: {ratio:.0}x", ours.seconds, theirs.seconds);
    verdict("core to HPROF", &figure, "100x", ratio >= 100.0);
    Ok(())
}

fn beside_the_jvm(arguments: &Arguments) -> Result<()> {
    let subject = Subject::start(25, arguments.large)?;
    subject.describe();
    let heap = subject.heap_used().context("ps does not know the heap")? as f64;
    for (what, our_flags, their_flags) in
        [("core to HPROF", &[][..], &[][..]), ("core to HPROF, --gz 1", &["--gz", "1"], &["-gz=1"])]
    {
        let convert = || measure(&mut subject.convert(our_flags));
        let [ours, theirs] = race(arguments.rounds, [&convert, &|| subject.own_dump(their_flags)])?;
        let figure = format!("{:.2} s, the JVM {:.2} s", ours.seconds, theirs.seconds);
        verdict(what, &figure, "no slower", ours.seconds <= theirs.seconds);

        let (memory, allowed) =
            (subject.private_memory(our_flags)? as f64, heap / 20.0 + 100.0 * MB);
        let figure = format!("{:.0} MB, for a heap of {:.0} MB", memory / MB, heap / MB);
        verdict("  our own memory", &figure, &format!("{:.0} MB", allowed / MB), memory <= allowed);
    }
    let [frozen] = race(arguments.rounds, [&|| subject.freeze()])?;
    println!("--method freeze: {:.2} s, {:.0} MB", frozen.seconds, frozen.peak_rss as f64 / MB);
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if arguments.small > 0 {
        arguments.jhsdb.iter().try_for_each(|&version| beside_jhsdb(version, &arguments))?;
    }
    if arguments.large > 0 {
        beside_the_jvm(&arguments)?;
    }
    Ok(())
}

//! `tenure symbolize` beside gimli's addr2line and llvm-symbolizer, on the debug file of libjvm.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use tenure_bench::{Cost, measure, median, race, tenure, verdict};
use tenure_symbols::{Address, Module, Search};
use tenure_testkit::{cargo_tool, debian_package, program, stdout_of};

const ADDRESSES: usize = 100_000;
const ROUNDS: usize = 3;

struct Bench {
    debug_file: PathBuf,
    addresses: Vec<Address>,
    folder: tempfile::TempDir,
    gimli: PathBuf,
    llvm: PathBuf,
}

/// Where the addresses come from.
#[derive(Clone, Copy)]
enum Work {
    All,
    One,
}

fn main() -> Result<()> {
    let package = debian_package("openjdk-17-dbg").context("no debug package")?;
    let debug_file = largest_file(&package.join("usr/lib/debug/.build-id"))?;
    let bench = Bench {
        addresses: random_addresses(&debug_file)?,
        debug_file,
        folder: tempfile::tempdir()?,
        gimli: cargo_tool("addr2line", &["--features", "bin"]).context("no addr2line")?,
        llvm: program("llvm-symbolizer").context("no llvm-symbolizer")?,
    };
    let lines: String =
        bench.addresses.iter().map(|address| format!("{:#x}\n", address.0)).collect();
    fs::write(bench.folder.path().join("addresses"), lines)?;
    bench.first_use()?;
    bench.agreement()?;
    bench.many()?;
    bench.one()?;
    bench.in_process()
}

fn largest_file(root: &Path) -> Result<PathBuf> {
    let files =
        fs::read_dir(root)?.flatten().flat_map(|folder| fs::read_dir(folder.path())).flatten();
    let largest = files.flatten().max_by_key(|file| file.metadata().map_or(0, |data| data.len()));
    Ok(largest.context("no debug files")?.path())
}

/// Evenly over `.text`, padding included.
fn random_addresses(file: &Path) -> Result<Vec<Address>> {
    let sections = stdout_of(Command::new("readelf").arg("-SW").arg(file));
    let (_, text) = sections.split_once(" .text ").context("no .text")?;
    let field = |number| u64::from_str_radix(text.split_whitespace().nth(number).unwrap_or(""), 16);
    let (start, size) = (field(1)?, field(3)?);
    let mut random = fastrand::Rng::with_seed(1);
    Ok((0..ADDRESSES).map(|_| Address(start + random.u64(..size))).collect())
}

impl Bench {
    fn ask(&self, mut command: Command, work: Work) -> Result<Command> {
        command.args(["-f", "-i", "-C", "-a", "-e"]).arg(&self.debug_file).stderr(Stdio::null());
        match work {
            Work::All => command.stdin(File::open(self.folder.path().join("addresses"))?),
            Work::One => command.arg(format!("{:#x}", self.addresses[0].0)),
        };
        Ok(command)
    }

    fn ours(&self, cached: bool, work: Work) -> Result<Command> {
        let mut command = tenure();
        command.arg("symbolize").arg("--cache-dir").arg(self.folder.path());
        command.args((!cached).then_some(OsStr::new("--no-cache")));
        self.ask(command, work)
    }

    fn gimli(&self, work: Work) -> Result<Command> {
        self.ask(Command::new(&self.gimli), work)
    }

    fn llvm(&self, work: Work) -> Result<Command> {
        let mut command = Command::new(&self.llvm);
        command.arg("--output-style=GNU");
        self.ask(command, work)
    }

    /// Leaves the index.
    fn first_use(&self) -> Result<()> {
        let alone = measure(&mut self.ours(false, Work::One)?)?.seconds;
        let start = Instant::now();
        let mut child = self.ours(true, Work::One)?.stdout(Stdio::piped()).spawn()?;
        let mut answer = BufReader::new(child.stdout.take().context("piped")?);
        answer.read_line(&mut String::new())?;
        let answered = start.elapsed().as_secs_f64();
        ensure!(child.wait()?.success(), "the first use failed");
        let done = start.elapsed().as_secs_f64();
        let size = largest_file(self.folder.path())?.metadata()?.len() as f64 / 1e6;
        println!("First answer after {answered:.2} s ({alone:.2} s with --no-cache)");
        println!("Index of {size:.0} MB written after {done:.2} s");
        Ok(())
    }

    fn agreement(&self) -> Result<()> {
        let ours = stdout_of(&mut self.ours(true, Work::All)?);
        ensure!(ours == stdout_of(&mut self.ours(false, Work::All)?), "the index changes answers");
        for (name, mut peer) in [("gimli", self.gimli(Work::All)?), ("LLVM", self.llvm(Work::All)?)]
        {
            let theirs = stdout_of(&mut peer);
            let equal = places(&ours)
                .into_iter()
                .zip(places(&theirs))
                .filter(|(a, b)| are_equal(a, b))
                .count();
            let (what, figure) =
                (format!("Files and lines equal to {name}'s"), format!("{equal} of {ADDRESSES}"));
            verdict(&what, &figure, "99.9%", equal * 1000 >= ADDRESSES * 999);
        }
        Ok(())
    }

    fn many(&self) -> Result<()> {
        let [plain, indexed, gimli, llvm] = race(
            ROUNDS,
            [
                &|| measure(&mut self.ours(false, Work::All)?),
                &|| measure(&mut self.ours(true, Work::All)?),
                &|| measure(&mut self.gimli(Work::All)?),
                &|| measure(&mut self.llvm(Work::All)?),
            ],
        )?;
        let costs = [("no cache", plain), ("indexed", indexed), ("gimli", gimli), ("LLVM", llvm)];
        for (name, cost) in costs {
            println!("  {name}: {:.2} s, {} MiB", cost.seconds, cost.peak_rss >> 20);
        }
        let best = if gimli.seconds < llvm.seconds { gimli } else { llvm };
        compare("100,000 addresses, no cache, against the best peer", plain, best, 1.5);
        compare("100,000 addresses, indexed, against gimli", indexed, gimli, 20.0);
        Ok(())
    }

    fn one(&self) -> Result<()> {
        let [ours, gimli] = race(
            5,
            [&|| measure(&mut self.ours(true, Work::One)?), &|| {
                measure(&mut self.gimli(Work::One)?)
            }],
        )?;
        compare("One address, indexed, against gimli", ours, gimli, 100.0);
        Ok(())
    }

    fn in_process(&self) -> Result<()> {
        let module = Module::open(&self.debug_file, None, &Search::default())?;
        module.preload();
        let ranges = module.unit_ranges();
        let scan = |address| {
            ranges.iter().find(|(range, _)| range.contains(&address)).map(|found| found.1)
        };
        ensure!(self.addresses.iter().all(|&a| module.unit_at(a) == scan(a)), "the scan disagrees");
        let (search, scan) = (self.nanoseconds(|a| module.unit_at(a)), self.nanoseconds(scan));
        let what = format!("Address to unit, against a scan of {} ranges", ranges.len());
        let figure = format!("{search:.0} ns, {scan:.0} ns: {:.0}x", scan / search);
        verdict(&what, &figure, "10x, 300 ns", scan >= 10.0 * search && search < 300.0);
        let cache = Some(self.folder.path().join("tenure-symbols"));
        let indexed = Module::open(&self.debug_file, None, &Search { cache, ..Search::default() })?;
        let [decoded, indexed] =
            [&module, &indexed].map(|m| self.nanoseconds(|a| m.borrowed_frames(a)));
        println!(
            "Full lookup with inlined frames: {decoded:.0} ns decoded, {indexed:.0} ns indexed"
        );
        Ok(())
    }

    fn nanoseconds<T>(&self, lookup: impl Fn(Address) -> T) -> f64 {
        let round = |_| {
            let start = Instant::now();
            self.addresses.iter().for_each(|&address| drop(black_box(lookup(black_box(address)))));
            start.elapsed().as_nanos() as f64 / ADDRESSES as f64
        };
        median((0..ROUNDS).map(round).collect())
    }
}

fn compare(what: &str, ours: Cost, peer: Cost, target: f64) {
    let ratio = peer.seconds / ours.seconds;
    let figure = format!("{:.3} s, {:.2} s: {ratio:.1}x", ours.seconds, peer.seconds);
    verdict(what, &figure, &format!("{target}x"), ratio >= target);
}

/// LLVM 14 repeats a relative working folder: `make/hotspot/make/hotspot/ad_x86.hpp`.
fn are_equal(ours: &[(&str, &str)], theirs: &[(&str, &str)]) -> bool {
    let same_path = |ours: &str, theirs: &str| {
        theirs.strip_suffix(ours).is_some_and(|extra| ours.starts_with(extra))
    };
    ours.len() == theirs.len()
        && ours.iter().zip(theirs).all(|(a, b)| a.1 == b.1 && same_path(a.0, b.0))
}

/// For each address, the file and line of each frame. The tools spell "no line" differently.
fn places(output: &str) -> Vec<Vec<(&str, &str)>> {
    fn place(line: &str) -> Option<(&str, &str)> {
        let (path, number) = line.split(" (discriminator").next()?.rsplit_once(':')?;
        Some((path, number.trim_start_matches(['0', '?'])))
    }
    let answers = output.split("\n0x");
    answers.map(|answer| answer.lines().skip(2).step_by(2).filter_map(place).collect()).collect()
}

//! `cargo xtask bench heap`: the analyser beside hprof-slurp and, if asked, hprof-analyzer.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use tenure_bench::{Cost, data_folder, measure, race, tenure, verdict};
use tenure_testkit::{Jdk, cargo_tool, json_of, stdout_of};

#[derive(Parser)]
struct Options {
    /// The heaps to measure [default: all]
    shapes: Vec<Shape>,
    #[arg(long, default_value_t = 25_000_000)]
    objects: u64,
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// Also run hprof-analyzer on the service, which takes 20 CPU-minutes to build
    #[arg(long)]
    analyzer: bool,
    /// Also run heaptrail on the service
    #[arg(long)]
    heaptrail: bool,
    /// Build the dumps and the peers, and measure nothing
    #[arg(long)]
    prepare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Shape {
    /// Maps, lists, strings and shared objects
    Service,
    /// The service, and a long linked list whose nodes point into it
    List,
    /// Mostly big arrays
    Arrays,
    /// The service after churn, dumped with its garbage and not compacted
    Aged,
    /// The same with more garbage than live objects
    Garbage,
    /// The service under ZGC, whose dumps are not in address order
    Zgc,
    /// The service on JDK 8, whose segments hold gigabytes
    Jdk8,
}

impl Shape {
    fn dump(self, objects: u64) -> Result<PathBuf> {
        let (version, collector, shape) = match self {
            Shape::Service => (17, "G1", "service"),
            Shape::List => (17, "G1", "list"),
            Shape::Arrays => (17, "G1", "arrays"),
            Shape::Aged => (17, "G1", "aged"),
            Shape::Garbage => (17, "Epsilon", "garbage"),
            Shape::Zgc => (25, "Z", "service"),
            Shape::Jdk8 => (8, "Parallel", "service"),
        };
        let file = data_folder()?.join(format!("heap-{self:?}-{objects}.hprof").to_lowercase());
        if !file.exists() {
            let unfinished = file.with_extension("unfinished.hprof");
            let _ = fs::remove_file(&unfinished);
            let heap = 256 + objects / if self == Shape::Garbage { 3000 } else { 6000 };
            let options = [
                &format!("-Xmx{heap}m"),
                "-XX:+UnlockExperimentalVMOptions",
                &format!("-XX:+Use{collector}GC"),
            ];
            let arguments = [shape, &objects.to_string(), &unfinished.to_string_lossy()];
            stdout_of(&mut Jdk::get(version).context("a JDK is missing")?.java(
                "heap/Shop.java",
                &options,
                &arguments,
            ));
            fs::rename(unfinished, &file)?;
        }
        Ok(file)
    }
}

struct Bench {
    options: Options,
    slurp: PathBuf,
    analyzer: Option<PathBuf>,
    cache: PathBuf,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let shapes = if options.shapes.is_empty() {
        Shape::value_variants().to_vec()
    } else {
        options.shapes.clone()
    };
    let bench = Bench {
        slurp: cargo_tool("hprof-slurp", &[]).context("hprof-slurp is missing")?,
        analyzer: options
            .analyzer
            .then(|| cargo_tool("hprof-analyzer", &[]).context("hprof-analyzer is missing"))
            .transpose()?,
        cache: data_folder()?.join("heap-cache"),
        options,
    };
    for shape in shapes {
        let (dump, tenth) =
            (shape.dump(bench.options.objects)?, shape.dump(bench.options.objects / 10)?);
        if !bench.options.prepare {
            bench.shape(shape, &dump, &tenth)?;
        }
    }
    bench.empty_cache();
    Ok(())
}

impl Bench {
    fn shape(&self, shape: Shape, dump: &Path, tenth: &Path) -> Result<()> {
        let objects = json_of(&mut self.tenure("histo", dump, &["--json"]))["summary"]["objects"]
            .as_f64()
            .context("no object count")?;
        println!(
            "\n{shape:?}: {:.1}M objects, {:.2} GB",
            objects / 1e6,
            fs::metadata(dump)?.len() as f64 / 1e9
        );
        let slurp_run = || measure(Command::new(&self.slurp).arg(dump).stderr(Stdio::null()));
        let histo = || measure(&mut self.tenure("histo", dump, &[]));
        let [slurp, histo, small, report] = race(
            self.options.rounds,
            [&slurp_run, &histo, &|| self.first_report(tenth, &[]), &|| {
                self.first_report(dump, &[])
            }],
        )?;
        println!("hprof-slurp {:.2} s, {} MB", slurp.seconds, slurp.peak_rss / 1_000_000);
        at_most("histo, of hprof-slurp's time", histo, slurp, 1.0);
        at_most(
            "report, of hprof-slurp's time",
            report,
            slurp,
            if shape == Shape::Zgc { 2.5 } else { 2.0 },
        );
        at_most("report, of a tenth of the objects", report, small, 15.0);
        let per_object = report.peak_rss as f64 / objects;
        verdict(
            "report, peak RSS",
            &format!("{} MB, {per_object:.1} B an object", report.peak_rss / 1_000_000),
            "26 B",
            per_object <= 26.0,
        );
        let files = fs::read_dir(self.cache.join("tenure-indexes"))?.flatten();
        let index: u64 = files.flat_map(|file| file.metadata()).map(|file| file.len()).sum();
        println!("its index {} MB, {:.1} B an object", index / 1_000_000, index as f64 / objects);
        for (verb, arguments) in [
            ("top", &[][..]),
            ("show", &["Shop.CUSTOMERS"]),
            ("why", &["Shop.CUSTOMERS"]),
            ("why", &["Shop$Order"]),
        ] {
            let [later] =
                race(self.options.rounds, [&|| measure(&mut self.tenure(verb, dump, arguments))])?;
            at_most(
                &format!("later {verb} {}, of the first run", arguments.concat()),
                later,
                report,
                0.05,
            );
        }
        if shape == Shape::List {
            self.other_ways(dump, &slurp_run)?;
        }
        if shape == Shape::Service {
            self.service_only(dump, report)?;
        }
        Ok(())
    }

    /// With waste, from gzip, and on one core.
    fn other_ways(&self, dump: &Path, slurp: &dyn Fn() -> Result<Cost>) -> Result<()> {
        let gzip = dump.with_extension("hprof.gz");
        if !gzip.exists() {
            stdout_of(&mut self.tenure(
                "dump",
                dump,
                &["--gz", "1", "-o", &gzip.to_string_lossy()],
            ));
        }
        let on_one_core = || {
            self.empty_cache();
            let report = self.tenure("report", dump, &[]);
            measure(
                Command::new("taskset")
                    .args(["-c", "0"])
                    .arg(report.get_program())
                    .args(report.get_args()),
            )
        };
        let [slurp, report, waste, from_gzip, on_one_core] = race(
            self.options.rounds,
            [
                slurp,
                &|| self.first_report(dump, &[]),
                &|| self.first_report(dump, &["--waste"]),
                &|| self.first_report(&gzip, &[]),
                &on_one_core,
            ],
        )?;
        at_most("report --waste, of hprof-slurp's time", waste, slurp, 3.2);
        at_most("report from gzip, of hprof-slurp's time", from_gzip, slurp, 3.4);
        at_most("report on all cores, of its time on one", report, on_one_core, 0.57);
        Ok(())
    }

    fn service_only(&self, dump: &Path, report: Cost) -> Result<()> {
        let half = report.peak_rss / 2;
        let [from_disk] = race(
            self.options.rounds,
            [&|| self.first_report(dump, &["--max-memory", &half.to_string()])],
        )?;
        at_most("report with half the memory, of the time", from_disk, report, 3.0);
        verdict(
            "report with half the memory, peak RSS",
            &format!("{} MB", from_disk.peak_rss / 1_000_000),
            &format!("{} MB", half / 1_000_000),
            from_disk.peak_rss <= half,
        );

        let (old, new) = (Shape::Service.dump(self.options.objects / 10)?, dump);
        let diff = || {
            self.empty_cache();
            measure(&mut self.tenure("diff", &old, &[&new.to_string_lossy()]))
        };
        let both = || {
            Ok(Cost {
                seconds: self.first_report(&old, &[])?.seconds
                    + self.first_report(new, &[])?.seconds,
                peak_rss: 0,
            })
        };
        let [diff, both] = race(self.options.rounds, [&diff, &both])?;
        at_most("diff with a tenth of it, of two reports", diff, both, 1.25);

        if self.options.heaptrail {
            let tool = cargo_tool("heaptrail", &[]).context("heaptrail is missing")?;
            let mut command = Command::new(tool);
            let peer =
                measure(command.args(["--leak-suspects", "-i"]).arg(dump).stderr(Stdio::null()))?;
            println!("heaptrail {:.1} s, {} MB", peer.seconds, peer.peak_rss / 1_000_000);
            at_most("report, of heaptrail's time", report, peer, 1.0);
        }
        if let Some(analyzer) = &self.analyzer {
            let peer = measure(Command::new(analyzer).arg(dump).stderr(Stdio::null()))?;
            println!("hprof-analyzer {:.1} s, {} MB", peer.seconds, peer.peak_rss / 1_000_000);
            at_most("report, of hprof-analyzer's time", report, peer, 0.1);
        }
        Ok(())
    }

    /// With an empty cache, so that it builds the index and saves it.
    fn first_report(&self, dump: &Path, arguments: &[&str]) -> Result<Cost> {
        self.empty_cache();
        measure(&mut self.tenure("report", dump, arguments))
    }

    fn empty_cache(&self) {
        let _ = fs::remove_dir_all(&self.cache);
    }

    fn tenure(&self, verb: &str, dump: &Path, arguments: &[&str]) -> Command {
        let mut command = tenure();
        command.arg(verb).arg(dump).args(arguments).arg("--cache-dir").arg(&self.cache);
        command
    }
}

fn at_most(what: &str, ours: Cost, other: Cost, most: f64) {
    let ratio = ours.seconds / other.seconds;
    verdict(
        what,
        &format!("{:.2} s, {ratio:.3}x", ours.seconds),
        &format!("{most}x"),
        ratio <= most,
    );
}

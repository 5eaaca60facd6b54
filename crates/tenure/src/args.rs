//! The options that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
#[cfg(target_os = "linux")]
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use tenure_heap::LayoutOverride;
use tenure_profile::{Detail, View};
use tenure_session::capture::{CaptureOptions, MethodChoice};
use tenure_session::heap::HeapOptions;
use tenure_session::{DebugOptions, units};

pub const SOURCE_HELP: &str =
    "A pid, a core file, or an HPROF file (compressed or in an archive too; - is standard input)";
pub const TARGET_HELP: &str = "An object id (0x…), a class name, a path of fields such as App.SERVICE.profiles, or a set as in `tenure objects`";

#[cfg(target_os = "linux")]
const MIN_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Args)]
#[command(next_help_heading = "Options for reading a heap")]
pub struct HeapArgs {
    /// Take this package for the application's own code; may be repeated [default: found in the dump]
    #[arg(long, value_name = "PACKAGE", value_delimiter = ',')]
    app: Vec<String>,
    /// Use Eclipse MAT's edges and size formula, and so get its figures
    #[arg(long)]
    like_mat: bool,
    /// Which dump of a file that holds several, counted from 1
    #[arg(long, value_name = "N")]
    dump_index: Option<NonZeroUsize>,
    /// Override parts of the inferred layout: header=12,reference=4,alignment=8,array-base=16
    #[arg(long, value_name = "PARTS")]
    layout: Option<LayoutOverride>,
    /// Use at most this much memory and 64 MB more; the rest goes to disk [default: at most 60% of what is available]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    max_memory: Option<u64>,
    #[command(flatten)]
    capture: CaptureArgs,
}

impl HeapArgs {
    pub fn options(&self) -> HeapOptions {
        HeapOptions {
            application: self.app.clone(),
            like_mat: self.like_mat,
            dump_index: self.dump_index,
            layout: self.layout,
            max_memory: self.max_memory,
            capture: CaptureOptions { max_memory: self.max_memory, ..self.capture.options() },
            ..HeapOptions::default()
        }
    }

    /// For an answer that may have the native stacks that a dump carries.
    pub fn options_with(&self, debug: &DebugArgs) -> HeapOptions {
        HeapOptions { debug: debug.options(), ..self.options() }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Options for a pid or a core")]
pub struct CaptureArgs {
    /// How to get the heap of a running JVM; naming a method allows its pause
    #[arg(long, value_enum, default_value_t)]
    method: Method,
    /// Stop the JVM for as long as the dump takes, without asking
    #[arg(long)]
    allow_pause: bool,
    /// For a snapshot, load this build of the agent in place of the embedded one
    #[arg(long, value_name = "FILE", env = "TENURE_AGENT")]
    agent: Option<PathBuf>,
    /// A copy of the filesystem that a core's JVM ran in
    #[arg(long, value_name = "DIR")]
    sysroot: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Method {
    /// A snapshot where that is safe, else a copy, else the JVM's own dumper, else freeze
    #[default]
    Auto,
    /// Load the agent, fork the JVM and read the copy; a pause of milliseconds
    Snapshot,
    /// Stop the process only to copy its memory, and read the copy; needs no agent, and works under ZGC
    Copy,
    /// Stop the process and read its memory; works on a hung JVM
    Freeze,
    /// Ask the JVM to write the dump, in its own filesystem
    Jvm,
}

impl CaptureArgs {
    pub fn options(&self) -> CaptureOptions {
        let method = match self.method {
            Method::Auto => MethodChoice::Auto,
            Method::Snapshot => MethodChoice::Snapshot,
            Method::Copy => MethodChoice::Copy,
            Method::Freeze => MethodChoice::Freeze,
            Method::Jvm => MethodChoice::Jvm,
        };
        let (agent, sysroot) = (self.agent.clone(), self.sysroot.clone());
        CaptureOptions { method, allow_pause: self.allow_pause, max_memory: None, agent, sysroot }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Debug files")]
pub struct DebugArgs {
    /// Also look for debug files here; may be repeated
    #[arg(long, value_name = "DIR", value_parser = folder)]
    debug_dir: Vec<PathBuf>,
    /// Fetch missing debug files from this debuginfod server; may be repeated
    #[arg(long, value_name = "URL", value_delimiter = ' ')]
    debuginfod: Vec<String>,
}

impl DebugArgs {
    pub fn options(&self) -> DebugOptions {
        let (debug_dirs, debuginfod) = (self.debug_dir.clone(), self.debuginfod.clone());
        DebugOptions { debug_dirs, debuginfod, sysroot: None }
    }
}

#[derive(Args)]
pub struct DetailArgs {
    /// Start each exported stack with its thread
    #[arg(short, long)]
    threads: bool,
    /// Merge exported frames that differ only in their line
    #[arg(long)]
    no_lines: bool,
    /// Export only this: Java allocations, native memory not freed or all of it, or JNI references,
    /// copies or critical sections [default: all that was recorded]
    #[arg(long, value_parser = PossibleValuesParser::new(View::ALL.map(View::name)).try_map(|name| name.parse::<View>()))]
    view: Option<View>,
}

impl DetailArgs {
    pub fn detail(&self) -> Detail {
        Detail { threads: self.threads, lines: !self.no_lines, view: self.view }
    }
}

pub fn folder(text: &str) -> Result<PathBuf, &'static str> {
    Some(PathBuf::from(text)).filter(|path| path.is_dir()).ok_or("no such folder")
}

#[cfg(target_os = "linux")]
pub fn interval(text: &str) -> Result<Duration, String> {
    Some(units::duration(text)?)
        .filter(|&time| time >= MIN_INTERVAL)
        .ok_or_else(|| format!("expected at least {MIN_INTERVAL:?}"))
}

//! From a SOURCE and its options to an open heap.

use std::ffi::{OsStr, OsString};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;
use clap::Args;
use tenure_analysis::{Inspector, warnings};
use tenure_heap::{Census, Heap, LayoutOverride, Options, Reach};
use tenure_symbols::Search;

use crate::cache::{Area, Cache};
use crate::commands::Global;
use crate::commands::capture::{self, Resolved, SourceArgs};
use crate::exit::UsageError;
use crate::output::{self, Caveats};
use crate::progress::Progress;
use crate::text::shell_word;
use crate::units;

pub const SOURCE_HELP: &str =
    "A pid, a core file, or an HPROF file (plain, gzip or zstd; - is standard input)";
pub const TARGET_HELP: &str = "An object id (0x…), a class name, or Class.staticField";

#[cfg(target_os = "linux")]
const ANALYSIS_NICENESS: i32 = 10;

/// It is taken once, before this process has grown.
static DEFAULT_BOUND: LazyLock<u64> = LazyLock::new(|| {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    if let Some(headroom) = tenure_process::Headroom::of(tenure_process::Pid::own()) {
        let budget = headroom.budget();
        headroom.yield_memory_first(|| {
            crate::exit::out_of_memory(tenure_heap::OutOfMemory::NeededByOthers)
        });
        return budget;
    }
    tenure_heap::available_memory() / 10 * 6
});

#[derive(Args, Default)]
#[command(next_help_heading = "Options for reading a heap")]
pub struct HeapArgs {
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
    pub process: SourceArgs,
}

/// A SOURCE that has become an HPROF file.
pub struct Dump {
    pub resolved: Resolved,
    /// Whether answers have the heap's strings, numbers and thread names.
    pub shows_values: bool,
    options: Options,
    cache: Option<Cache>,
    /// How a later command names it: the source, and the options that change the figures.
    name: String,
    flags: String,
    /// The next command takes another dump, with other ids.
    is_retaken: bool,
}

impl HeapArgs {
    pub fn open(&self, source: &OsStr, global: &Global) -> Result<Dump> {
        // Taking a dump of a process or a core is within the bound too.
        self.enforce_memory_bound(global);
        self.open_resolved(source, capture::resolve(source, &self.process, global)?, global)
    }

    /// Holds the process to `--max-memory` from here on, and returns that bound.
    fn enforce_memory_bound(&self, global: &Global) -> u64 {
        let bound = self.max_memory.unwrap_or_else(|| *DEFAULT_BOUND);
        LazyLock::force(&DEFAULT_BOUND);
        let folder = if global.no_cache {
            capture::work_folder(global)
        } else {
            Cache::locate(global).and_then(|cache| cache.folder(Area::Index))
        };
        tenure_heap::enforce_memory_bound(bound, &folder.unwrap_or_else(|_| std::env::temp_dir()));
        bound
    }

    /// As `open`, for a command that is about to look up `target`.
    pub fn open_for(&self, source: &OsStr, target: Option<&str>, global: &Global) -> Result<Dump> {
        if capture::is_pid(source) && target.is_some_and(|target| target.starts_with("0x")) {
            let cure = "name the dump file that the earlier command printed, or find it with `tenure cache list`";
            return Err(UsageError(format!(
                "an object id means nothing with a pid, since ids change from dump to dump; {cure}"
            ))
            .into());
        }
        self.open(source, global)
    }

    pub fn open_resolved(
        &self,
        source: &OsStr,
        resolved: Resolved,
        global: &Global,
    ) -> Result<Dump> {
        // The dump is taken, so no JVM waits for us any more, and one may need the processors.
        #[cfg(target_os = "linux")]
        if capture::is_pid(source) {
            let _ = rustix::process::setpriority_process(None, ANALYSIS_NICENESS);
        }
        let mut options = Options::default();
        options.dump = self.dump_index.map_or(0, |number| number.get() - 1);
        options.like_mat = self.like_mat;
        options.layout = self.layout.unwrap_or_default();
        options.max_memory = Some(self.enforce_memory_bound(global));
        options.folder = std::env::temp_dir();
        let mut cache = None;
        if global.no_cache {
            options.folder = capture::work_folder(global)?;
        } else {
            match Cache::locate(global).and_then(|cache| Ok((cache.folder(Area::Index)?, cache))) {
                Ok((folder, located)) => {
                    (options.folder, options.keep_index, cache) = (folder, true, Some(located))
                }
                Err(error) if global.cache_dir.is_none() => {
                    output::warn(&format!("the index will not be kept: {error:#}"))
                }
                Err(error) => return Err(error),
            }
        }
        let lasting = if resolved.is_temporary() {
            OsString::from(source)
        } else {
            resolved.path.clone().into()
        };
        let name = if lasting == "-" {
            "FILE".into()
        } else {
            shell_word(&lasting.to_string_lossy()).into_owned()
        };
        let is_retaken = resolved.is_temporary() && capture::is_pid(source);
        Ok(Dump {
            resolved,
            shows_values: true,
            options,
            cache,
            name,
            flags: self.flags(global),
            is_retaken,
        })
    }

    fn flags(&self, global: &Global) -> String {
        let folder =
            |folder: &Path| format!(" --cache-dir {}", shell_word(&folder.to_string_lossy()));
        let flags = [
            self.like_mat.then(|| " --like-mat".to_owned()),
            self.dump_index.map(|number| format!(" --dump-index {number}")),
            self.layout.map(|layout| format!(" --layout {layout}")),
            global
                .cache_dir
                .as_deref()
                .filter(|_| std::env::var_os("TENURE_CACHE_DIR").is_none())
                .map(folder),
        ];
        flags.into_iter().flatten().collect()
    }
}

impl Dump {
    /// Answers a question with the index.
    pub fn ask<T>(
        &self,
        question: impl FnMut(&Inspector, tenure_heap::Progress) -> Result<T>,
    ) -> Result<(T, Caveats)> {
        self.ask_with(Search::default, question)
    }

    /// As `ask`, with the debug files for the stacks that the dump may carry.
    pub fn ask_with<T>(
        &self,
        search: impl Fn() -> Search,
        mut question: impl FnMut(&Inspector, tenure_heap::Progress) -> Result<T>,
    ) -> Result<(T, Caveats)> {
        let progress = Progress::start();
        let update = |phase: &str, done, total| progress.update(phase, done, total);
        let answer = Heap::with(&self.resolved.path, &self.options, &update, |heap| {
            let search = heap.carried().map(|_| search()).unwrap_or_default();
            let inspector = Inspector::new(heap).with_search(search).with_values(self.shows_values);
            let answer = question(&inspector, &update)?;
            let mut caveats = self.caveats(heap.census(), Some(heap.reach()));
            if inspector.has_used_origins() {
                caveats.warnings.extend(inspector.origin_warnings());
            }
            Ok((answer, caveats))
        });
        self.cache.iter().for_each(Cache::trim);
        answer?
    }

    /// As `ask`, for work that has no end: the bar goes and the cache is trimmed before it starts.
    pub fn stay(
        &self,
        search: &Search,
        mut work: impl FnMut(&Heap, &Caveats) -> Result<()>,
    ) -> Result<()> {
        let progress = std::sync::Mutex::new(Some(Progress::start()));
        let update = |phase: &str, done, total| {
            if let Ok(Some(progress)) = progress.lock().as_deref() {
                progress.update(phase, done, total);
            }
        };
        Heap::with(&self.resolved.path, &self.options, &update, |heap| {
            drop(progress.lock().map(|mut bar| bar.take()));
            self.cache.iter().for_each(Cache::trim);
            let mut caveats = self.caveats(heap.census(), Some(heap.reach()));
            caveats
                .warnings
                .extend(Inspector::new(heap).with_search(search.clone()).origin_warnings());
            work(heap, &caveats)
        })?
    }

    /// Counts the classes, without an index.
    pub fn census(&self) -> Result<(Census, Caveats)> {
        let progress = Progress::start();
        let census = Census::take(&self.resolved.path, &self.options, &|phase, done, total| {
            progress.update(phase, done, total)
        })?;
        let caveats = self.caveats(&census, None);
        Ok((census, caveats))
    }

    /// The file, if a later command can use it.
    pub fn lasting_path(&self) -> Option<String> {
        let path = &self.resolved.path;
        (!self.resolved.is_temporary() && path != Path::new("-"))
            .then(|| path.to_string_lossy().into_owned())
    }

    /// A command on this dump, as it must be typed.
    pub fn command(&self, verb: &str, arguments: &[&str]) -> String {
        if self.is_retaken && arguments.iter().any(|argument| argument.starts_with("0x")) {
            return format!(
                "tenure dump {} -o heap.hprof    # to look further: ids hold within one dump",
                self.name
            );
        }
        let arguments: String =
            arguments.iter().map(|argument| format!(" {}", shell_word(argument))).collect();
        format!("tenure {verb} {}{arguments}{}", self.name, self.flags)
    }

    fn caveats(&self, census: &Census, reach: Option<&Reach>) -> Caveats {
        let mut caveats = self.resolved.caveats.clone();
        caveats.partial |=
            reach.is_some_and(|reach| reach.roots_guessed) || !census.losses.is_empty();
        for warning in warnings(census, self.options.dump, reach) {
            if !caveats.warnings.contains(&warning) {
                caveats.warnings.push(warning);
            }
        }
        caveats
    }
}

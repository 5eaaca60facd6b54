//! From a source and its options to a [`Dump`].

use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::{Result, ensure};
use tenure_analysis::Window;
use tenure_analysis::histogram::HistogramQuestion;
use tenure_heap::{CensusListener, LayoutOverride, Options};

use super::{CommandLine, Dump};
use crate::cache::{Area, Cache};
use crate::capture::{self, CaptureOptions, is_pid};
use crate::{DebugOptions, Session, UsageError};

#[cfg(target_os = "linux")]
const ANALYSIS_NICENESS: i32 = 10;

/// Fewer are indexed in under a second.
const MIN_OBJECTS_FOR_EARLY_LOOK: u64 = 5_000_000;
const EARLY_CLASSES: usize = 5;

#[derive(Clone, Default)]
pub struct HeapOptions {
    /// Eclipse MAT's edges and size formula.
    pub like_mat: bool,
    /// Which of the file's dumps, counted from 1.
    pub dump_index: Option<NonZeroUsize>,
    pub layout: Option<LayoutOverride>,
    pub max_memory: Option<u64>,
    /// Leaves the heap's strings, numbers and thread names out of every answer.
    pub hides_values: bool,
    /// The application's packages, or none to have them found in the dump.
    pub application: Vec<String>,
    /// Freezes a JVM briefly for the states of its threads, if its dump lacks them.
    pub needs_thread_states: bool,
    pub capture: CaptureOptions,
    pub debug: DebugOptions,
}

impl Session {
    /// `source` is a pid, a core, an HPROF file, or `-` for standard input.
    pub fn open_heap(&self, source: &OsStr, reading: &HeapOptions) -> Result<Dump> {
        // Taking a dump of a process or a core is within the bound too.
        let max_memory = self.enforce_memory_bound(reading.max_memory);
        let resolved =
            capture::resolve(self, source, &reading.capture, reading.needs_thread_states)?;
        // The dump is taken, so no JVM waits for us any more, and one may need the processors.
        #[cfg(target_os = "linux")]
        if is_pid(source) {
            let _ = rustix::process::setpriority_process(None, ANALYSIS_NICENESS);
        }
        let cache = || Cache::locate(self)?.folder(Area::Index);
        let (folder, keep_index) = match (!self.no_cache).then(cache) {
            None => (self.work_folder()?, false),
            Some(Err(error)) if self.cache_dir.is_none() => {
                self.user.warn(&format!("the index will not be kept: {error:#}"));
                (std::env::temp_dir(), false)
            }
            Some(folder) => (folder?, true),
        };
        let options = Options {
            dump: reading.dump_index.map_or(0, |number| number.get() - 1),
            like_mat: reading.like_mat,
            layout: reading.layout.unwrap_or_default(),
            max_memory: Some(max_memory),
            folder,
            keep_index,
            on_census: Some(self.census_listener()),
        };
        Ok(Dump {
            session: self.clone(),
            command_line: CommandLine::new(self, source, &resolved, reading),
            resolved,
            reading: reading.clone(),
            options,
            heap: Default::default(),
            settings: Default::default(),
        })
    }

    /// Gives the user something to read while a large heap is indexed.
    fn census_listener(&self) -> CensusListener {
        let user = self.user;
        Arc::new(move |census| {
            let histogram = HistogramQuestion::default()
                .answer_from_census(census, Window::first(EARLY_CLASSES));
            if histogram.summary.objects >= MIN_OBJECTS_FOR_EARLY_LOOK {
                user.first_look(&histogram);
            }
        })
    }

    /// As `open_heap`, for a question about `target`. It spares a JVM a dump that cannot answer it.
    pub fn open_heap_for(
        &self,
        source: &OsStr,
        target: &str,
        reading: &HeapOptions,
    ) -> Result<Dump> {
        let message = "an object id means nothing with a pid, since ids change from dump to dump; name \
                       the dump file that the earlier command printed, or find it with `tenure cache list`";
        ensure!(!(is_pid(source) && target.starts_with("0x")), UsageError(message.into()));
        self.open_heap(source, reading)
    }
}

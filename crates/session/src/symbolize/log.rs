//! A log with source lines added to its native frames, and nothing else changed.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Serialize;
use tenure_files::Kind;
use tenure_logs::native::{Location, Maps, NativeFrame, NativeLog};
use tenure_symbols::{Address, Frame, Module, demangle, demangle_short};

use super::libraries::{Finder, Group, advice};
use super::{SourceFrame, base_name};
use crate::archive::Wanted;
use crate::{Answer, Caveats, DebugOptions, Session, UsageError};
use tenure_words::{counted, printable, shell_word};

/// The largest crash logs and reports have some tens of megabytes.
const MAX_LOG_SIZE: u64 = 256 << 20;

/// Where the libraries were loaded.
pub enum LoadAddresses {
    InLog,
    OfProcess(u32),
    /// A saved `/proc/PID/maps`, `jcmd PID VM.dynlibs` or hs_err log.
    InFile(PathBuf),
}

pub struct AnnotatedLog {
    text: Vec<u8>,
    pub answer: Answer<Annotations>,
    /// The libraries that were used.
    pub modules: Vec<Module>,
}

#[derive(Default, Serialize, JsonSchema)]
pub struct Annotations {
    native_frames: Vec<Annotation>,
    /// Libraries that could not be read.
    needed: Vec<Needed>,
}

#[derive(Serialize, JsonSchema)]
struct Annotation {
    log_line: usize,
    library: Option<String>,
    /// From the library's base; without a library, the address in the process.
    offset: String,
    frames: Vec<SourceFrame>,
    unresolved: Option<String>,
    #[serde(skip)]
    line_end: usize,
    #[serde(skip)]
    added: String,
}

#[derive(Serialize, JsonSchema)]
struct Needed {
    library: String,
    path: Option<PathBuf>,
    frames: usize,
    reason: String,
}

impl AnnotatedLog {
    pub fn read(
        session: &Session,
        path: &Path,
        load_addresses: &LoadAddresses,
        debug: &DebugOptions,
    ) -> Result<AnnotatedLog> {
        let text = read(&session.unpack(path, Wanted::Log)?)?;
        let log = parse(path, &text)?;
        let (maps, mut search) = (load_addresses.maps()?, session.search(debug));
        if let LoadAddresses::OfProcess(pid) = load_addresses {
            search.sysroot.get_or_insert_with(|| format!("/proc/{pid}/root").into());
        }
        let finder = Finder { log: &log, log_folder: path.parent().unwrap_or(path), search };
        let (mut result, mut caveats, mut modules) = <(Annotations, Caveats, Vec<_>)>::default();
        for group in groups(&log, maps.as_ref().unwrap_or(&log.maps), &mut result) {
            let module = finder.open(&group);
            result.add(&group, module.as_ref());
            caveats.warnings.extend(module.iter().flat_map(Module::warnings));
            modules.extend(module);
        }
        result.native_frames.sort_by_key(|frame| frame.log_line);
        result.explain(&mut caveats);
        Ok(AnnotatedLog { text, answer: Answer::new(result, caveats), modules })
    }

    /// The log with its additions.
    pub fn write(&self, out: impl Write) -> io::Result<()> {
        self.answer.result.write_into(&self.text, out)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    tenure_logs::open(path)
        .and_then(|log| log.take(MAX_LOG_SIZE + 1).read_to_end(&mut text))
        .with_context(|| format!("cannot read {}", path.display()))?;
    if matches!(Kind::of_start(&text[..text.len().min(64)]), Kind::Elf | Kind::Core) {
        let path = shell_word(&path.to_string_lossy()).into_owned();
        bail!(UsageError(format!(
            "{path} is an ELF file; try: tenure symbolize -e {path} ADDRESS"
        )));
    }
    let fits = text.len() as u64 <= MAX_LOG_SIZE;
    ensure!(fits, "{} is over 256 MiB; cut out the part with the native frames", path.display());
    Ok(text)
}

fn parse(path: &Path, text: &[u8]) -> Result<NativeLog> {
    let log = NativeLog::parse(text);
    ensure!(
        log.recognised || !log.frames.is_empty(),
        "{} has no native frames; expected an hs_err log or `jcmd PID VM.native_memory detail`",
        path.display()
    );
    Ok(log)
}

impl LoadAddresses {
    fn maps(&self) -> Result<Option<Maps>> {
        let path = match self {
            LoadAddresses::InLog => return Ok(None),
            LoadAddresses::OfProcess(pid) => PathBuf::from(format!("/proc/{pid}/maps")),
            LoadAddresses::InFile(path) => path.clone(),
        };
        let maps = Maps::parse(&read(&path).context("no load addresses")?);
        ensure!(!maps.is_empty(), "{} lists no libraries as /proc/PID/maps does", path.display());
        Ok(Some(maps))
    }
}

/// Frames that are in no library go straight to `result`.
fn groups<'a>(log: &'a NativeLog, maps: &'a Maps, result: &mut Annotations) -> Vec<Group<'a>> {
    let mut groups = BTreeMap::new();
    for frame in &log.frames {
        let (name, library, distance) = match frame.location {
            Location::InLibrary { ref name, offset } => (name.clone(), None, offset),
            Location::Absolute(address) => {
                let Some(library) = maps.containing(address) else {
                    let reason = if maps.is_empty() {
                        "load addresses are needed; give --pid PID, or --maps FILE"
                    } else {
                        "in no library (generated code, or the mappings of another process)"
                    };
                    result.native_frames.push(Annotation::without(frame, None, address, reason));
                    continue;
                };
                let name = base_name(&library.path.to_string_lossy()).to_owned();
                (name, Some(library), address.wrapping_sub(library.base))
            }
        };
        let key = (name.clone(), library.map(|library| library.base));
        let group = groups.entry(key).or_insert_with(|| {
            let loaded = library.map_or_else(|| maps.named(&name), |library| vec![library]);
            Group { name, loaded, frames: Vec::new() }
        });
        group.frames.push((frame, distance));
    }
    groups.into_values().collect()
}

impl Annotations {
    fn add(&mut self, group: &Group<'_>, module: Result<&Module, &String>) {
        let annotate = |&(frame, distance): &(&NativeFrame, u64)| match module {
            Ok(module) => Annotation::of(frame, &group.name, distance, module),
            Err(reason) => Annotation::without(frame, Some(&group.name), distance, reason),
        };
        self.native_frames.extend(group.frames.iter().map(annotate));
        self.needed.extend(module.err().map(|reason| Needed {
            library: group.name.clone(),
            path: group.loaded.first().map(|library| library.path.clone()),
            frames: group.frames.len(),
            reason: reason.clone(),
        }));
    }

    fn explain(&self, caveats: &mut Caveats) {
        let mut counts: BTreeMap<_, u64> = BTreeMap::new();
        for frame in &self.native_frames {
            if let Some(reason) = &frame.unresolved {
                *counts.entry((&frame.library, reason)).or_default() += 1;
            }
        }
        caveats.partial = !counts.is_empty();
        for ((library, reason), count) in counts {
            let frames = counted(count, "frame", "frames");
            let needed =
                self.needed.iter().find(|needed| Some(&needed.library) == library.as_ref());
            caveats.warnings.push(match (needed, library) {
                (Some(Needed { path: Some(path), .. }), Some(library)) => {
                    format!("{library} ({}) is needed for {frames}: {reason}", path.display())
                }
                (Some(_), Some(library)) => format!("{library} is needed for {frames}: {reason}"),
                (_, Some(library)) => format!("no line for {frames} in {library}: {reason}"),
                (_, None) => format!("no line for {frames}: {reason}"),
            });
        }
        if self.native_frames.is_empty() {
            let hint = "a native memory report has them only with `VM.native_memory detail`";
            caveats.warnings.push(format!("the log has no native frames; {hint}"));
        }
    }

    fn write_into(&self, text: &[u8], out: impl Write) -> io::Result<()> {
        let mut out = io::BufWriter::new(out);
        let mut written = 0;
        for Annotation { line_end, added, .. } in &self.native_frames {
            let piece = &text[written..*line_end];
            out.write_all(piece)?;
            // The log may have been through here before.
            if !piece.ends_with(added.as_bytes()) {
                out.write_all(added.as_bytes())?;
            }
            written = *line_end;
        }
        out.write_all(&text[written..])?;
        out.flush()
    }
}

impl Annotation {
    fn without(frame: &NativeFrame, library: Option<&str>, offset: u64, reason: &str) -> Self {
        Annotation {
            log_line: frame.line_number,
            library: library.map(str::to_owned),
            offset: format!("{offset:#x}"),
            frames: Vec::new(),
            unresolved: Some(reason.to_owned()),
            line_end: frame.line_end,
            added: String::new(),
        }
    }

    fn of(frame: &NativeFrame, library: &str, distance: u64, module: &Module) -> Self {
        let printed = module.address_from_base(distance);
        // Native memory tracking makes up the stack of its own table from the addresses of functions.
        let is_entry =
            frame.is_tracked && module.symbol_at(printed).is_some_and(|it| it.address == printed);
        let address =
            Address(printed.0.wrapping_sub((frame.is_return_address && !is_entry).into()));
        let frames = module.frames(address).unwrap_or_default();
        let mut added = String::new();
        if !frame.named {
            let symbol = module.symbol_at(address).map(|symbol| {
                format!("  {}+{:#x}", demangle(&symbol.name), printed.0 - symbol.address.0)
            });
            added.extend(symbol);
        }
        added.extend(places(&frames, frame.named || !added.is_empty()));
        let lacks_line = frames.first().is_none_or(|frame| frame.line.is_none());
        Annotation {
            unresolved: lacks_line.then(|| advice(&module.why_no_line(address), module)),
            frames: frames.into_iter().map(SourceFrame::from).collect(),
            added: printable(&added).into_owned(),
            ..Annotation::without(frame, Some(library), distance, "")
        }
    }
}

/// `  at a.c:9`, or with inlining `  at leaf (a.h:3), inlined at middle (a.h:5), inlined at a.c:9`.
/// The outermost function goes unnamed where the line has its name already.
fn places(frames: &[Frame], named: bool) -> Option<String> {
    frames.iter().find(|frame| frame.line.is_some())?;
    let place = |(depth, frame): (usize, &Frame)| {
        let line = frame.line.map_or("?".to_owned(), |line| line.to_string());
        let place = format!("{}:{line}", frame.file.as_deref().map_or("??", base_name));
        match frame.function.as_ref().filter(|_| !named || depth + 1 < frames.len()) {
            Some(function) => format!("{} ({place})", demangle_short(function)),
            None => place,
        }
    };
    let places: Vec<_> = frames.iter().enumerate().map(place).collect();
    Some(format!("  at {}", places.join(", inlined at ")))
}

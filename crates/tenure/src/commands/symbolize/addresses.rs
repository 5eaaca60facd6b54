//! `symbolize -e`: GNU addr2line's flags, input and output.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use tenure_session::Answer;
use tenure_session::symbolize::{Addresses, Lookup, Resolver, base_name};
use tenure_symbols::{Demangler, Frame, Module};
use tenure_words::printable;

use crate::commands::Global;

/// So many answers are worth a task of their own.
const ANSWERS_PER_TASK: usize = 200;
/// The longest mangled names have some thousands of bytes.
const MAX_LINE_BYTES: usize = 1 << 20;
/// Lines are answered so many at a time, since each answer takes memory until it is printed.
const MAX_LINES: usize = 1 << 18;

#[derive(Args)]
#[command(next_help_heading = "With -e, as in addr2line")]
pub struct Style {
    /// Print each address before its answer
    #[arg(short, long)]
    addresses: bool,
    /// Print function names
    #[arg(short, long)]
    functions: bool,
    /// Print the callers of inlined code too
    #[arg(short, long)]
    inlines: bool,
    /// Demangle C++ and Rust names
    #[arg(short = 'C')]
    demangle_any: bool,
    /// The same, or for one language
    #[arg(long, value_name = "STYLE", num_args = 0..=1, require_equals = true, default_missing_value = "auto")]
    demangle: Option<Mangling>,
    /// Demangle names that nest twice as deep
    #[arg(short = 'r', long, alias = "no-recursion-limit", overrides_with = "recurse_limit")]
    no_recurse_limit: bool,
    /// Undo -r
    #[arg(short = 'R', long, alias = "recursion-limit")]
    recurse_limit: bool,
    /// Read the addresses as offsets in this section
    #[arg(short = 'j', long, value_name = "NAME")]
    section: Option<String>,
    /// Print each frame on one line
    #[arg(short, long)]
    pretty_print: bool,
    /// Print file names without their folders
    #[arg(short = 's', long)]
    basenames: bool,
}

/// binutils' names. Those of Ada and D are taken, and stay as they are.
#[derive(Clone, Copy, ValueEnum)]
enum Mangling {
    None,
    Auto,
    GnuV3,
    Java,
    Gnat,
    Dlang,
    Rust,
}

pub fn run(module: &Module, inputs: &[PathBuf], style: &Style, global: &Global) -> Result<()> {
    let (mut resolver, mut all) =
        (Resolver::new(&global.session(), module, style.section.as_deref())?, Addresses::default());
    let mut answer = |questions: Vec<String>| -> io::Result<()> {
        let answers = resolver.look_up(&questions);
        if global.json {
            all.addresses.extend(answers.into_iter().map(Into::into));
            return Ok(());
        }
        let mut out = io::stdout().lock();
        let text = style.render(&answers, if module.is_64_bit() { 16 } else { 8 });
        rayon::in_place_scope(|scope| {
            // Freeing the frames of many answers takes as long as printing them.
            scope.spawn(move |_| drop(answers));
            text.iter().try_for_each(|piece| out.write_all(piece.as_bytes()))
        })?;
        out.flush()
    };
    if inputs.is_empty() {
        let mut stdin = BufReader::with_capacity(4 << 20, io::stdin());
        while let Some(questions) = waiting_lines(&mut stdin)? {
            answer(questions)?;
        }
    } else {
        answer(inputs.iter().map(|input| input.to_string_lossy().into_owned()).collect())?;
    }
    let answer = Answer::new(all, resolver.finish());
    if global.json {
        answer.write_json(io::stdout().lock())?;
    }
    Ok(())
}

/// Waits for one line only, since the writer may be waiting for its answer.
fn waiting_lines(input: &mut BufReader<io::Stdin>) -> Result<Option<Vec<String>>> {
    let mut lines = Vec::new();
    let mut line = Vec::new();
    while (lines.is_empty() || (lines.len() < MAX_LINES && input.buffer().contains(&b'\n')))
        && input.by_ref().take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? > 0
    {
        ensure!(
            line.len() <= MAX_LINE_BYTES,
            "a line of the input is longer than {} MiB; give one address or symbol on each line",
            MAX_LINE_BYTES >> 20
        );
        lines.push(String::from_utf8_lossy(&line).into_owned());
        line.clear();
    }
    Ok(Some(lines).filter(|lines| !lines.is_empty()))
}

/// By where the text lies in the module, which is quicker to hash than the text.
type PrintedNames<'a> = FxHashMap<usize, Cow<'a, str>>;

impl Style {
    fn demangler(&self) -> Demangler {
        let style = self.demangle.unwrap_or(if self.demangle_any {
            Mangling::Auto
        } else {
            Mangling::None
        });
        Demangler {
            cpp: matches!(style, Mangling::Auto | Mangling::GnuV3 | Mangling::Java),
            rust: matches!(style, Mangling::Auto | Mangling::Rust),
            nests_deeper: self.no_recurse_limit,
        }
    }

    fn shown<'a, 'b>(&self, answer: &'b Lookup<'a>) -> &'b [Frame<&'a str>] {
        if self.inlines { &answer.frames } else { answer.frames.get(..1).unwrap_or_default() }
    }

    /// Demangling costs more than all the rest, so each name is prepared once.
    fn printed_names<'a>(&self, answers: &[Lookup<'a>]) -> PrintedNames<'a> {
        let distinct = |text: fn(&Frame<&'a str>) -> Option<&'a str>| -> FxHashMap<usize, &'a str> {
            let frames = answers.iter().flat_map(|answer| self.shown(answer));
            frames.filter_map(text).map(|text| (text.as_ptr().addr(), text)).collect()
        };
        let (functions, files) =
            rayon::join(|| distinct(|frame| frame.function), || distinct(|frame| frame.file));
        let function = |name| match self.functions.then(|| self.demangler().demangle(name)) {
            Some(plain) if plain.bytes().fold(true, |all, b| all & matches!(b, b' '..=b'~')) => {
                plain
            }
            Some(plain) => printable(&plain).into_owned().into(),
            None => printable(name),
        };
        let file = |path| printable(if self.basenames { base_name(path) } else { path });
        let functions = functions.into_par_iter().map(|(at, name)| (at, function(name)));
        functions.chain(files.into_par_iter().map(|(at, path)| (at, file(path)))).collect()
    }

    fn render(&self, answers: &[Lookup], digits: usize) -> Vec<String> {
        let printed_names = self.printed_names(answers);
        let render = |answers: &[Lookup]| {
            let mut text = String::new();
            answers.iter().for_each(|answer| self.write(&mut text, answer, digits, &printed_names));
            text
        };
        answers.par_chunks(ANSWERS_PER_TASK).map(render).collect()
    }

    fn write(
        &self,
        text: &mut String,
        answer: &Lookup,
        digits: usize,
        printed_names: &PrintedNames<'_>,
    ) {
        let or_newline = |separator| if self.pretty_print { separator } else { "\n" };
        if self.addresses {
            let _ = write!(text, "0x{:0digits$x}{}", answer.address.0, or_newline(": "));
        }
        if answer.frames.is_empty() {
            text.extend(self.functions.then_some(["??", or_newline(" ")]).into_iter().flatten());
            text.push_str("??:0\n");
        }
        for (depth, frame) in self.shown(answer).iter().enumerate() {
            if depth > 0 && self.pretty_print {
                text.push_str(" (inlined by) ");
            }
            if self.functions {
                let name = frame.function.and_then(|name| printed_names.get(&name.as_ptr().addr()));
                text.extend([name.map_or("??", |name| name), or_newline(" at ")]);
            }
            let file = frame.file.and_then(|file| printed_names.get(&file.as_ptr().addr()));
            text.push_str(file.map_or("??", |file| file));
            let _ = match frame.line {
                Some(line) => writeln!(text, ":{line}"),
                None => writeln!(text, ":?"),
            };
        }
    }
}

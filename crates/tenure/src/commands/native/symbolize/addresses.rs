//! `symbolize -e`: GNU addr2line's flags, input and output.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::Write as _;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use rayon::prelude::*;
use serde::Serialize;
use tenure_symbols::{Address, Frame, Module, Unresolved, demangle};

use super::{SourceFrame, base_name};
use crate::commands::Global;
use crate::output::{self, Caveats};
use crate::text::{counted, printable};

/// This many addresses at once touch enough units for decoding them all, in parallel, to pay.
const MANY: usize = 200;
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
    #[arg(short = 'C', long)]
    demangle: bool,
    /// Print each frame on one line
    #[arg(short, long)]
    pretty_print: bool,
    /// Print file names without their folders
    #[arg(short = 's', long)]
    basenames: bool,
}

struct Answer<'a> {
    address: Address,
    frames: Vec<Frame<&'a str>>,
    unresolved: Option<Unresolved>,
}

#[derive(Serialize)]
struct Answers {
    addresses: Vec<AnswerJson>,
}

#[derive(Serialize)]
struct AnswerJson {
    address: String,
    frames: Vec<SourceFrame>,
    unresolved: Option<String>,
}

pub fn run(module: &Module, inputs: &[PathBuf], style: &Style, global: &Global) -> Result<()> {
    let mut complaints = Complaints::default();
    let mut all = Vec::new();
    let mut answer = |questions: Vec<String>| -> io::Result<()> {
        let answers = look_up(module, &questions);
        complaints.note(module, &questions, &answers);
        if global.json {
            all.extend(answers.into_iter().map(AnswerJson::from));
            return Ok(());
        }
        let mut out = io::stdout().lock();
        let text = style.render(&answers, if module.is_64_bit() { 16 } else { 8 });
        text.iter().try_for_each(|piece| out.write_all(piece.as_bytes()))?;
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
    let caveats = complaints.finish();
    if global.json {
        output::write_json(io::stdout().lock(), &Answers { addresses: all }, &caveats)?;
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

fn look_up<'a>(module: &'a Module, questions: &[String]) -> Vec<Answer<'a>> {
    let answer = |&(address, _): &(Address, usize)| {
        let frames = module.borrowed_frames(address).unwrap_or_default();
        let lacks_line = frames.first().is_none_or(|frame| frame.line.is_none());
        Answer { address, frames, unresolved: lacks_line.then(|| module.why_no_line(address)) }
    };
    // Nonsense is address 0, as in addr2line; perf relies on it to find the end of an answer.
    let addresses = questions.iter().map(|question| parse(module, question).unwrap_or(Address(0)));
    let mut numbered: Vec<_> = addresses.zip(0..).collect();
    if questions.len() < MANY {
        return numbered.iter().map(answer).collect();
    }
    module.preload();
    // In order of address, one lookup leaves in the processor's cache what the next one needs.
    numbered.par_sort_unstable();
    let mut answers: Vec<_> = numbered.par_iter().map(|asked| (asked.1, answer(asked))).collect();
    answers.par_sort_unstable_by_key(|&(number, _)| number);
    answers.into_iter().map(|(_, answer)| answer).collect()
}

fn parse(module: &Module, question: &str) -> Option<Address> {
    let digits =
        |text: &'_ str| text.strip_prefix("0x").or(text.strip_prefix("0X")).map(str::to_owned);
    let word = question.trim_start_matches('\u{feff}').split_whitespace().next()?;
    let word = word.trim_end_matches([',', ':', ';']);
    if let Ok(address) = u64::from_str_radix(digits(word).as_deref().unwrap_or(word), 16) {
        return Some(Address(address));
    }
    let (name, offset) = word.split_once('+').unwrap_or((word, "0"));
    let offset = digits(offset).map_or_else(|| offset.parse(), |hex| u64::from_str_radix(&hex, 16));
    module.symbol(name)?.address.0.checked_add(offset.ok()?).map(Address)
}

impl From<Answer<'_>> for AnswerJson {
    fn from(answer: Answer) -> Self {
        AnswerJson {
            address: format!("{:#x}", answer.address.0),
            frames: answer.frames.into_iter().map(|frame| Frame::from(frame).into()).collect(),
            unresolved: answer.unresolved.map(|reason| reason.to_string()),
        }
    }
}

/// By where the text lies in the module, which is quicker to hash than the text.
type Spellings<'a> = HashMap<usize, Cow<'a, str>>;

impl Style {
    fn shown<'a, 'b>(&self, answer: &'b Answer<'a>) -> &'b [Frame<&'a str>] {
        if self.inlines { &answer.frames } else { answer.frames.get(..1).unwrap_or_default() }
    }

    /// Demangling costs more than all the rest, so each name is spelled once.
    fn spellings<'a>(&self, answers: &[Answer<'a>]) -> Spellings<'a> {
        let distinct = |text: fn(&Frame<&'a str>) -> Option<&'a str>| -> HashMap<usize, &'a str> {
            let frames = answers.iter().flat_map(|answer| self.shown(answer));
            frames.filter_map(text).map(|text| (text.as_ptr().addr(), text)).collect()
        };
        let (functions, files) =
            rayon::join(|| distinct(|frame| frame.function), || distinct(|frame| frame.file));
        let function = |name| match (self.demangle && self.functions).then(|| demangle(name)) {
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

    fn render(&self, answers: &[Answer], digits: usize) -> Vec<String> {
        let spellings = self.spellings(answers);
        let render = |answers: &[Answer]| {
            let mut text = String::new();
            answers.iter().for_each(|answer| self.write(&mut text, answer, digits, &spellings));
            text
        };
        answers.par_chunks(MANY).map(render).collect()
    }

    fn write(&self, text: &mut String, answer: &Answer, digits: usize, spellings: &Spellings<'_>) {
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
                let name = frame.function.and_then(|name| spellings.get(&name.as_ptr().addr()));
                text.extend([name.map_or("??", |name| name), or_newline(" at ")]);
            }
            let file = frame.file.and_then(|file| spellings.get(&file.as_ptr().addr()));
            text.push_str(file.map_or("??", |file| file));
            let _ = match frame.line {
                Some(line) => writeln!(text, ":{line}"),
                None => writeln!(text, ":?"),
            };
        }
    }
}

/// Says each thing once, when it first happens, and at the end how often it did.
#[derive(Default)]
struct Complaints {
    caveats: Caveats,
    counts: Vec<(String, u64)>,
}

impl Complaints {
    fn note(&mut self, module: &Module, questions: &[String], answers: &[Answer]) {
        module.warnings().into_iter().for_each(|warning| self.warn(warning));
        for (question, answer) in questions.iter().zip(answers) {
            let Some(reason) = &answer.unresolved else { continue };
            self.caveats.partial = true;
            let reason = match parse(module, question) {
                Some(_) => super::libraries::advice(reason, module),
                None => "neither a hex address nor a known symbol".to_owned(),
            };
            match self.counts.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, count)) => *count += 1,
                None => {
                    self.warn(format!("{:.80}: {reason}", question.trim()));
                    self.counts.push((reason, 0));
                }
            }
        }
    }

    fn warn(&mut self, warning: String) {
        if !self.caveats.warnings.contains(&warning) {
            output::warn(&warning);
            self.caveats.warnings.push(warning);
        }
    }

    fn finish(mut self) -> Caveats {
        for (reason, count) in std::mem::take(&mut self.counts) {
            if count > 0 {
                self.warn(format!(
                    "{}: {reason}",
                    counted(count, "more address", "more addresses")
                ));
            }
        }
        self.caveats
    }
}

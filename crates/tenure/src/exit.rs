//! Exit statuses, and the last word on a failure.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use tenure_files::Error as FileError;
use tenure_session::budget::Verdict;
use tenure_session::{ErrorKind, Failure};

use crate::output;
use crate::text::{ALERT, printable};

const WRONG_USAGE: u8 = 2;
const OVER_BUDGET: u8 = 3;

pub fn for_verdict(verdict: Verdict) -> ExitCode {
    let Verdict::Over(sentences) = verdict else { return ExitCode::SUCCESS };
    sentences.iter().for_each(|sentence| output::tell(sentence));
    ExitCode::from(OVER_BUDGET)
}

/// Also for `--help` and `--version`, which are no failures.
pub fn wrong_arguments(error: &clap::Error) -> ! {
    let mut own_arguments = std::env::args_os().take_while(|argument| argument != "--");
    if error.use_stderr() && own_arguments.any(|argument| argument == "--json") {
        let text = error.to_string();
        let message = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        print_json(&Failure::new(ErrorKind::Usage, message.to_owned()));
    }
    error.exit()
}

fn print_json(failure: &Failure) {
    let _ = serde_json::to_string(failure).map(|line| writeln!(io::stdout(), "{line}"));
}

pub fn report(error: &anyhow::Error, as_json: bool) -> ExitCode {
    // The reader of our output has seen enough, as with `| head`.
    let io_error = match error.downcast_ref() {
        Some(FileError::Write { source, .. }) => Some(source),
        _ => error.downcast_ref::<io::Error>(),
    };
    if io_error.is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let lines: Vec<_> =
        format!("{error:#}").lines().map(|line| printable(line).into_owned()).collect();
    anstream::eprintln!("{ALERT}error:{ALERT:#} {}", lines.join("\n"));
    let kind = ErrorKind::of(error);
    if as_json {
        print_json(&Failure::new(kind, format!("{error:#}")));
    }
    if kind == ErrorKind::Usage { ExitCode::from(WRONG_USAGE) } else { ExitCode::FAILURE }
}

/// Ends the process at once, from any thread and without allocating.
pub fn out_of_memory(failure: tenure_heap::OutOfMemory) -> ! {
    let mut stderr = std::io::stderr().lock();
    // A progress bar may be on the line.
    let line_break = if stderr.is_terminal() { "\n" } else { "" };
    let _ = writeln!(stderr, "{line_break}error: {failure}");
    signal_hook::low_level::exit(1)
}

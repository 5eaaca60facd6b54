//! Exit statuses, and the last word on a failure.

use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;

use tenure_files::Error as FileError;

use crate::text::{ALERT, printable};

/// A budget such as `diff --max-growth` was passed.
pub const OVER_BUDGET: u8 = 3;
const WRONG_USAGE: u8 = 2;

/// A mistake in the command line that only shows after parsing.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(pub String);

pub fn report(error: &anyhow::Error) -> ExitCode {
    // The reader of our output has seen enough, as with `| head`.
    let io_error = match error.downcast_ref() {
        Some(FileError::Write { source, .. }) => Some(source),
        _ => error.downcast_ref::<std::io::Error>(),
    };
    if io_error.is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let lines: Vec<_> =
        format!("{error:#}").lines().map(|line| printable(line).into_owned()).collect();
    anstream::eprintln!("{ALERT}error:{ALERT:#} {}", lines.join("\n"));
    let is_refused_output =
        matches!(error.downcast_ref(), Some(FileError::IsInput(_) | FileError::Protected { .. }));
    if error.is::<UsageError>() || is_refused_output {
        ExitCode::from(WRONG_USAGE)
    } else {
        ExitCode::FAILURE
    }
}

/// Ends the process at once, from any thread and without allocating.
pub fn out_of_memory(failure: tenure_heap::OutOfMemory) -> ! {
    let mut stderr = std::io::stderr().lock();
    // A progress bar may be on the line.
    let line_break = if stderr.is_terminal() { "\n" } else { "" };
    let _ = writeln!(stderr, "{line_break}error: {failure}");
    signal_hook::low_level::exit(1)
}

//! Exit statuses, and the last word on a failure.

use std::io::ErrorKind;
use std::process::ExitCode;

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
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    let lines: Vec<_> =
        format!("{error:#}").lines().map(|line| printable(line).into_owned()).collect();
    anstream::eprintln!("{ALERT}error:{ALERT:#} {}", lines.join("\n"));
    if error.is::<UsageError>() { ExitCode::from(WRONG_USAGE) } else { ExitCode::FAILURE }
}

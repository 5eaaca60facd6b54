//! The terminal: answers as text or JSON, and what is said beside them.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use serde::Serialize;
use tenure_analysis::histogram::Histogram;
use tenure_session::{Answer, Caveats, User};

use crate::commands::Global;
use crate::progress::ProgressBar;
use crate::text::{NOTICE, bytes, count, objects, printable};

pub struct Terminal;

impl User for Terminal {
    fn tell(&self, message: &str) {
        tell(message);
    }

    fn warn(&self, message: &str) {
        warn(message);
    }

    fn consent(&self, warning: &str) -> Option<bool> {
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            return None;
        }
        write!(io::stderr(), "Careful: {warning}. Go on? [y/N] ").ok()?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).ok()?;
        Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    fn first_look(&self, histogram: &Histogram) {
        const CLEAR_PROGRESS_BAR: &str = "\r\x1b[2K";
        if io::stderr().is_terminal() {
            let (size, objects) = (bytes(histogram.total_shallow), count(histogram.total_count));
            let classes = objects::class_table(&histogram.classes, 2);
            let text = format!(
                "{CLEAR_PROGRESS_BAR}The dump has {size} in {objects} objects, garbage included.\n{classes}\n"
            );
            let _ = anstream::stderr().write_all(text.as_bytes());
        }
    }

    fn progress(&self) -> tenure_session::Progress {
        let bar = ProgressBar::start();
        Box::new(move |phase, done, total| bar.update(phase, done, total))
    }
}

/// Prints the warnings on standard error and the result on standard output.
pub fn print<T: Serialize>(
    global: &Global,
    answer: &Answer<T>,
    text: impl FnOnce(&T) -> String,
) -> Result<()> {
    warn_of(&answer.caveats);
    match global.json {
        true => Ok(answer.write_json(io::stdout().lock())?),
        false => Ok(anstream::stdout().lock().write_all(text(&answer.result).as_bytes())?),
    }
}

/// As `print`. Where standard output has a file's contents, the answer goes to standard error.
pub fn print_beside<T: Serialize>(
    global: &Global,
    is_stdout_taken: bool,
    answer: &Answer<T>,
    text: impl FnOnce(&T) -> String,
) -> Result<()> {
    if !is_stdout_taken {
        return print(global, answer, text);
    } else if global.json {
        return Ok(answer.write_json(io::stderr().lock())?);
    }
    warn_of(&answer.caveats);
    text(&answer.result).lines().for_each(tell);
    Ok(())
}

pub fn warn_of(caveats: &Caveats) {
    caveats.warnings.iter().for_each(|warning| warn(warning));
}

pub fn warn(message: &str) {
    let _ = writeln!(anstream::stderr(), "{NOTICE}warning:{NOTICE:#} {}", printable(message));
}

/// Tells the user what is going on, apart from the result.
pub fn tell(message: &str) {
    let _ = writeln!(anstream::stderr(), "{}", printable(message));
}

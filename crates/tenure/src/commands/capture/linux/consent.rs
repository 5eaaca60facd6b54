//! Asks on the terminal before a step that costs the service something.

use std::io::{IsTerminal, Write};

/// `None` if there is no terminal to ask on.
pub fn ask(warning: &str) -> Option<bool> {
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        return None;
    }
    write!(std::io::stderr(), "Careful: {warning}. Go on? [y/N] ").ok()?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).ok()?;
    Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

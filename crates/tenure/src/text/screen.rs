//! Text under construction.

use tenure_session::Caveats;

use super::{FAINT, NOTICE, STRONG, count, printable};

/// Whatever is added is made printable first.
#[derive(Default)]
pub struct Screen(String);

impl Screen {
    /// Starts with a notice if the result is partial, since the warnings go elsewhere.
    pub fn new(caveats: &Caveats) -> Screen {
        let mut screen = Screen::default();
        if caveats.partial {
            screen.styled(
                NOTICE,
                "Partial result: data is missing from this dump; the warnings say what.",
            );
            screen.line("");
        }
        screen
    }

    pub fn line(&mut self, text: &str) {
        self.styled(anstyle::Style::new(), text);
    }

    pub fn faint(&mut self, text: &str) {
        self.styled(FAINT, text);
    }

    /// After an empty line.
    pub fn heading(&mut self, text: &str) {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
        self.styled(STRONG, text);
    }

    pub fn styled(&mut self, style: anstyle::Style, text: &str) {
        self.0 += &format!("{style}{}{style:#}\n", printable(text));
    }

    /// Adds a table, or other text that is printable already.
    pub fn add(&mut self, part: impl ToString) {
        self.0 += &part.to_string();
    }

    /// Says what a limit left out.
    pub fn more(&mut self, indent: usize, total: u64, shown: usize) {
        if total > shown as u64 {
            self.faint(&format!("{:indent$}… and {} more", "", count(total - shown as u64)));
        }
    }

    pub fn next(&mut self, commands: &[String]) {
        self.heading("Next");
        commands.iter().for_each(|command| self.line(&format!("  {command}")));
    }

    pub fn finish(self) -> String {
        self.0
    }
}

//! A result for pasting. All that comes from an input stands in code blocks, where it stays text.

use tenure_session::Caveats;

use super::Screen;

pub struct Markdown(String);

impl Markdown {
    /// Starts with the warnings.
    pub fn new(title: &str, caveats: &Caveats) -> Markdown {
        let mut document = Markdown(format!("# {title}\n"));
        if !caveats.warnings.is_empty() {
            let heading = if caveats.partial { "Partial result" } else { "Warnings" };
            document
                .section(heading, |screen| caveats.warnings.iter().for_each(|it| screen.line(it)));
        }
        document
    }

    pub fn section(&mut self, heading: &str, write: impl FnOnce(&mut Screen)) {
        let mut screen = Screen::default();
        write(&mut screen);
        let text = anstream::adapter::strip_str(&screen.finish()).to_string();
        // The fence is longer than any that the text could close it with.
        let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat((longest + 1).max(3));
        self.0 += &format!("\n## {heading}\n\n{fence}text\n{text}{fence}\n");
    }

    pub fn finish(self) -> String {
        self.0
    }
}

//! `tenure properties`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::Window;
use tenure_analysis::properties::{self, PropertiesQuestion};

use super::Global;
use crate::args::{HeapArgs, SOURCE_HELP};
use crate::output;
use crate::text::Screen;

#[derive(Args)]
pub struct Properties {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Properties {
    pub fn run(self, global: &Global) -> Result<()> {
        let dump = global.session().open_heap(&self.source, &self.heap.options())?;
        let answer = dump.ask(&PropertiesQuestion {}, Window::ALL)?;
        output::print(global, &answer, |result| text(result, Screen::new(&answer.caveats)))
    }
}

fn text(result: &properties::Properties, mut screen: Screen) -> String {
    screen.heading("JVM flags");
    match result.flags.as_deref() {
        None => screen.faint("  This dump does not tell them; one by `tenure dump` does."),
        Some([]) => screen.faint("  None was given."),
        Some(flags) => flags.iter().for_each(|flag| screen.line(&format!("  {flag}"))),
    }
    screen.heading("System properties");
    result.properties.iter().for_each(|it| screen.line(&format!("  {}={}", it.name, it.value)));
    screen.finish()
}

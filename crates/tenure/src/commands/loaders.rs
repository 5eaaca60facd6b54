//! `tenure loaders`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::Window;
use tenure_analysis::loaders::{self, LoadersQuestion};

use super::Global;
use crate::args::{HeapArgs, SOURCE_HELP};
use crate::output;
use crate::text::{Screen, Table, bytes, count, counted, objects};

#[derive(Args)]
pub struct Loaders {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    /// List at most this many loaders and duplicate classes; 0 is all
    #[arg(long, value_name = "N", default_value_t = 30, value_parser = tenure_session::units::limit)]
    limit: usize,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Loaders {
    pub fn run(self, global: &Global) -> Result<()> {
        let dump = global.session().open_heap(&self.source, &self.heap.options())?;
        let answer = dump.ask(&LoadersQuestion {}, Window::first(self.limit))?;
        output::print(global, &answer, |result| text(result, Screen::new(&answer.caveats)))
    }
}

fn text(result: &loaders::Loaders, mut screen: Screen) -> String {
    const MAX_INDENT: u64 = 20;
    screen.heading(&counted(result.total_loaders, "class loader", "class loaders"));
    let mut table = Table::new([">Retained", ">Classes", ">Instances", "Loader"]).indented(2);
    for loader in &result.loaders {
        let what = loader.object.as_ref().map_or("the boot loader".to_owned(), objects::object);
        let name = loader.name.as_ref().map(|name| format!(" \"{name}\"")).unwrap_or_default();
        let retained = loader.object.as_ref().map(|it| bytes(it.retained)).unwrap_or_default();
        let indent = "  ".repeat(loader.depth.min(MAX_INDENT) as usize);
        table.row([
            retained,
            count(loader.classes),
            count(loader.instances.count),
            format!("{indent}{what}{name}"),
        ]);
    }
    screen.add(table);
    screen.more(2, result.total_loaders, result.loaders.len());
    screen.heading(&format!(
        "{} defined by several loaders",
        counted(result.total_duplicates, "class is", "classes are")
    ));
    let mut table = Table::new([">", ""]).indented(2);
    result
        .duplicates
        .iter()
        .for_each(|it| table.row([format!("{} ×", count(it.copies)), it.name.clone()]));
    screen.add(table);
    screen.more(2, result.total_duplicates, result.duplicates.len());
    screen.finish()
}

//! `tenure roots`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::Window;
use tenure_analysis::roots::{self, RootsQuestion};

use super::Global;
use super::objects::group_table;
use crate::args::{HeapArgs, SOURCE_HELP};
use crate::output;
use crate::text::{Screen, Table, bytes, count, counted};

#[derive(Args)]
pub struct Roots {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Roots {
    pub fn run(self, global: &Global) -> Result<()> {
        let dump = global.session().open_heap(&self.source, &self.heap.options())?;
        let answer = dump.ask(&RootsQuestion {}, Window::ALL)?;
        output::print(global, &answer, |result| text(result, Screen::new(&answer.caveats)))
    }
}

fn text(result: &roots::Roots, mut screen: Screen) -> String {
    screen.heading("GC roots");
    screen.add(group_table(&result.roots, "Kind"));
    screen.heading("References that let go");
    let mut table = Table::new([
        "Kind",
        ">References",
        ">Referents",
        ">Not strongly held",
        ">Kept only by them",
    ])
    .indented(2);
    for it in &result.references {
        let [references, referents, weakly_held] =
            [&it.references, &it.referents, &it.not_strongly_held].map(|it| count(it.count));
        table.row([
            it.references.name.clone(),
            references,
            referents,
            weakly_held,
            bytes(it.only_held.bytes),
        ]);
    }
    screen.add(table);
    if let Some(length) = result.finalizer_queue {
        screen.line(&format!(
            "  {} for the finalizer thread",
            counted(length, "object waits", "objects wait")
        ));
    }
    screen.faint("`tenure objects` opens these as sets, such as roots:jni_global or 'references:soft | field referent'.");
    screen.finish()
}

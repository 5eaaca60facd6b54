//! `tenure check`

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use tenure_analysis::budgets::{self, Allowance, BudgetKind, CheckQuestion};
use tenure_session::heap::HeapOptions;
use tenure_session::{budget, units};

use super::Global;
use crate::args::{HeapArgs, SOURCE_HELP};
use crate::text::{Screen, Table, bytes, count};
use crate::{exit, output};

#[derive(Args)]
#[command(group = clap::ArgGroup::new("budgets").required(true).multiple(true))]
pub struct Check {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    /// Exit with 3 if more instances of exactly this class are reachable; may be repeated
    #[arg(long, group = "budgets", value_name = "CLASS=N", value_parser = instances)]
    max_instances: Vec<(String, u64)>,
    /// Exit with 3 if a class's instances or a field retain more, as in App.CACHE=64m or =10%; may be repeated
    #[arg(long, group = "budgets", value_name = "TARGET=SIZE", value_parser = retained)]
    max_retained: Vec<(String, Allowance)>,
    #[command(flatten)]
    heap: HeapArgs,
}

impl Check {
    pub fn run(self, global: &Global) -> Result<ExitCode> {
        // The answer goes into a build's log.
        let options = HeapOptions { hides_values: true, ..self.heap.options() };
        let question =
            CheckQuestion { max_instances: self.max_instances, max_retained: self.max_retained };
        let answer = global.session().open_heap(&self.source, &options)?.check(&question)?;
        output::print(global, &answer, |check| text(check, Screen::new(&answer.caveats)))?;
        Ok(exit::for_verdict(budget::verdict(&answer.result.budgets, &answer.caveats)?))
    }
}

fn text(check: &budgets::Check, mut screen: Screen) -> String {
    let mut table = Table::new(["", ">Actual", ">Budget", "Of"]);
    for budget in &check.budgets {
        let (unit, what): (fn(u64) -> String, _) = match budget.kind {
            BudgetKind::Instances => (count, "instances of"),
            _ => (bytes, "retained by"),
        };
        table.row([
            if budget.passed { "ok" } else { "OVER" }.to_owned(),
            unit(budget.actual.unsigned_abs()),
            unit(budget.limit),
            format!("{what} {}", budget.name),
        ]);
    }
    screen.add(table);
    for (budget, path) in check.budgets.iter().filter_map(|it| Some((it, it.path.as_ref()?))) {
        screen.heading(&format!(
            "{} is held by {}",
            budget.name,
            budget.holder.as_deref().unwrap_or("this path")
        ));
        screen.path(path, 2, true);
    }
    screen.finish()
}

fn instances(text: &str) -> Result<(String, u64), &'static str> {
    let parsed = text
        .rsplit_once('=')
        .and_then(|(class, most)| Some((class.to_owned(), most.trim().parse().ok()?)));
    parsed.ok_or("expected a class and a number, as in com.example.Session=0")
}

fn retained(text: &str) -> Result<(String, Allowance), String> {
    let (target, most) =
        text.rsplit_once('=').ok_or("expected a target and a size, as in App.CACHE=64m")?;
    Ok((target.to_owned(), units::allowance(most)?))
}

//! `tenure why`

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;
use tenure_analysis::Window;
use tenure_analysis::why::{self, WhyQuestion};

use super::Global;
use crate::args::{DebugArgs, HeapArgs, SOURCE_HELP, TARGET_HELP};
use crate::output;
use crate::text::{Screen, bytes, count, counted, objects};

#[derive(Args)]
pub struct Why {
    #[arg(help = SOURCE_HELP)]
    source: OsString,
    #[arg(help = TARGET_HELP)]
    target: String,
    /// Show only paths that avoid this field; may be repeated
    #[arg(long, value_name = "Class.field")]
    exclude: Vec<String>,
    /// Print at most this many paths; 0 is all
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = tenure_session::units::limit)]
    limit: usize,
    #[command(flatten)]
    heap: HeapArgs,
    #[command(flatten)]
    debug: DebugArgs,
}

impl Why {
    pub fn run(self, global: &Global) -> Result<()> {
        let options = self.heap.options_with(&self.debug);
        let dump = global.session().open_heap_for(&self.source, &self.target, &options)?;
        let answer = dump.ask(
            &WhyQuestion { target: self.target, exclude: self.exclude },
            Window::first(self.limit),
        )?;
        output::print(global, &answer, |result| text(result, Screen::new(&answer.caveats)))
    }
}

fn text(why: &why::Why, mut screen: Screen) -> String {
    let is_mixed = why
        .paths
        .iter()
        .any(|it| it.path.steps.last().is_some_and(|last| last.class != why.target.class));
    let lost = why.only_through_excluded.unwrap_or(0);
    screen.heading(&match why.objects {
        0 if lost > 0 => format!(
            "Only the excluded fields lead to {}",
            if lost == 1 {
                objects::object(&why.target)
            } else {
                format!("the {} objects", count(lost))
            }
        ),
        0 => format!("Nothing holds {}: it is garbage", objects::object(&why.target)),
        1 => format!("{} retains {}", objects::object(&why.target), bytes(why.target.retained)),
        many if is_mixed => {
            format!("{} objects are reachable, and retain {}", count(many), bytes(why.retained))
        }
        many => format!(
            "{} × {} are reachable, and retain {}",
            count(many),
            why.target.class,
            bytes(why.retained)
        ),
    });
    if lost > 0 && why.objects > 0 {
        screen.line(&format!("Only the excluded fields lead to {} more.", count(lost)));
    }
    let is_sampled = why.examined < why.objects;
    if is_sampled {
        screen.faint(&format!(
            "Their split among paths is estimated from {} of them.",
            count(why.examined)
        ));
    }
    let about = if is_sampled { "~" } else { "" };
    let amount = |instances, size| {
        let instances = counted(instances, "instance", "instances");
        format!("{about}{instances}, retaining {about}{}", bytes(size))
    };
    for (number, merged) in why.paths.iter().enumerate() {
        screen.heading(&match (why.objects, number) {
            (1, 0) => "Shortest path".to_owned(),
            (1, _) => "Also held".to_owned(),
            _ => amount(merged.count, merged.retained),
        });
        screen.path(&merged.path, 2, false);
    }
    match why.more_instances {
        Some(more) if why.more_paths > 0 => screen.heading(&format!(
            "… and {}: {}",
            counted(why.more_paths, "more path", "more paths"),
            amount(more.count, more.bytes)
        )),
        _ => screen.more(0, why.paths.len() as u64 + why.more_paths, why.paths.len()),
    }
    screen.finish()
}

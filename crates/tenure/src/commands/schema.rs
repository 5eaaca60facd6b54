//! `tenure schema`

use std::io::Write;

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use tenure_analysis::{
    budgets, histogram, loaders, properties, roots, sets, show, threads, top, why,
};
use tenure_session::{Answer, Failure, cache, capture, gc, heap, recording, symbolize};

use super::serve::Serving;

type Shapes = fn(&mut SchemaGenerator) -> Vec<schemars::Schema>;

macro_rules! results {
    ($($(#[$only:meta])? $command:literal => $($result:ty),+;)*) => {
        const RESULTS: &[(&str, Shapes)] = &[
            $($(#[$only])? ($command, |it| vec![$(it.subschema_for::<Answer<$result>>()),+]),)*
            ("error", |it| vec![it.subschema_for::<Failure>()]),
        ];
    };
}

results! {
    "report" => heap::HeapReport, recording::RecordingReport, tenure_session::post_mortem::PostMortem;
    "histo" => histogram::Histogram;
    "top" => top::Top;
    "show" => show::Shown, heap::SavedContents;
    "objects" => sets::ObjectSet;
    "loaders" => loaders::Loaders;
    "roots" => roots::Roots;
    "properties" => properties::Properties;
    "why" => why::Why;
    "threads" => threads::Threads, capture::Stacks;
    "diff" => heap::HeapDiff, recording::RecordingDiff;
    "check" => budgets::Check;
    "cache" => cache::Listing;
    "serve" => Serving;
    "query" => tenure_query::Rows;
    "dump" => capture::WrittenDump;
    "ps" => capture::Jvms;
    #[cfg(target_os = "linux")]
    "rss" => tenure_session::rss::ResidentMemory;
    #[cfg(target_os = "linux")]
    "watch" => tenure_session::watch::WatchEvent, heap::HeapDiff;
    "record" => recording::WrittenProfile;
    "export" => recording::WrittenProfile, heap::ExportedTables, heap::WrittenFlameGraph;
    #[cfg(target_os = "linux")]
    "agent" => tenure_session::record::WrittenAgent;
    "gc" => gc::GcReport;
    "symbolize" => symbolize::Annotations, symbolize::Addresses;
}

#[derive(Args)]
pub struct Schema {
    /// `error` is what any command prints for a failure [default: all, in one object by command]
    #[arg(value_parser = PossibleValuesParser::new(RESULTS.iter().map(|(name, _)| name)))]
    command: Option<String>,
}

impl Schema {
    pub fn run(self) -> Result<()> {
        let schemas = RESULTS.iter().map(|&(name, shapes)| (name.to_owned(), schema(name, shapes)));
        let mut all: serde_json::Map<_, _> = schemas.collect();
        let wanted = self.command.and_then(|command| all.remove(&command)).unwrap_or(all.into());
        Ok(writeln!(std::io::stdout(), "{wanted:#}")?)
    }
}

fn schema(command: &str, shapes: Shapes) -> serde_json::Value {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let shapes = shapes(&mut generator);
    serde_json::json!({
        "$schema": generator.settings().meta_schema,
        "title": format!("tenure {command}"),
        "anyOf": shapes,
        "$defs": generator.take_definitions(true),
    })
}

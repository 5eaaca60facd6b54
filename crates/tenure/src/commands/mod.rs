//! The command line, with a module for each command.

mod cache;
mod check;
mod diff;
mod dump;
mod examples;
mod export;
mod file;
mod gc;
mod histo;
mod loaders;
mod manual;
mod mcp;
mod objects;
mod properties;
mod ps;
mod query;
#[cfg(target_os = "linux")]
mod record;
mod report;
mod roots;
#[cfg(target_os = "linux")]
mod rss;
mod schema;
mod serve;
mod show;
mod symbolize;
mod threads;
mod top;
#[cfg(target_os = "linux")]
mod watch;
mod why;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use tenure_session::Session;
use tenure_session::cache::Cache;

use crate::output::Terminal;

/// Tells where a JVM's memory went: what is there, who holds it, who allocated it.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    override_usage = "tenure [OPTIONS] <COMMAND>\n       tenure FILE    (the same as `tenure report FILE`)"
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    pub global: Global,
}

/// Options that every command takes.
#[derive(Args)]
#[command(next_help_heading = "General options")]
pub struct Global {
    /// Print the result as JSON, with sizes in bytes
    #[arg(long, global = true)]
    pub json: bool,
    /// Keep indexes and temporary dumps here [default: the user's cache folder]
    #[arg(long, global = true, value_name = "DIR", env = "TENURE_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
    /// Use nothing from the cache and leave nothing in it
    #[arg(long, global = true)]
    no_cache: bool,
}

impl Global {
    pub fn session(&self) -> Session {
        Session { cache_dir: self.cache_dir.clone(), no_cache: self.no_cache, user: &Terminal }
    }

    /// Text lists `usual` rows, and JSON all, unless the user names a limit.
    fn rows(&self, limit: Option<usize>, usual: usize) -> usize {
        limit.unwrap_or(if self.json { usize::MAX } else { usual })
    }
}

#[derive(Subcommand)]
enum Command {
    /// Tell what fills the heap and who holds it; or sum up a recording
    Report(report::Report),
    /// Count the instances and bytes of every class
    Histo(histo::Histo),
    /// List the objects that retain most: the dominator tree
    Top(top::Top),
    /// Print one object, array or collection, and what refers to it
    Show(show::Show),
    /// Print the paths from GC roots that keep objects alive
    Why(why::Why),
    /// List or group any set of objects: by class, referrer, dominator, holder, size, fill or value
    #[command(after_help = tenure_analysis::sets::REFERENCE)]
    Objects(objects::Objects),
    /// Print the class loaders as a tree, and the classes that several define
    Loaders(loaders::Loaders),
    /// Count the GC roots by kind, and the soft, weak, final and phantom references
    Roots(roots::Roots),
    /// Print the system properties and the JVM's flags
    Properties(properties::Properties),
    /// Print the threads' stacks, and what each frame holds
    Threads(threads::Threads),
    /// Tell what grew between heaps or between two recordings, and under which holder
    Diff(diff::Diff),
    /// Fail if a heap has too many instances of a class, or a holder retains too much
    Check(check::Check),
    /// List or remove what tenure keeps on disk
    #[command(subcommand)]
    Cache(cache::CacheCommand),
    /// Explore heaps, recordings and GC logs in a browser
    Serve(serve::Serve),
    /// Ask a heap anything, in SQL
    #[command(after_help = tenure_query::REFERENCE)]
    Query(query::Query),
    /// Write the heap of a JVM or a core as HPROF, or redact or compress a dump
    Dump(dump::Dump),
    /// List the JVMs on this host, those in containers too
    Ps(ps::Ps),
    /// Tell where the resident memory of a JVM is, beside its container's limit
    #[cfg(target_os = "linux")]
    Rss(rss::Rss),
    /// Record a JVM's memory, and save evidence when it grows, pauses for long or nears its limit
    #[cfg(target_os = "linux")]
    Watch(watch::Watch),
    /// Record who allocates, with Java and C frames together
    #[cfg(target_os = "linux")]
    Record(record::Record),
    /// Turn a recording or a heap into a flame graph, collapsed stacks or pprof; or a heap into Parquet
    Export(export::Export),
    /// Write out the agent's library, for -agentpath
    #[cfg(target_os = "linux")]
    #[command(after_help = record::AGENT_HELP)]
    Agent(record::WriteAgent),
    /// Show pauses over time from a GC log or a recording, and when they changed
    Gc(gc::Gc),
    /// Add source lines to a crash log or a native memory report, or stand in for addr2line
    Symbolize(symbolize::Symbolize),
    /// Serve these commands to a coding agent, over the Model Context Protocol
    Mcp(mcp::Mcp),
    /// Print the JSON Schema of a command's result
    Schema(schema::Schema),
    #[command(flatten)]
    Manual(manual::Command),
}

impl Cli {
    pub fn definition() -> clap::Command {
        Cli::command().mut_subcommands(examples::add_to)
    }

    /// `arguments` start with the program's name.
    pub fn parse_all(mut arguments: Vec<OsString>) -> Result<Cli, clap::Error> {
        let definition = Cli::definition();
        let own = arguments.get(1..).unwrap_or_default();
        let names_command =
            own.iter().any(|it| it == "help" || definition.find_subcommand(it).is_some());
        let is_file = |word: &OsString| {
            let (path, text) = (Path::new(word), word.to_string_lossy());
            !text.starts_with('-') && (path.exists() || text.contains(['.', '/']))
        };
        if !names_command && own.iter().any(is_file) {
            arguments.insert(1, "report".into());
        }
        Cli::from_arg_matches(&definition.try_get_matches_from(arguments)?)
    }

    pub fn run(self) -> Result<ExitCode> {
        let global = &self.global;
        if let (false, Ok(cache)) = (global.no_cache, Cache::locate(&global.session())) {
            cache.expire_dumps(std::env::args_os().skip(1).map(PathBuf::from));
        }
        match self.command {
            Command::Report(command) => command.run(global),
            Command::Histo(command) => command.run(global),
            Command::Top(command) => command.run(global),
            Command::Show(command) => command.run(global),
            Command::Why(command) => command.run(global),
            Command::Objects(command) => command.run(global),
            Command::Loaders(command) => command.run(global),
            Command::Roots(command) => command.run(global),
            Command::Properties(command) => command.run(global),
            Command::Threads(command) => command.run(global),
            Command::Cache(command) => command.run(global),
            Command::Serve(command) => command.run(global),
            Command::Query(command) => command.run(global),
            Command::Dump(command) => command.run(global),
            Command::Ps(command) => command.run(global),
            Command::Export(command) => command.run(global),
            Command::Gc(command) => command.run(global),
            Command::Symbolize(command) => command.run(global),
            Command::Mcp(command) => command.run(global),
            Command::Diff(command) => return command.run(global),
            Command::Check(command) => return command.run(global),
            #[cfg(target_os = "linux")]
            Command::Rss(command) => command.run(global),
            #[cfg(target_os = "linux")]
            Command::Watch(command) => return command.run(global),
            #[cfg(target_os = "linux")]
            Command::Record(command) => return command.run(global),
            #[cfg(target_os = "linux")]
            Command::Agent(command) => command.run(global),
            Command::Schema(command) => command.run(),
            Command::Manual(command) => command.run(),
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

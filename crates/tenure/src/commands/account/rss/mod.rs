//! `tenure rss`

mod text;

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use tenure_account::{Account, Target};
use tenure_files::{Content, Destination};

use super::args::RssArgs;
use super::series;
use crate::commands::Global;
use crate::commands::capture::{Source, work_folder};
use crate::exit::UsageError;
use crate::output::{self, Caveats};

/// A JVM that fails to be read this often in a row will not be read again.
const MOST_FAILURES: u32 = 5;

#[derive(Serialize)]
struct Statement {
    /// Neither is known for a core.
    time: Option<String>,
    pid: Option<u32>,
    #[serde(flatten)]
    account: Account,
}

impl Statement {
    fn new(pid: Option<u32>, mut account: Account, limit: usize) -> Statement {
        account.parts.iter_mut().for_each(|part| part.files.truncate(limit));
        account.cgroup.iter_mut().for_each(|cgroup| cgroup.other_processes.truncate(limit));
        Statement { time: pid.map(|_| series::now()), pid, account }
    }

    fn caveats(&self) -> Caveats {
        Caveats { partial: self.account.partial, warnings: self.account.warnings.clone() }
    }
}

pub fn run(args: &RssArgs, global: &Global) -> Result<()> {
    let (pid, account) = match (Source::of(&args.source), args.every) {
        (Source::Pid(pid), Some(interval)) => return follow(pid, interval, args),
        (Source::Pid(pid), None) => (Some(pid), Target::find(pid)?.account()?),
        (Source::Core(_), Some(_)) => {
            bail!(UsageError("--every is for a running JVM, and SOURCE is a core".into()))
        }
        (Source::Core(path), None) => (None, of_core(path, args, global)?),
        (Source::Other(path), _) => {
            File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            bail!("{} is not a core file; name a pid, or a core of the JVM", path.display())
        }
    };
    let statement = Statement::new(pid, account, args.limit);
    output::print(global, &statement, &statement.caveats(), |statement| {
        text::describe(&statement.account, pid, args.limit)
    })
}

fn of_core(path: &Path, args: &RssArgs, global: &Global) -> Result<Account> {
    let scratch = work_folder(global).unwrap_or_else(|_| std::env::temp_dir());
    Ok(Account::of_core(path, args.sysroot.as_deref(), &scratch)?)
}

fn follow(pid: u32, interval: Duration, args: &RssArgs) -> Result<()> {
    let destination = output::destination(args.output.as_deref(), Content::Series, &[])?;
    let target = Target::find(pid)?;
    let mut file = destination.as_ref().map(Destination::append).transpose()?;
    let mut failures_left = 0;
    loop {
        let start = Instant::now();
        let account = target.account();
        // An account that the JVM's end cut short would be the last line, and wrong.
        if !target.is_alive() {
            output::tell(&format!("JVM {pid} has ended."));
            return Ok(());
        }
        match account {
            Ok(account) => {
                let statement = Statement::new(Some(pid), account, args.limit);
                match &mut file {
                    Some(file) => series::append_line(file, &statement, &statement.caveats()),
                    None => {
                        series::write_line(&mut std::io::stdout(), &statement, &statement.caveats())
                    }
                }?;
                failures_left = MOST_FAILURES - 1;
            }
            Err(error) if failures_left == 0 => return Err(error.into()),
            Err(error) => {
                output::warn(&format!("a line is left out: {:#}", anyhow::Error::from(error)));
                failures_left -= 1;
            }
        }
        series::wait(start, interval, || target.is_alive());
    }
}

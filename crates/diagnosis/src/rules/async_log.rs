//! Log events that queue up in an asynchronous appender of Logback or Log4j.

use tenure_analysis::names::simple;
use tenure_words::{count, counted};

use super::{Evidence, Rule, Verdict};
use crate::threads::doing;
use crate::wording::extended;

pub struct AsyncLog;

impl Rule for AsyncLog {
    fn name(&self) -> &'static str {
        "async_log"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let appenders = ["logback.core.AsyncAppenderBase", "log4j.core.appender.AsyncAppender"];
        let appender = appenders.into_iter().find_map(|class| evidence.around(class))?;
        let in_field =
            |names: &[&str]| names.iter().find_map(|name| evidence.field(appender, name));
        in_field(&["blockingQueue", "queue"]).filter(|&queue| queue == evidence.container())?;
        let events = counted(evidence.suspect.entries?, "log event", "log events");
        let name = evidence.text(appender, "name");
        let name = name
            .as_ref()
            .and_then(|it| it.shown())
            .map(|it| format!(" \"{it}\""))
            .unwrap_or_default();
        let size = count(evidence.number(appender, "queueSize")? as u64);
        let worker = Vec::from_iter(in_field(&["worker", "dispatcher", "thread"]));
        let doing =
            doing(evidence.inspector, &worker).map(|it| format!(", and {it}")).unwrap_or_default();
        let verdict = Verdict::new(
            format!("Its queue takes {size} events{doing}."),
            "Lower its queue size, and find why the appender behind it is slow.",
        );
        let class = simple(&evidence.inspector.label(appender));
        Some(verdict.headed(extended(format!("{events} are queued in the {class}"), [Some(name)])))
    }
}

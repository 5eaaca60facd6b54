//! What is known about libraries, and about kinds of leak: a rule to a file.
//!
//! A rule probes fields, never versions, and stays silent when it is unsure.

mod async_log;
mod blocked_threads;
mod caffeine;
mod cancelled_tasks;
mod class_loader;
mod client_per_call;
mod delete_on_exit;
mod direct_buffers;
mod evidence;
mod executor;
mod finalizer;
mod futures;
mod guava;
mod hibernate_plans;
mod hibernate_session;
mod http_sessions;
mod jointly_held;
mod keys_without_equals;
mod micrometer;
mod netty;
mod thread_local;
mod weak_hash_map;
mod weakly_held;

pub use self::evidence::Evidence;
use crate::Finding;

trait Rule {
    /// As `findings[].rule` has it.
    fn name(&self) -> &'static str;

    fn examine(&self, evidence: &Evidence) -> Option<Verdict>;
}

/// The first that has a headline gives the suspect its own.
const RULES: [&dyn Rule; 22] = [
    &cancelled_tasks::CancelledTasks,
    &executor::Executor,
    &futures::Futures,
    &micrometer::Micrometer,
    &hibernate_session::HibernateSession,
    &hibernate_plans::HibernatePlans,
    &guava::Guava,
    &caffeine::Caffeine,
    &async_log::AsyncLog,
    &http_sessions::HttpSessions,
    &netty::Netty,
    &direct_buffers::DirectBuffers,
    &client_per_call::ClientPerCall,
    &blocked_threads::BlockedThreads,
    &delete_on_exit::DeleteOnExit,
    &keys_without_equals::KeysWithoutEquals,
    &weak_hash_map::WeakHashMap,
    &class_loader::ClassLoader,
    &thread_local::ThreadLocal,
    &finalizer::Finalizer,
    &jointly_held::JointlyHeld,
    &weakly_held::WeaklyHeld,
];

pub struct Verdict {
    pub headline: Option<String>,
    /// Where the rule knows better what to count.
    pub entries: Option<u64>,
    text: String,
    advice: String,
    /// It is bounded, or meant to be this large.
    pub is_by_design: bool,
}

impl Verdict {
    fn new(text: impl Into<String>, advice: impl Into<String>) -> Verdict {
        Verdict {
            headline: None,
            entries: None,
            text: text.into(),
            advice: advice.into(),
            is_by_design: false,
        }
    }

    fn headed(self, headline: String) -> Verdict {
        Verdict { headline: Some(headline), ..self }
    }

    fn counting(self, entries: u64) -> Verdict {
        Verdict { entries: Some(entries), ..self }
    }

    fn by_design(self) -> Verdict {
        Verdict { is_by_design: true, ..self }
    }

    pub fn finding(self, rule: &'static str) -> Finding {
        Finding { rule, text: self.text, advice: self.advice }
    }
}

pub fn apply(evidence: &Evidence) -> Vec<(&'static str, Verdict)> {
    RULES.iter().filter_map(|rule| Some((rule.name(), rule.examine(evidence)?))).collect()
}

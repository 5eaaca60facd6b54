//! The HTTP sessions of Tomcat or Jetty.

use std::time::Duration;

use tenure_analysis::names::simple;
use tenure_words::counted;

use super::{Evidence, Rule, Verdict};
use crate::commonest;

const ASKED: usize = 100;

pub struct HttpSessions;

impl Rule for HttpSessions {
    fn name(&self) -> &'static str {
        "http_sessions"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let managers = ["catalina.session.ManagerBase", "session.DefaultSessionCache"];
        let manager = managers.into_iter().find_map(|class| evidence.around(class))?;
        let map =
            ["sessions", "_sessions"].into_iter().find_map(|name| evidence.field(manager, name))?;
        let all = evidence.inspector.size(map)?;
        let entries = evidence.inspector.entries(map).take(ASKED);
        let sessions: Vec<_> = entries.filter_map(|entry| entry.value.object()).collect();
        let timeout = |&session: &_| {
            let of_jetty = || {
                Some(
                    evidence.number(evidence.field(session, "_sessionData")?, "_maxInactiveMs")?
                        / 1000,
                )
            };
            evidence.number(session, "maxInactiveInterval").or_else(of_jetty)
        };
        let lifetime = match commonest(sessions.iter().filter_map(timeout))? {
            (..=0, _) => "They never time out".to_owned(),
            (seconds, _) => {
                format!(
                    "They time out after {}",
                    humantime::format_duration(Duration::from_secs(seconds as u64))
                )
            }
        };
        let verdict = Verdict::new(
            format!("{lifetime}."),
            "Shorten the timeout, keep less in a session, and make none for clients without cookies.",
        );
        Some(verdict.counting(all).headed(format!(
            "the server's {} keeps {}",
            simple(&evidence.inspector.label(manager)),
            counted(all, "HTTP session", "HTTP sessions")
        )))
    }
}

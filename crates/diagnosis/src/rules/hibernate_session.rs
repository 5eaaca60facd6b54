//! A Hibernate session that keeps every entity it has seen.

use tenure_analysis::names::simple;
use tenure_words::counted;

use super::{Evidence, Rule, Verdict};
use crate::wording::extended;

pub struct HibernateSession;

impl Rule for HibernateSession {
    fn name(&self) -> &'static str {
        "hibernate_session"
    }

    fn examine(&self, evidence: &Evidence) -> Option<Verdict> {
        let context = evidence.around("org.hibernate.engine.internal.StatefulPersistenceContext");
        let of_session = || {
            evidence
                .field(evidence.around("org.hibernate.internal.SessionImpl")?, "persistenceContext")
        };
        let by_key = evidence.field(context.or_else(of_session)?, "entitiesByKey")?;
        let size = evidence.inspector.size(by_key)?;
        let entities = counted(size, "entity", "entities");
        let entity = evidence.contents.entry.filter(|&it| evidence.diagnosis.is_own(it));
        let class = entity.map(|it| format!(", such as {}", simple(&evidence.inspector.label(it))));
        let verdict = Verdict::new(
            "A session keeps each entity that it loaded or saved, with a snapshot; flush() lets go of none.",
            "Call clear() after each flush(), or use a StatelessSession for batch work.",
        );
        Some(verdict.counting(size).headed(extended(
            format!("{} has a Hibernate session with {entities}", evidence.subject),
            [class],
        )))
    }
}

//! The sampled objects that were still alive when the recording was written.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_jfr::Value;

use super::Timed;
use super::names::{Names, source_name};
use crate::Frame;
use crate::recording::Index;

/// The JVM keeps a hundred steps at each end of a path. More can only be a loop in a damaged file.
const MAX_STEPS: usize = 256;
/// The JVM keeps 256 samples unless it is told otherwise, and async-profiler 1,024.
const MAX_OBJECTS: usize = 100_000;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OldObject {
    pub class: String,
    pub age_s: f64,
    /// Older JDKs do not record it.
    pub bytes: Option<u64>,
    /// The application's innermost frame in `stack`, if it has one.
    pub origin: Option<Frame>,
    /// Where it was allocated, innermost first.
    pub stack: Vec<Frame>,
    /// `None` unless the recording was written with `path-to-gc-roots=true`.
    pub path: Option<OldObjectPath>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OldObjectPath {
    /// In the JVM's words.
    pub root: String,
    /// More about the root, such as the name of its thread.
    pub description: Option<String>,
    /// From the root down to the object.
    pub steps: Vec<OldObjectStep>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OldObjectStep {
    /// For a class object, the class that it stands for.
    pub class: String,
    pub is_class_object: bool,
    /// How the step before holds this one: a field, `[7]`, or `<root>`.
    pub via: String,
    /// Of a collection.
    pub size: Option<u64>,
    /// The JVM left out this many steps before this one.
    pub skipped: u64,
}

#[derive(Default)]
pub(super) struct OldObjects {
    /// Each dump of a running recording adds a batch. Only the last tells what is still alive.
    batch_ticks: u64,
    objects: Vec<(OldObject, Index)>,
}

impl OldObjects {
    pub fn add(&mut self, event: Value, timed: Timed, names: &mut Names) -> Option<()> {
        let ticks = event.number("startTime")?;
        if ticks > self.batch_ticks {
            self.batch_ticks = ticks;
            self.objects.clear();
        } else if ticks < self.batch_ticks {
            return Some(());
        }
        let object = event.get("object");
        let class = object.and_then(|it| source_name(it.get("type")?));
        let path = object.zip(event.get("root")).and_then(|(object, root)| path(object, root));
        self.push(event, timed, names, class, event.number("objectSize"), path)
    }

    /// async-profiler's event, which has no path.
    pub fn add_live(&mut self, event: Value, timed: Timed, names: &mut Names) -> Option<()> {
        let class = event.get("objectClass").and_then(source_name);
        self.push(event, timed, names, class, event.number("allocationSize"), None)
    }

    fn push(
        &mut self,
        event: Value,
        timed: Timed,
        names: &mut Names,
        class: Option<String>,
        bytes: Option<u64>,
        path: Option<OldObjectPath>,
    ) -> Option<()> {
        let ticks = event.number("startTime")?.saturating_sub(event.number("allocationTime")?);
        let age = timed.chunk.timespan(ticks);
        let class = class.unwrap_or_else(|| "[unknown]".to_owned());
        let object = OldObject {
            class,
            age_s: age.as_secs_f64(),
            bytes,
            origin: None,
            stack: Vec::new(),
            path,
        };
        let stack = names.stack(timed.chunk, event.constant("stackTrace"));
        (self.objects.len() < MAX_OBJECTS).then(|| self.objects.push((object, stack)))
    }

    /// The oldest first.
    pub fn finish(self, names: &Names) -> Vec<OldObject> {
        let with_stack = |(object, stack)| {
            let stack = names.innermost_first(stack);
            OldObject { origin: crate::origin(&stack).cloned(), stack, ..object }
        };
        let mut objects: Vec<_> = self.objects.into_iter().map(with_stack).collect();
        objects.sort_by(|one, other| other.age_s.total_cmp(&one.age_s));
        objects
    }
}

fn path(object: Value, root: Value) -> Option<OldObjectPath> {
    let chain = std::iter::successors(Some(object), |it| it.get("referrer")?.get("object"));
    let mut steps = chain.take(MAX_STEPS).map(step).collect::<Option<Vec<_>>>()?;
    steps.reverse();
    let text = |field| root.text(field).filter(|part| !part.is_empty() && part != "<unknown>");
    let parts: Vec<_> = ["system", "type"].into_iter().filter_map(text).collect();
    let description = text("description").map(|it| it.into_owned());
    Some(OldObjectPath { root: parts.join(", "), description, steps })
}

fn step(object: Value) -> Option<OldObjectStep> {
    let description = object.text("description").unwrap_or_default();
    let stands_for = description.strip_prefix("Class Name: ").map(crate::frame::class_name);
    let reference = object.get("referrer");
    let via = reference.map(|reference| {
        let field = || Some(reference.get("field")?.text("name")?.into_owned());
        let element = || Some(format!("[{}]", reference.get("array")?.number("index")?));
        field().or_else(element).unwrap_or_else(|| "<implied>".to_owned())
    });
    Some(OldObjectStep {
        is_class_object: stands_for.is_some(),
        class: stands_for.or_else(|| source_name(object.get("type")?))?,
        via: via.unwrap_or_else(|| "<root>".to_owned()),
        size: description.strip_prefix("Size: ").and_then(|size| size.parse().ok()),
        skipped: reference.and_then(|it| it.number("skip")).unwrap_or(0),
    })
}

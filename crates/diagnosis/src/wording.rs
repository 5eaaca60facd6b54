//! A suspect in words, where no rule has better ones.

use itertools::Itertools;
use tenure_analysis::names::{simple, simple_member};
use tenure_analysis::{Role, Root, Via};
use tenure_heap::{InferredRoot, Object, RootKind};
use tenure_words::{bytes, count, counted, listed};

use crate::growth::{Holder, MAX_DISTANCE};
use crate::owners::{Owner, OwnerName};
use crate::piles::Pile;
use crate::rules::Evidence;
use crate::threads::{activity, place};
use crate::{Diagnosis, Kind, Suspect};

/// With its number, size and share before it, a headline then has at most 120 columns.
const MAX_HEADLINE_CHARS: usize = 92;

pub fn fitted(headline: String) -> String {
    match headline.char_indices().nth(MAX_HEADLINE_CHARS - 1) {
        Some((end, _)) if headline.chars().count() > MAX_HEADLINE_CHARS => {
            format!("{}…", &headline[..end])
        }
        _ => headline,
    }
}

/// Adds each clause for which there is room.
pub fn extended(mut headline: String, clauses: impl IntoIterator<Item = Option<String>>) -> String {
    for clause in clauses.into_iter().flatten() {
        if headline.chars().count() + clause.chars().count() <= MAX_HEADLINE_CHARS {
            headline += &clause;
        }
    }
    headline
}

/// Who has the pile, as the subject of a sentence.
pub fn subject(pile: &Pile, suspect: &Suspect) -> String {
    let short = |field: &dyn ToString| simple_member(&field.to_string());
    match (&pile.holder, pile.owner.as_ref().map(|owner| owner.name)) {
        (Holder::ThreadLocal(Some(field)), _) => format!("the ThreadLocal {}", short(field)),
        (Holder::ThreadLocal(None), _) => "a ThreadLocal that no field holds".to_owned(),
        (Holder::ClassValue(Some(field)), _) => format!("the ClassValue {}", short(field)),
        (_, Some(OwnerName::Field(field))) => short(&field),
        (_, Some(OwnerName::Method(method))) | (&Holder::Local(Some(method), _), _) => {
            format!("a local of {}", short(&method))
        }
        (Holder::Field(field), _) if !field.name.starts_with('<') => short(field),
        _ if suspect.holder.contains(' ') => suspect.holder.clone(),
        _ => short(&suspect.holder),
    }
}

pub fn headline(evidence: &Evidence) -> String {
    let Evidence { diagnosis, pile, suspect, contents, subject, .. } = *evidence;
    let class = |object| simple(&diagnosis.inspector.label(object));
    let container = contents.containers[0];
    if let Holder::Threads(family) = pile.holder {
        return of_threads(diagnosis, family);
    } else if let Some(loaders) = &suspect.loaders {
        let (copies, class) = (count(loaders.count), simple(&loaders.class));
        let by = if pile.owner.is_some() {
            subject
        } else {
            suspect.route.last().map_or(subject, |it| it)
        };
        let classes = format!(", with {}", counted(loaders.classes, "class", "classes"));
        return extended(format!("{by} keeps {copies} × {class}"), [Some(classes)]);
    }
    let several = contents.containers.len() as u64;
    let what = match (suspect.entries, contents.entry) {
        _ if suspect.kind == Kind::DirectBuffers => {
            format!("{} of direct buffers", bytes(suspect.outside_heap))
        }
        (Some(entries), Some(entry)) if !contents.is_stated => {
            format!("{} × {}", count(entries), class(entry))
        }
        (Some(entries), _) => match contents.nested {
            Some(nested) => {
                format!("{} collections with {} entries", count(entries), count(nested))
            }
            None => counted(entries, "entry", "entries"),
        },
        (None, _) if several > 1 => format!("{} × {}", count(several), class(container)),
        (None, _) => match diagnosis.inspector.size_of(container) {
            Some(length) => format!("one {} of {} elements", class(container), count(length)),
            None => format!("one {}", class(container)),
        },
    };
    let own_sharers = pile.sharers.iter().filter(|field| field.is_own);
    let (start, spread) = match pile.holder {
        Holder::Finalizer => (format!("{what} wait for finalize()"), None),
        Holder::Inferred(InferredRoot::VirtualThread) => {
            (format!("the stacks of parked virtual threads (inferred) hold {what}"), None)
        }
        Holder::Root(RootKind::JniGlobal, _) if pile.heads.len() > 1 => {
            (format!("{} JNI global references hold {what}", count(pile.heads.len() as u64)), None)
        }
        Holder::ThreadLocal(_) => {
            let threads = counted(pile.heads.len() as u64, "thread", "threads");
            (format!("{subject} has {what}"), Some(format!(" in {threads}")))
        }
        _ if suspect.kind == Kind::JointlyHeld && pile.shared.is_none() => {
            let others = own_sharers.map(|field| simple_member(&field.to_string()));
            let all = std::iter::once(subject.to_owned()).chain(others).collect_vec();
            (format!("{} share {what}", listed(&all)), None)
        }
        _ => {
            let is_spread = several > 1 && contents.is_stated;
            let is_wrapped = |owner: &Owner| owner.distance > 0 && diagnosis.is_own(owner.way[1]);
            let is_far =
                pile.owner.as_ref().is_some_and(|it| it.distance > MAX_DISTANCE || is_wrapped(it));
            let inner = suspect.route.last().filter(|_| is_far).map(|field| format!(" in {field}"));
            (
                format!("{subject} has {what}"),
                is_spread
                    .then(|| format!(" in {} × {}", count(several), class(container)))
                    .or(inner),
            )
        }
    };
    let largest =
        suspect.by_field.first().filter(|it| it.is_own && 2 * it.retained >= suspect.retained);
    let mostly = largest.map(|field| format!(", mostly in {}", simple_member(&field.path)));
    let of_class = contents.entry.filter(|&it| {
        contents.is_stated && mostly.is_none() && !diagnosis.inspector.is_plumbing(it)
    });
    extended(start, [spread, mostly, of_class.map(|entry| format!(" of {}", class(entry)))])
}

fn of_threads(diagnosis: &Diagnosis, family: usize) -> String {
    let family = &diagnosis.families.all[family];
    let kind = if family.is_virtual { "virtual threads" } else { "threads" };
    let threads = format!("{} {kind}", count(family.threads.len() as u64));
    let name =
        family.name.shown().filter(|name| *name != "#").map(|name| format!(" named \"{name}\""));
    match family.frame {
        Some(frame) => {
            let activity = activity(diagnosis.inspector, family.threads[0]);
            extended(
                format!("{threads} are {activity} in {}", place(frame)),
                [name.map(|it| format!(",{it}"))],
            )
        }
        None => {
            let runs = family.runs.map(|class| format!(", each with its own {}", simple(class)));
            extended(threads + &name.unwrap_or_default(), [runs])
        }
    }
}

impl<'h> Diagnosis<'_, 'h> {
    /// The root or the last static field, the application's fields, and the last field of a library.
    pub fn route(&self, pile: &Pile<'_, 'h>, way: &[Object], root: &Root) -> Vec<String> {
        const MAX_PLACES: usize = 200;
        let stale = self.loaders.first_stale(way).map_or(way.len(), |(place, _)| place + 1);
        let way = &way[..stale.min(MAX_PLACES)];
        let first = self.first_place(&way[..way.len() - 1]);
        let links = way.windows(2).skip(first.saturating_sub(1));
        let links = links.filter(|pair| !self.inspector.is_plumbing(pair[0]));
        let fields = links.filter_map(|pair| self.field(pair[0], pair[1])).dedup().collect_vec();
        let is_telling = |&(place, field): &(usize, &crate::growth::Field)| {
            field.is_own
                || field.is_static
                || place + 1 == fields.len()
                || pile.holder == Holder::Field(*field)
        };
        let steps = fields.iter().enumerate().filter(is_telling).map(|(_, field)| {
            let name = simple_member(&field.to_string());
            if field.is_static { format!("static {name}") } else { name }
        });
        let start = match *way {
            _ if first > 0 => None,
            [thread, local, ..] if matches!(self.via(thread, local), Via::Local(..)) => {
                let frame = self.frame_holding(thread, local);
                Some(
                    frame
                        .map_or(root.description.clone(), |it| format!("a local of {}", place(it))),
                )
            }
            _ => Some(root.description.clone()),
        };
        let slot = match &pile.holder {
            Holder::ThreadLocal(Some(field)) => Some(simple_member(&field.to_string())),
            _ => None,
        };
        let is_thread = self.inspector.role(way[0]) == Role::Thread && slot.is_some();
        let steps = steps.filter(|step| !is_thread || !step.starts_with("Thread."));
        start.into_iter().chain(slot).chain(steps).collect()
    }
}

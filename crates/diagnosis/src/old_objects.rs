//! The holders of the old objects that JFR sampled, from their paths alone.
//!
//! As in a heap, a sample piles up in the largest collection on its path, and the owner is the
//! application's field that is nearest above that.

use itertools::Itertools;
use schemars::JsonSchema;
use serde::Serialize;
use tenure_analysis::names::{is_lambda, is_synthetic_field, package, simple, simple_member};
use tenure_analysis::{Application, is_plumbing_name};
use tenure_profile::{Frame, FrameKind, OldObject, OldObjectPath, OldObjectStep, Origin};
use tenure_words::{count, counted};

use crate::{Finding, commonest};

/// A holder needs so many samples, and this part of all.
const MIN_SAMPLES: usize = 3;
const MIN_PART: usize = 10;
/// What was filled at one time is a table or a cache. A leak has objects of all ages.
const MIN_SPREAD_OF_AGES: f64 = 0.5;
/// Paths are more alike than this near their roots, so a chain of one class this long is a list.
const MIN_CHAIN: u64 = 8;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OldObjectSuspect {
    pub headline: String,
    /// The application's field that holds the samples. Without paths, the method that allocated them.
    pub owner: Option<String>,
    /// The size of the collection that they are in, where JFR tells it.
    pub entries: Option<u64>,
    pub findings: Vec<Finding>,
    pub samples: u64,
    /// The commonest among them.
    pub class: String,
    pub oldest_s: f64,
    pub newest_s: f64,
    pub allocated_at: Origin,
    /// Of one of them.
    pub path: Option<OldObjectPath>,
}

/// Who keeps a sample.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Keeper {
    OwnField(String),
    /// A library's field, or a root.
    Other(String),
    /// There is no path, so like samples go by the method that allocated them.
    Allocator(String),
    Class(String),
}

/// `packages` are the application's, or none to have them guessed.
pub fn old_object_suspects(objects: &[OldObject], packages: &[String]) -> Vec<OldObjectSuspect> {
    let steps = objects.iter().flat_map(|it| &it.path).flat_map(|path| &path.steps);
    let frames = objects.iter().flat_map(|it| &it.stack).filter(|it| it.kind == FrameKind::Java);
    let application = match packages {
        [] => Application::among(
            steps.map(|it| &*it.class).chain(frames.map(|it| package(&it.function))),
        ),
        named => Application::of_packages(named),
    };
    let oldest_s = objects.iter().map(|object| object.age_s).fold(0.0, f64::max);
    let groups = objects.iter().into_group_map_by(|object| keeper(object, &application));
    let groups =
        groups.into_iter().filter(|(_, it)| it.len() >= MIN_SAMPLES.max(objects.len() / MIN_PART));
    groups
        .sorted_by(|one, other| other.1.len().cmp(&one.1.len()).then_with(|| one.0.cmp(&other.0)))
        .filter_map(|(keeper, group)| {
            describe(keeper, &group, (objects.len(), oldest_s), &application)
        })
        .collect()
}

fn own_frame<'a>(stack: &'a [Frame], application: &Application) -> Option<&'a Frame> {
    stack
        .iter()
        .find(|it| it.kind == FrameKind::Java && application.has_class(package(&it.function)))
}

/// The place on a path where like objects pile up: its largest collection, array or chain.
fn container(steps: &[OldObjectStep]) -> usize {
    // The way to a class says nothing about what its static fields hold.
    let start = steps.iter().rposition(|step| step.is_class_object).map_or(0, |class| class + 1);
    let breadth = |place: usize| {
        let run = steps[place..].iter().take_while(|it| it.class == steps[place].class);
        let chain = Some(run.map(|it| 1 + it.skipped).sum()).filter(|&length| length >= MIN_CHAIN);
        steps[place].size.or(chain).unwrap_or(0)
    };
    // Of equals, `max_by_key` takes the last, which is the sample itself where nothing stands out.
    (start..steps.len())
        .max_by_key(|&place| breadth(place))
        .unwrap_or(steps.len().saturating_sub(1))
}

fn keeper(object: &OldObject, application: &Application) -> Keeper {
    let Some(OldObjectPath { root, steps, .. }) = &object.path else {
        let frame = own_frame(&object.stack, application).map(|it| it.function.clone());
        return frame.map_or_else(|| Keeper::Class(object.class.clone()), Keeper::Allocator);
    };
    let way = steps.get(..=container(steps)).unwrap_or_default();
    let start = way.iter().rposition(|step| step.is_class_object).unwrap_or(0);
    let fields = way[start..].windows(2).rev().filter(|pair| !pair[1].via.starts_with(['[', '<']));
    let mut fields =
        fields.filter(|it| !is_synthetic_field(&it[1].via) && !is_lambda(&it[0].class));
    let name = |pair: &[OldObjectStep]| format!("{}.{}", pair[0].class, pair[1].via);
    let own = fields.clone().find(|pair| application.has_class(&pair[0].class));
    own.map(|pair| Keeper::OwnField(name(pair))).unwrap_or_else(|| {
        let field =
            fields.find(|pair| pair[0].is_class_object || !is_plumbing_name(&pair[0].class));
        Keeper::Other(field.map_or_else(|| format!("a root ({root})"), name))
    })
}

fn describe(
    keeper: Keeper,
    group: &[&OldObject],
    (total, oldest_of_all_s): (usize, f64),
    application: &Application,
) -> Option<OldObjectSuspect> {
    let (class, _) = commonest(group.iter().map(|object| &object.class))?;
    let like = group.iter().filter(|object| object.class == *class);
    let (stack, _) = commonest(like.clone().map(|object| &object.stack))?;
    let path = like.clone().next()?.path.clone();
    let entries = path.as_ref().and_then(|it| it.steps.get(container(&it.steps))?.size);
    let (newest_s, oldest_s) = group.iter().map(|object| object.age_s).minmax().into_option()?;
    let share = format!(
        "{} of {}",
        count(group.len() as u64),
        counted(total as u64, "sampled old object", "sampled old objects")
    );
    let size = entries
        .map(|it| format!(" has {}, and", counted(it, "entry", "entries")))
        .unwrap_or_default();
    let (headline, owner) = match &keeper {
        Keeper::OwnField(field) => {
            (format!("{}{size} holds {share}", simple_member(field)), Some(field))
        }
        Keeper::Other(holder) => (format!("{holder}{size} holds {share}"), None),
        Keeper::Allocator(method) => {
            (format!("{} allocated {share}", simple_member(method)), Some(method))
        }
        Keeper::Class(class) => (format!("{share} are {}", simple(class)), None),
    };
    let grows = (oldest_s - newest_s >= MIN_SPREAD_OF_AGES * oldest_of_all_s).then(|| Finding {
        rule: "all_ages",
        text: format!("They are from {newest_s:.1} to {oldest_s:.1} s old, so objects keep arriving and old ones stay."),
        advice: "Remove what is no longer needed, or bound it. A heap dump tells the size.".to_owned(),
    });
    let no_path = path.is_none().then(|| Finding {
        rule: "no_path",
        text: "The recording does not tell what holds them.".to_owned(),
        advice: "`jcmd PID JFR.dump path-to-gc-roots=true` adds that, with a pause.".to_owned(),
    });
    let frame = own_frame(stack, application).or(tenure_profile::origin(stack)).cloned();
    Some(OldObjectSuspect {
        headline,
        owner: owner.cloned(),
        entries,
        findings: grows.into_iter().chain(no_path).collect(),
        samples: group.len() as u64,
        class: class.clone(),
        oldest_s,
        newest_s,
        allocated_at: Origin { frame, stack: stack.clone() },
        path,
    })
}

//! Limits on a heap and on its growth, for tests and CI.

use schemars::JsonSchema;
use serde::Serialize;
use tenure_words::{bytes, count};

use crate::names::is_synthetic_field;
use crate::why::WhyQuestion;
use crate::{Inspector, Path, Question, TargetError, Window};

const MAX_HOLDERS: usize = 8;

/// A size, or a share of the heap.
#[derive(Clone, Copy, Debug)]
pub enum Allowance {
    Bytes(u64),
    Percent(f64),
}

impl Allowance {
    pub fn of(self, whole: u64) -> u64 {
        match self {
            Allowance::Bytes(bytes) => bytes,
            Allowance::Percent(percent) => (whole as f64 * percent / 100.0) as u64,
        }
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Budget {
    pub kind: BudgetKind,
    /// The class, the target or the holder.
    pub name: String,
    /// Instances, or else bytes.
    pub limit: u64,
    pub actual: i64,
    pub passed: bool,
    /// Of a budget that was not kept: the field or root that holds most, and the way to it.
    pub holder: Option<String>,
    pub path: Option<Path>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BudgetKind {
    Instances,
    Retained,
    Growth,
    HolderGrowth,
}

impl Budget {
    fn new(kind: BudgetKind, name: &str, limit: u64, actual: i64) -> Budget {
        let passed = u64::try_from(actual).ok().is_none_or(|actual| actual <= limit);
        Budget { kind, name: name.to_owned(), limit, actual, passed, holder: None, path: None }
    }

    pub fn sentence(&self) -> String {
        let (name, actual) = (&self.name, self.actual.max(0) as u64);
        let unit = if self.kind == BudgetKind::Instances { count } else { bytes };
        let fact = match self.kind {
            BudgetKind::Instances => format!("{name} has {} instances, which", count(actual)),
            BudgetKind::Retained => format!("{name} retains {}, which", bytes(actual)),
            BudgetKind::Growth => format!("The growth of {}", bytes(actual)),
            BudgetKind::HolderGrowth => format!("{name} grew by {}, which", bytes(actual)),
        };
        let side = if self.passed { "within" } else { "over" };
        let holder = self.holder.as_ref().filter(|&holder| holder != name);
        let holder = holder.map(|holder| format!(" Most is held by {holder}.")).unwrap_or_default();
        let path = self.path.as_ref().map(|path| format!(" Path: {path}")).unwrap_or_default();
        format!("{fact} is {side} the budget of {}.{holder}{path}", unit(self.limit))
    }
}

/// A percentage is of the earlier total.
#[derive(Clone, Copy, Default)]
pub struct GrowthBudgets {
    pub total: Option<Allowance>,
    pub each_holder: Option<Allowance>,
}

/// A holder in a heap, or a site in a recording.
pub struct Grown<'a> {
    pub name: String,
    pub growth: i64,
    pub path: Option<&'a Path>,
}

impl GrowthBudgets {
    pub fn is_any(self) -> bool {
        self.total.or(self.each_holder).is_some()
    }

    /// Has a row for each holder that is over its budget, or else for the one that grew most.
    pub fn check<'a>(
        self,
        before: u64,
        growth: i64,
        grown: impl Iterator<Item = Grown<'a>>,
    ) -> Vec<Budget> {
        let mut grown: Vec<_> = grown.collect();
        grown.sort_by_key(|it| std::cmp::Reverse(it.growth));
        let blamed = |budget: Budget, holder: Option<&Grown>| match holder {
            Some(it) if !budget.passed => {
                Budget { holder: Some(it.name.clone()), path: it.path.cloned(), ..budget }
            }
            _ => budget,
        };
        let total =
            self.total.map(|it| Budget::new(BudgetKind::Growth, "total", it.of(before), growth));
        let mut budgets = Vec::from_iter(total.map(|budget| blamed(budget, grown.first())));
        if let Some(limit) = self.each_holder.map(|it| it.of(before)) {
            let budget =
                |name: &str, growth| Budget::new(BudgetKind::HolderGrowth, name, limit, growth);
            let all = grown.iter().map(|it| blamed(budget(&it.name, it.growth), Some(it)));
            let listed = all.enumerate().filter(|(place, it)| *place == 0 || !it.passed);
            budgets.extend(listed.map(|(_, it)| it));
            budgets.extend(grown.is_empty().then(|| budget("any holder", 0)));
        }
        budgets
    }
}

pub struct CheckQuestion {
    /// By class.
    pub max_instances: Vec<(String, u64)>,
    /// By target. A percentage is of all that is reachable.
    pub max_retained: Vec<(String, Allowance)>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Check {
    pub budgets: Vec<Budget>,
}

impl Question for CheckQuestion {
    type Answer = Check;

    fn answer(&self, inspector: &Inspector, _: Window) -> Result<Check, TargetError> {
        let (heap, mut budgets) = (inspector.heap, Vec::new());
        for (name, limit) in &self.max_instances {
            let classes = inspector.classes(name)?;
            let count: u64 = classes.iter().map(|&class| heap.class_use(class).live.count).sum();
            budgets.push(Budget::new(BudgetKind::Instances, name, *limit, count as i64));
        }
        for (name, allowance) in &self.max_retained {
            let mut objects = inspector.objects(name)?.to_vec();
            objects.retain(|&object| heap.is_reachable(object));
            let retained = inspector.retained_by(&inspector.outermost(objects));
            let limit = allowance.of(heap.reachable_total());
            budgets.push(Budget::new(BudgetKind::Retained, name, limit, retained as i64));
        }
        for budget in budgets.iter_mut().filter(|budget| !budget.passed) {
            let why = WhyQuestion::about(&budget.name);
            budget.path = why.answer(inspector, Window::first(1))?.paths.pop().map(|it| it.path);
            let example = budget.path.as_ref().and_then(|path| heap.find(path.steps.last()?.id));
            // A lambda's or an inner class's own field is in nobody's source, so the one above it is named.
            let holders = std::iter::successors(example, |&it| heap.holder(it)).take(MAX_HOLDERS);
            let mut names = holders.map(|object| inspector.holder_name(object)).peekable();
            let nearest = names.peek().cloned();
            budget.holder = names
                .find(|name| !is_synthetic_field(name.rsplit('.').next().unwrap_or(name)))
                .or(nearest);
        }
        Ok(Check { budgets })
    }
}

//! The JNI ledger: references and copies that were not given back, and whether their objects move.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use tenure_recording::{HoldKind, LedgerTotals, WatchId};

use crate::pins::{PinSite, Sections};
use crate::recording::Index;
use crate::{Frame, Recording};

/// The most critical sections that show in [`Ledger::moves`].
const SAMPLED_PINS: usize = 32;

/// The ledger as the records give it.
#[derive(Default)]
pub(crate) struct Entries {
    /// By kind, stack and class.
    pub held: BTreeMap<(HoldKind, Index, Index), Balance>,
    pub older: BTreeMap<Index, u64>,
    pub totals: LedgerTotals,
    pub watched: BTreeMap<WatchId, Watched>,
    pub sections: Sections,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Balance {
    pub made: u64,
    pub count: u64,
    pub bytes: u64,
}

pub(crate) struct Watched {
    pub stack: Index,
    pub class: Index,
    pub collections: u64,
    pub moves: u64,
}

/// Counts are exact. Each list has its largest first.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Ledger {
    pub recorded: bool,
    pub global_ref_count: u64,
    pub weak_ref_count: u64,
    pub global_refs: Vec<Holding>,
    pub older_refs: OlderReferences,
    /// Of all the copies.
    pub copy_bytes: u64,
    pub copies: Vec<Holding>,
    pub pins: Vec<PinSite>,
    pub moves: Vec<Movement>,
    /// References, copies and critical sections that the agent had no room for.
    pub untracked: u64,
}

/// The references or copies that one stack made, and that are still there.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Holding {
    pub count: u64,
    /// With those that were given back.
    pub made: u64,
    pub weak: bool,
    /// Of copies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    pub classes: Vec<ClassCount>,
    /// Innermost first.
    pub stack: Vec<Frame>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ClassCount {
    pub name: String,
    pub count: u64,
}

/// The global references that were there when the recording began. Their stacks are unknown.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OlderReferences {
    pub count: u64,
    /// How many of them have been deleted since.
    pub deleted: u64,
    pub classes: Vec<ClassCount>,
}

/// One object, for as long as it was held.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Movement {
    pub held_by: Holder,
    /// Unknown in a critical section.
    pub class: Option<String>,
    pub collections: u64,
    /// How often its address changed.
    pub moves: u64,
    pub stack: Vec<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    GlobalRef,
    CriticalSection,
}

impl Recording {
    pub fn ledger(&self) -> Ledger {
        let (strong, weak) = (HoldKind::GLOBAL_REF, HoldKind::WEAK_GLOBAL_REF);
        let (strong, weak) = (self.holdings(strong), self.holdings(weak));
        let count = |all: &[Holding]| sum(all.iter().map(|holding| holding.count));
        let (global_ref_count, weak_ref_count) = (count(&strong), count(&weak));
        let mut global_refs = [strong, weak].concat();
        global_refs.sort_by_key(|holding| Reverse(holding.count));
        let mut copies = self.holdings(HoldKind::COPY);
        copies.sort_by_key(|holding| Reverse(holding.bytes));
        let older = sum(self.entries.older.values().copied());
        Ledger {
            recorded: self.events.jni,
            global_ref_count,
            weak_ref_count,
            global_refs,
            older_refs: OlderReferences {
                count: older,
                deleted: self.entries.totals.older_deleted.min(older),
                classes: self.class_counts(&self.entries.older),
            },
            copy_bytes: sum(copies.iter().filter_map(|holding| holding.bytes)),
            copies,
            pins: self.pin_sites(),
            moves: self.movements(),
            untracked: self.entries.totals.untracked,
        }
    }

    fn holdings(&self, kind: HoldKind) -> Vec<Holding> {
        let mut by_stack = BTreeMap::<_, (Balance, BTreeMap<Index, u64>)>::new();
        for (&(_, stack, class), balance) in
            self.entries.held.iter().filter(|(key, _)| key.0 == kind)
        {
            let (total, classes) = by_stack.entry(stack.of(&self.stacks)).or_default();
            total.made = total.made.saturating_add(balance.made);
            total.count = total.count.saturating_add(balance.count);
            total.bytes = total.bytes.saturating_add(balance.bytes);
            let of_class = classes.entry(class).or_default();
            *of_class = of_class.saturating_add(balance.count);
        }
        let outstanding = by_stack.into_iter().filter(|(_, (total, _))| total.count > 0);
        let holdings = outstanding.map(|(stack, (total, classes))| Holding {
            count: total.count,
            made: total.made,
            weak: kind == HoldKind::WEAK_GLOBAL_REF,
            bytes: (kind == HoldKind::COPY).then_some(total.bytes),
            classes: self.class_counts(&classes),
            stack: self.innermost_first(stack),
        });
        holdings.collect()
    }

    fn class_counts(&self, counts: &BTreeMap<Index, u64>) -> Vec<ClassCount> {
        let present = counts.iter().filter(|&(_, &count)| count > 0);
        let mut classes: Vec<_> = present
            .map(|(class, &count)| ClassCount { name: class.of(&self.classes).clone(), count })
            .collect();
        classes.sort_by_key(|class| Reverse(class.count));
        classes
    }

    fn movements(&self) -> Vec<Movement> {
        let stack = |stack: Index| self.innermost_first(&stack.of(&self.stacks)[..]);
        let referenced = self.entries.watched.values().map(|watched| Movement {
            held_by: Holder::GlobalRef,
            class: Some(watched.class.of(&self.classes).clone()),
            collections: watched.collections,
            moves: watched.moves,
            stack: stack(watched.stack),
        });
        let mut sections: Vec<_> = self.entries.sections.long.values().collect();
        sections.retain(|section| section.pin.moved.is_some());
        sections.sort_by_key(|it| Reverse((it.pin.moved, it.pin.collections, it.pin.length)));
        let pinned = sections.into_iter().take(SAMPLED_PINS).map(|section| Movement {
            held_by: Holder::CriticalSection,
            class: None,
            collections: section.pin.collections,
            moves: (section.pin.moved == Some(true)).into(),
            stack: stack(section.stack),
        });
        let mut all: Vec<_> = referenced.chain(pinned).collect();
        all.sort_by_key(|movement| Reverse((movement.moves, movement.collections)));
        all
    }
}

fn sum(counts: impl Iterator<Item = u64>) -> u64 {
    counts.fold(0, u64::saturating_add)
}

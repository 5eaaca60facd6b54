//! Decides what goes into the heap, and when.

use std::collections::HashSet;
use std::time::{Duration, Instant, SystemTime};

use tenure_recording::StackId;
use tenure_recording::carried::{Buffer, CarriedLedger};

use super::Sources;
use super::buffers::{Buffers, Static};
use super::classes::Classes;
use super::pool::Pool;
use crate::definitions::Definitions;
use crate::heap_room::HeapRoom;
use crate::humongous::{AddressField, NO_ADDRESS_YET};
use crate::jvm::Jni;
use crate::survivors::{Followed, Survivors};

/// Most objects die young. A sample is carried once it has this age, or has survived a collection.
const RIPE: Duration = Duration::from_millis(250);
/// A concurrent collector may still be marking for this long after a pause.
const MARKING_TIME: Duration = Duration::from_secs(5);
/// After copying the ledger we rest, some 50 times as long as a reference and a byte take. A clock
/// would count the JVM's pauses too.
const REST_PER_REFERENCE: Duration = Duration::from_micros(5);
const REST_PER_BYTE: Duration = Duration::from_nanos(500);
/// The buffer of stacks is rewritten without the dead ones when it has doubled, and grown by this much.
const MIN_GROWTH: usize = 32 << 10;
/// Or else this long after a stack did not fit.
const FULL_REST: Duration = Duration::from_secs(1);

pub struct Carrier {
    classes: &'static Classes,
    series: u64,
    room: HeapRoom,
    samples: Pool,
    buffers: Buffers,
    /// The ids that the buffer of stacks defines.
    defined: HashSet<u64>,
    rewritten_length: usize,
    full_since: Option<Instant>,
    /// What the buffer has, and the count of changes that it stands for if it is whole.
    ledger: (CarriedLedger, Option<u64>),
    ledger_due: Instant,
}

impl Carrier {
    /// None while the heap is tight.
    pub fn new(sources: &Sources, jni: Jni) -> Option<Carrier> {
        let mut room = HeapRoom::new(sources.vm, jni)?;
        (!room.is_tight(jni)).then_some(())?;
        let classes = jni.with_local_frame(|| Classes::get(sources.vm, jni))?;
        let series = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64 | 1;
        let buffers = Buffers::new(&classes.page, series, jni);
        buffers.set(jni, Static::UsedAtStart, room.used(jni).unwrap_or(0));
        Some(Carrier {
            classes,
            series,
            room,
            samples: Pool::new(&classes.sample),
            buffers,
            defined: HashSet::new(),
            rewritten_length: 0,
            full_since: None,
            ledger: Default::default(),
            ledger_due: Instant::now(),
        })
    }

    /// With `at_once`, nothing waits for its time.
    pub fn tend(&mut self, sources: &Sources, jni: Jni, at_once: bool) {
        self.buffers.stock(jni, &mut self.room);
        let length = self.buffers.length(Buffer::Stacks);
        let was_full = self.full_since.take_if(|since| since.elapsed() > FULL_REST).is_some();
        if length == 0 || was_full || length > 2 * self.rewritten_length + MIN_GROWTH {
            self.rewrite_stacks(sources, jni);
        }
        if let Some(survivors) = sources.survivors {
            self.carry_samples(sources, survivors, jni, at_once);
        }
        if at_once || Instant::now() >= self.ledger_due {
            self.carry_ledger(sources, jni);
        }
        if with_definitions(sources, Definitions::is_crowded) {
            // First, so that whatever arrives while we look is defined anew.
            let forgotten = sources.journal().forget();
            let (in_use, _) =
                self.encode_stacks_in_use(sources, &current_ledger(sources), |_| true);
            let _dead =
                sources.journal().definitions.as_mut().map(|it| it.prune(&in_use, forgotten));
        }
    }

    pub fn release(self, jni: Jni) {
        self.buffers.clear(jni);
        self.samples.clear(jni);
    }

    fn carry_samples(&mut self, sources: &Sources, survivors: &Survivors, jni: Jni, at_once: bool) {
        for slot in survivors.take_vacated() {
            self.samples.discard(jni, &mut self.room, slot);
        }
        let in_reserve = 2 * self.room.reserve() / u64::from(sources.settings.interval.max(1));
        let spares = (in_reserve + 32).min(self.room.budget() / 4 / self.classes.sample.bytes);
        self.samples.stock(jni, &mut self.room, spares as usize);

        let (now, judged) = (sources.now(), sources.pauses.judged());
        let missing = survivors.lend(|followed| {
            let carried = followed.partition_point(|sample| sample.slot.is_some());
            let waiting = &mut followed[carried..];
            // A spare is old, and would hold a young object through the young collections.
            let age_counts = !waiting.is_empty()
                && (sources.vm.collects_concurrently() || !self.room.is_tight(jni));
            // Carrying reads the object, so a concurrent marking would keep it, and it would pass for a survivor.
            let marking_since = sources
                .pauses
                .latest()
                .filter(|&pause| sources.vm.collects_concurrently() && now < pause + MARKING_TIME);
            let is_due = |sample: &&Followed| {
                let is_newer_than_marking = marking_since.is_none_or(|pause| pause < sample.at);
                let is_ripe = sample.at + RIPE <= now && is_newer_than_marking;
                at_once || sample.id <= judged || age_counts && is_ripe
            };
            let due = waiting.iter().take_while(is_due).count();
            let ripe = waiting.iter().take_while(|sample| sample.at + RIPE <= now).count();
            let done = waiting[..due].iter_mut().map_while(|it| self.carry(sources, jni, it));
            (due.max(ripe) - done.count()) as u64
        });
        let missing = missing + sources.journal().ever_dropped();
        self.buffers.set(jni, Static::MissingSamples, missing);
    }

    fn carry(&mut self, sources: &Sources, jni: Jni, sample: &mut Followed) -> Option<()> {
        self.define(sources, jni, sample.stack)?;
        let slot = self.samples.take(jni, &mut self.room)?;
        sample.slot = Some(slot);
        let Classes { referent, address, .. } = *self.classes;
        self.samples.edit(jni, slot, |carried| {
            match (&sample.object, sources.survivors.and_then(Survivors::humongous)) {
                (Some(object), _) => jni.set_from_weak(carried, referent, object),
                (None, Some(arrays)) => {
                    jni.set_long(carried, address, NO_ADDRESS_YET);
                    let Some(weak) = jni.new_weak(carried) else { return };
                    let field = AddressField { sample: weak, offset: address.offset() };
                    if let Err(refused) = arrays.carry(sample.id, field) {
                        jni.delete_weak(refused.sample);
                    }
                }
                (None, None) => {}
            }
        })?;
        self.samples.fill(jni, slot, &[self.series, sample.stack.0, sample.weight])
    }

    fn carry_ledger(&mut self, sources: &Sources, jni: Jni) {
        let changes = sources.ledger.map(|ledger| ledger.changes());
        if changes == self.ledger.1 {
            return;
        }
        let ledger = current_ledger(sources);
        let defined = ledger.stacks().try_for_each(|stack| self.define(sources, jni, stack));
        // Leave room for the other side, and for samples.
        let more = if self.room.is_tight(jni) { 0 } else { self.room.left() as usize / 4 };
        let (bytes, missing) = ledger.encode(self.buffers.at_hand(Buffer::Ledger) + more);
        let rest =
            REST_PER_REFERENCE * ledger.references() as u32 + REST_PER_BYTE * bytes.len() as u32;
        self.ledger_due = Instant::now() + rest;
        if self.buffers.replace(jni, &mut self.room, Buffer::Ledger, &bytes).is_some() {
            let untracked = sources.ledger.map_or(0, |ledger| ledger.untracked());
            self.buffers.set(jni, Static::MissingReferences, missing + untracked);
            self.ledger = (ledger, changes.filter(|_| missing == 0 && defined.is_some()));
        }
    }

    /// Adds a stack to the buffer, unless it is there.
    fn define(&mut self, sources: &Sources, jni: Jni, stack: StackId) -> Option<()> {
        if self.defined.contains(&stack.0) {
            return Some(());
        }
        (self.buffers.length(Buffer::Stacks) > 0).then_some(())?;
        let mut bytes = Vec::new();
        let added =
            with_definitions(sources, |all| all.encode(stack, &mut self.defined, &mut bytes));
        // A buffer that took the whole budget could never be rewritten on its other side.
        let fits =
            (self.buffers.length(Buffer::Stacks) + bytes.len()) as u64 <= self.room.budget() / 3;
        let appended = fits
            .then(|| self.buffers.append(jni, &mut self.room, Buffer::Stacks, &bytes))
            .flatten();
        if appended.is_none() {
            added.iter().for_each(|id| _ = self.defined.remove(id));
            self.full_since.get_or_insert_with(Instant::now);
        }
        appended
    }

    fn rewrite_stacks(&mut self, sources: &Sources, jni: Jni) {
        let (defined, bytes) =
            self.encode_stacks_in_use(sources, &self.ledger.0, |sample| sample.slot.is_some());
        let length = self.buffers.length(Buffer::Stacks);
        let is_worth_it = length == 0 || bytes.len() < length / 4 * 3;
        if is_worth_it
            && self.buffers.replace(jni, &mut self.room, Buffer::Stacks, &bytes).is_some()
        {
            self.defined = defined;
        }
        self.rewritten_length = self.buffers.length(Buffer::Stacks);
    }

    /// The buffer for a ledger and some of the samples, with the ids that it defines.
    fn encode_stacks_in_use(
        &self,
        sources: &Sources,
        ledger: &CarriedLedger,
        counts: impl Fn(&Followed) -> bool,
    ) -> (HashSet<u64>, Vec<u8>) {
        let mut stacks: HashSet<_> = ledger.stacks().chain(self.ledger.0.stacks()).collect();
        if let Some(survivors) = sources.survivors {
            survivors
                .lend(|all| stacks.extend(all.iter().filter(|it| counts(it)).map(|it| it.stack)));
        }
        let (mut ids, mut bytes) =
            (HashSet::new(), with_definitions(sources, Definitions::opening));
        for stack in stacks {
            with_definitions(sources, |all| all.encode(stack, &mut ids, &mut bytes));
        }
        (ids, bytes)
    }
}

/// The application's samples wait meanwhile, so `work` is short.
fn with_definitions<T: Default>(sources: &Sources, work: impl FnOnce(&Definitions) -> T) -> T {
    sources.journal().definitions.as_ref().map(work).unwrap_or_default()
}

fn current_ledger(sources: &Sources) -> CarriedLedger {
    CarriedLedger::new(sources.ledger.map(|it| it.strong_references()).unwrap_or_default())
}

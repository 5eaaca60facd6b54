//! Samples of native memory, and which of them are freed.
//!
//! The hooks run on any thread, in any state and under any of the JVM's locks. They call neither JNI
//! nor JVMTI, and unless a block is sampled they take no lock and touch no thread-local storage.

mod dynamic;
mod hooks;
mod imports;
mod mappings;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use tenure_recording::{BlockId, NativeAllocation, NativeFreed, Note};

use crate::active::Active;
use crate::session::Session;
use crate::sharded::{SHARDS, Sharded, spread};
use crate::task::{Task, keeping_errno};
use crate::{Result, forks, is_inside, jvm, processor};
use mappings::Mappings;

pub static ACTIVE: Active<(Arc<Session>, Arc<Blocks>)> = Active::new();

/// At the default interval, these stand for 200 GB.
const MAX_BLOCKS: usize = 400_000;
const OFF: u64 = u64::MAX;

/// The mean bytes between samples.
static INTERVAL: AtomicU64 = AtomicU64::new(OFF);
/// Never reset, since a hook can be held up from one recording into the next.
static LAST_ID: AtomicU64 = AtomicU64::new(0);
/// How many sampled blocks hash to each place, which spares most calls of `free` a lookup.
/// A count that reaches its limit stays there.
static SAMPLED_NEAR: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; _];
/// A random generator for each thread, mostly. Two that share one only repeat a number.
static DICE: [Die; 256] = [const { Die(AtomicU64::new(0)) }; _];

#[repr(align(64))]
struct Die(AtomicU64);

#[derive(Default)]
pub struct Blocks {
    unfreed: Sharded<Shard>,
    mappings: Mutex<Mappings>,
}

#[derive(Default)]
struct Shard {
    blocks: HashMap<u64, BlockId>,
    closed: bool,
}

impl Blocks {
    pub fn start(&self, session: &Session) -> Result<()> {
        session.stacks.check_unaided()?;
        (1..)
            .zip(&DICE)
            .for_each(|(seed, die)| die.0.store(mixed(seed, seed_of(session)), Relaxed));
        // Every `free` is seen before the first sample is taken.
        imports::hook_all(session.vm.landmark)?;
        INTERVAL.store(session.settings.interval.into(), Relaxed);
        Ok(())
    }

    /// The periodic work of the recording's thread.
    pub fn tend(&self, session: &Session) {
        for path in imports::settle() {
            let message = format!(
                "{path} is bound to another allocator or profiler, so its memory is not recorded"
            );
            session.journal().write(Note { message });
        }
    }

    pub fn stop(&self) {
        stop_sampling();
        imports::unhook_all();
        for mut shard in self.unfreed.each() {
            shard.closed = true;
            shard.blocks.drain().for_each(|(address, _)| count_near(address, u8::checked_sub));
        }
    }

    /// Records a sample. `keep` is told its id, and says whether it can be followed.
    fn sample(
        &self,
        session: &Session,
        function: &str,
        size: u64,
        weight: u64,
        keep: impl FnOnce(BlockId) -> bool,
    ) {
        let id = BlockId(LAST_ID.fetch_add(1, Relaxed) + 1);
        let has_room = session.journal().has_room();
        if !has_room || !keep(id) {
            return session.journal().count_dropped();
        }
        let allocation = NativeAllocation {
            id,
            at: session.now(),
            thread: Task::current().define(session),
            stack: session.stacks.anywhere(session, jvm::current_jni()),
            function: function.to_owned(),
            size,
            weight,
        };
        session.journal().write(allocation);
    }

    fn keep(&self, address: u64, id: BlockId) -> bool {
        let mut shard = self.unfreed.of(address);
        let has_room = !shard.closed && shard.blocks.len() < MAX_BLOCKS / SHARDS;
        if has_room && shard.blocks.insert(address, id).is_none() {
            count_near(address, u8::checked_add);
        }
        has_room
    }

    fn take(&self, address: u64) -> Option<BlockId> {
        let id = self.unfreed.of(address).blocks.remove(&address)?;
        count_near(address, u8::checked_sub);
        Some(id)
    }
}

pub fn stop_sampling() {
    INTERVAL.store(OFF, Relaxed);
}

fn seed_of(session: &Session) -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(session.started)
}

#[inline(always)]
fn mixed(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

/// True with a probability of `size / interval`, so a sample stands for the larger of the two.
#[inline(always)]
fn is_chosen(size: u64) -> bool {
    let die = &DICE[spread(processor::thread_pointer(), DICE.len())].0;
    let state = die.load(Relaxed).wrapping_add(0x2d35_8dcc_aa6c_78a5);
    die.store(state, Relaxed);
    let random = mixed(state, state ^ 0x8bb8_4b93_962e_acc9);
    ((u128::from(random) * u128::from(INTERVAL.load(Relaxed))) >> 64) < size.into()
}

#[inline(always)]
fn sampled_near(address: u64) -> &'static AtomicU8 {
    &SAMPLED_NEAR[spread(address, SAMPLED_NEAR.len())]
}

fn count_near(address: u64, step: fn(u8, u8) -> Option<u8>) {
    let next = |count| (count < u8::MAX).then(|| step(count, 1)).flatten();
    let _ = sampled_near(address).fetch_update(Relaxed, Relaxed, next);
}

#[cold]
#[inline(never)]
fn with_blocks<T>(work: impl FnOnce(&Session, &Blocks) -> Option<T>) -> Option<T> {
    if forks::is_child() {
        return None;
    }
    keeping_errno(|| ACTIVE.ask(|(session, blocks)| work(session, blocks)))
}

/// As [`with_blocks`], unless the memory is for our own work.
#[cold]
#[inline(never)]
fn unless_ours(work: impl FnOnce(&Session, &Blocks)) {
    if !forks::is_child() && !keeping_errno(is_inside) {
        with_blocks(|session, blocks| {
            work(session, blocks);
            Some(())
        });
    }
}

/// The allocator has returned `address`.
#[inline(always)]
fn allocated(function: &'static str, address: u64, size: u64) {
    // A sample that is still here was freed where we cannot see.
    freeing(address);
    if is_chosen(size) && address != 0 {
        unless_ours(|session, blocks| {
            let weight = size.max(session.settings.interval.into());
            blocks.sample(session, function, size, weight, |id| blocks.keep(address, id));
        });
    }
}

/// Comes before the allocator's `free`, after which the address may be another thread's.
#[inline(always)]
fn freeing(address: u64) {
    if let Some(block) = take(address) {
        write_freed(block);
    }
}

/// A block that `resize` keeps when it fails.
#[inline(always)]
fn resized(address: u64, size: u64, resize: impl FnOnce() -> u64) -> u64 {
    let before = take(address);
    let moved = resize();
    match before {
        Some(id) if moved == 0 && size != 0 => {
            with_blocks(|_, blocks| Some(blocks.keep(address, id)));
        }
        Some(id) => write_freed(id),
        None => {}
    }
    allocated("realloc", moved, size);
    moved
}

#[inline(always)]
fn take(address: u64) -> Option<BlockId> {
    if sampled_near(address).load(Relaxed) == 0 {
        return None;
    }
    with_blocks(|_, blocks| blocks.take(address))
}

fn write_freed(block: BlockId) {
    with_blocks(|session, _| {
        session.journal().write(NativeFreed { block, left: 0 });
        Some(())
    });
}

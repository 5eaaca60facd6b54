//! Points other libraries' imports at our hooks, and back.
#![allow(unsafe_code, reason = "asks the dynamic loader")]

use std::collections::{BTreeMap, HashMap};
use std::ffi::CStr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, OnceLock};

use super::dynamic::{self, Slot};
use super::hooks::{self, Family, Hook};
use crate::loaded::{self, Loaded, stem};
use crate::processor::{FOR_PLT, IN_DATA};
use crate::task::keeping_errno;
use crate::{Result, forks, guarded, lock};

/// They may stand behind another library that defines `malloc`.
const ALLOCATORS: [&str; 4] = ["libjemalloc", "libtcmalloc", "libmimalloc", "libtbbmalloc"];

static PLAN: OnceLock<Plan> = OnceLock::new();
static WANTED: AtomicBool = AtomicBool::new(false);
/// The loader's generation at the last pass, and at the last one of the recording's thread.
static HOOKED: AtomicU64 = AtomicU64::new(0);
static SETTLED: AtomicU64 = AtomicU64::new(0);
/// The files that were left alone, and whether that has been told.
static FOREIGN: Mutex<BTreeMap<String, bool>> = Mutex::new(BTreeMap::new());

struct Plan {
    hooks: HashMap<&'static CStr, Hook>,
    malloc: u64,
    libjvm: u64,
}

#[derive(PartialEq)]
enum Applied {
    Done,
    /// The file is bound to another allocator or profiler, and was left alone.
    Foreign,
}

pub fn hook_all(libjvm: u64) -> Result<()> {
    PLAN.get_or_init(|| Plan::new(libjvm));
    lock(&FOREIGN).clear();
    WANTED.store(true, SeqCst);
    SETTLED.store(0, SeqCst);
    pass();
    if lock(&FOREIGN).keys().any(|path| stem(path) == "libjvm") {
        Err("another profiler has hooked this JVM's malloc; restart the JVM without it")?;
    }
    Ok(())
}

/// A copy of a hook's address may stay in use, and passes its calls on.
pub fn unhook_all() {
    WANTED.store(false, SeqCst);
    pass();
}

pub extern "C" fn hook_new_libraries() {
    if WANTED.load(SeqCst) && !forks::is_child() {
        keeping_errno(|| guarded(|| (loaded::generation() != HOOKED.load(SeqCst)).then(pass)));
    }
}

/// Hooks what was loaded without a `dlsym`, and any slot that the loader bound just as we hooked it.
/// Returns the files newly left alone.
pub fn settle() -> Vec<String> {
    let generation = loaded::generation();
    if SETTLED.swap(generation, SeqCst) != generation {
        pass();
    }
    let mut foreign = lock(&FOREIGN);
    let untold = foreign
        .iter_mut()
        .filter_map(|(path, told)| (!std::mem::replace(told, true)).then_some(path));
    untold.cloned().collect()
}

/// Brings every loaded file to the wanted state.
fn pass() {
    let Some(plan) = PLAN.get() else { return };
    // Loading and unloading without a pause is rare, and the next tick tries again.
    for _ in 0..100 {
        // The loader lists a file before it relocates it. `dladdr` waits for any load under way, so
        // if the list is the same afterwards, all its files are finished.
        let generation = loaded::generation();
        library_of(plan.malloc);
        let mut finished = true;
        let foreign = loaded::collect(|file| {
            finished = file.generation == generation;
            (finished && plan.apply(file) == Applied::Foreign).then_some(())
        });
        for (path, ()) in foreign {
            lock(&FOREIGN).entry(path).or_default();
        }
        if finished {
            return HOOKED.store(generation, SeqCst);
        }
    }
}

impl Plan {
    fn new(libjvm: u64) -> Plan {
        // SAFETY: a lookup by name.
        let find =
            |symbol: &CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr()) } as u64;
        let malloc = find(c"malloc");
        let applies = |hook: &Hook| {
            let real = find(hook.symbol);
            hook.real.store(real as usize, SeqCst);
            real != 0
                && (hook.family != Family::Allocator || library_of(real) == library_of(malloc))
        };
        let hooks = hooks::all().into_iter().filter(applies).map(|hook| (hook.symbol, hook));
        Plan { hooks: hooks.collect(), malloc, libjvm }
    }

    /// Runs under the loader's lock, so it allocates nothing.
    fn apply(&self, file: &Loaded) -> Applied {
        let name = file.stem();
        let is_libc = name == "libc";
        // Our hooks allocate, which the loader and the allocator cannot bear in the midst of their work.
        let is_allocator = ALLOCATORS.iter().any(|allocator| name.starts_with(allocator));
        let is_below_us = name == "ld" || is_allocator || file.runs_at(self.malloc) && !is_libc;
        if is_below_us || file.runs_at(pass as *const () as u64) {
            return Applied::Done;
        }
        // The JVM's mappings are its heap, code and metaspace. tcmalloc unwinds under its own lock.
        let maps_unseen = file.runs_at(self.libjvm) || name.starts_with("libunwind");
        let hook_of = |slot: &Slot| {
            // A C++ library's own `operator new` gives way to the allocator's.
            let gives_way = is_libc || !slot.is_own || slot.symbol.to_bytes().starts_with(b"_Z");
            let hook = self.hooks.get(slot.symbol).filter(|_| gives_way)?;
            (hook.family != Family::Mapping || !maps_unseen).then_some(hook)
        };
        let slots = || {
            let all = dynamic::slots(file).into_iter().flatten();
            all.filter_map(|slot| Some((hook_of(&slot)?, slot.value(), slot)))
        };
        if !WANTED.load(SeqCst) {
            for (hook, _, slot) in slots().filter(|(hook, value, _)| *value == hook.replacement) {
                slot.replace(hook.replacement, hook.real.load(SeqCst));
            }
            return Applied::Done;
        }
        // Until its first call, a slot of the PLT points into its own file.
        let leads_to_real = |hook: &Hook, value: usize, slot: &Slot| {
            value == hook.real.load(SeqCst) || slot.kind == FOR_PLT && file.runs_at(value as u64)
        };
        let is_foreign = slots().any(|(hook, value, slot)| {
            let is_known =
                [0, hook.replacement].contains(&value) || leads_to_real(hook, value, &slot);
            hook.family == Family::Allocator && slot.kind != IN_DATA && !slot.is_own && !is_known
        });
        if is_foreign {
            // To hook some of its slots would hand one allocator's blocks to another.
            return Applied::Foreign;
        }
        for (hook, value, slot) in
            slots().filter(|(hook, value, slot)| leads_to_real(hook, *value, slot))
        {
            // A program that has a function's address in its own PLT would call the hook forever.
            if is_libc || !file.runs_at(hook.real.load(SeqCst) as u64) {
                slot.replace(value, hook.replacement);
            }
        }
        Applied::Done
    }
}

/// Where the file that holds `address` begins.
fn library_of(address: u64) -> usize {
    // SAFETY: Dl_info is plain data.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(address as *const _, &mut info);
        info.dli_fbase as usize
    }
}

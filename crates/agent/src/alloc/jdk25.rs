//! The JVM's sampler has one generator of random numbers, which each new thread seeds with its own address.
//! Addresses are reused, so short-lived threads are sampled at the same few points again and again.
//!
//! We hook the function in which a new thread draws its first point, and seed the generator just before.
#![allow(unsafe_code, reason = "redirects a call inside libjvm, and sets the sampler's seed")]

use std::sync::atomic::{AtomicU64, Ordering};

use super::detour::Detour;
use super::hooks::Hooks;
use super::points::random_bits;
use super::symbol_table::Libjvm;
use crate::Result;
use crate::jvm::Vm;

/// `ThreadHeapSampler::pick_next_sample`, which the constructor of a thread calls after it has set the seed.
const PICK: &str = "_ZN17ThreadHeapSampler16pick_next_sampleEv";
/// `ThreadHeapSampler::_rnd`.
const SEED: &str = "_ZN17ThreadHeapSampler4_rndE";

type Pick = extern "C" fn(sampler: u64);

struct JvmSampler {
    pick: Pick,
    seed: &'static AtomicU64,
}

static HOOK: Hooks<JvmSampler> = Hooks::new();

pub fn start(vm: &Vm) -> Result<()> {
    HOOK.prepare_once(|| prepare(vm))?;
    HOOK.switch_on()
}

pub fn stop() {
    HOOK.switch_off();
}

fn prepare(vm: &Vm) -> Result<(JvmSampler, Vec<Detour>)> {
    let libjvm = Libjvm::open(vm)?;
    let (function, seed) = libjvm
        .function(PICK)
        .zip(libjvm.word(SEED))
        .ok_or("this JVM's sampler is of an unknown kind")?;
    // SAFETY: libjvm is never unloaded, and the mangled name spells out this signature. The seed is an
    // aligned word, which the JVM's own threads write without a lock, and for which any value will do.
    unsafe {
        let detour = Detour::prepare(libjvm.code(), function, pick as Pick as usize)?;
        let original = JvmSampler {
            pick: std::mem::transmute::<usize, Pick>(function),
            seed: AtomicU64::from_ptr(seed as *mut u64),
        };
        Ok((original, vec![detour]))
    }
}

extern "C" fn pick(sampler: u64) {
    let Some(original) = HOOK.get() else { return };
    original.seed.store(random_bits(), Ordering::Relaxed);
    (original.pick)(sampler);
}

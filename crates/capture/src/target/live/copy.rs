//! A dump of a copy of the JVM's memory. The JVM is stopped only while that is made.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use tenure_files::DiskReserve;
use tenure_hotspot::{Address, Vm};
use tenure_process::{
    Copied, CopyPlan, CopyStore, DiskWrites, Headroom, HeapRanges, Image, Jvm, Live, MappedFiles,
    Pid, is_in_memory,
};

use super::freeze::stop_between_collections;
use super::memory::JvmMemory;
use super::reading::{self, Circumstances};
use super::snapshot::Pacer;
use super::stall::within;
use super::{Method, estimate};
use crate::{Error, Job, Outcome, Output, Result};

/// The tables of a running collector can change while they are read.
const PLAN_ATTEMPTS: usize = 3;
/// The heap may grow between the plan and the stop, by these bytes and this part of its size.
const GROWTH: (u64, u64) = (32 << 20, 8);
/// Even with consent, a copy is given up after this time and this multiple of its estimate.
const PATIENCE: (Duration, u32) = (Duration::from_secs(10), 30);

/// Where a copy of some size can go.
#[derive(Clone, Copy)]
pub enum Room<'a> {
    Memory { spare: u64 },
    Disk { folder: &'a Path, spare: u64, writing: DiskWrites },
}

/// The bytes that a copy would take now. Looks only.
pub fn size(jvm: &Jvm) -> Result<u64, String> {
    let attempt = || -> Result<u64> {
        let live = Live::open(jvm.pid())?;
        let memory = JvmMemory::find(&live)?;
        let vm = Vm::open(&memory).map_err(reading::refusal)?;
        Ok(plan(jvm, &live, &MappedFiles::open(&live), &vm)?.bytes())
    };
    (1..PLAN_ATTEMPTS)
        .fold(attempt(), |outcome, _| outcome.or_else(|_| attempt()))
        .map_err(|error| error.to_string())
}

/// Memory, if we may take that much; else a disk that also has room for the dump.
pub fn room_for<'a>(size: u64, job: &Job<'a>) -> Result<Room<'a>> {
    let needed = with_growth(size);
    let headroom = Headroom::of(Pid::own());
    // A limit that we cannot see may be one that we share with the JVM.
    let known = headroom.as_ref().filter(|it| !it.may_have_unseen_limit());
    let budget = known.map_or(0, Headroom::budget);
    let spare = budget.min(job.max_memory.unwrap_or(u64::MAX));
    if needed <= spare {
        return Ok(Room::Memory { spare });
    }
    let disk = job.scratch.filter(|folder| File::open(folder).is_ok_and(|it| !is_in_memory(it)));
    let disk = disk.map(|folder| (folder, DiskReserve::on(folder).spare_bytes() / 2));
    let (folder, spare) = disk.filter(|&(_, spare)| needed <= spare).ok_or_else(|| {
        Error::NoCopy(format!(
            "neither memory nor the disk of --cache-dir can spare {} MiB",
            needed >> 20
        ))
    })?;
    let is_tight = headroom.is_some_and(|it| it.now().bytes / 2 < needed);
    let writing = if is_tight { DiskWrites::Flushed } else { DiskWrites::Cached };
    Ok(Room::Disk { folder, spare, writing })
}

/// What the copy will take of the memory that an output on tmpfs could otherwise have.
pub fn memory_for(size: u64, job: &Job) -> u64 {
    if matches!(room_for(size, job), Ok(Room::Memory { .. })) { with_growth(size) } else { 0 }
}

pub fn dump(jvm: &Jvm, size: u64, job: &Job, out: &mut Output) -> Result<Outcome> {
    let (copied, pause) = take(jvm, size, job).map_err(|error| match error {
        Error::NoCopy(_) | Error::SlowCopy(_) => error,
        _ if !jvm.is_alive() => tenure_process::Error::Ended(jvm.pid()).into(),
        _ => Error::NoCopy(described(&error)),
    })?;
    let pacer = Pacer::default();
    let read = |out: &mut (dyn std::io::Write + Send)| {
        let pace = || pacer.pass();
        let memory = JvmMemory::find(&copied)?.paced(&pace);
        let vm = Vm::open(&memory).map_err(reading::refusal)?;
        reading::hprof(&vm, Circumstances::of(Method::Copy.name()), job, out)
    };
    match out.fill(job.gzip, |out| pacer.run(jvm, || read(out)).0) {
        Ok(outcome) => Ok(Outcome { pause, ..outcome }),
        // The JVM's own dumper may manage what we cannot read.
        Err(Error::Unreadable(reason)) if out.start_over() => Err(Error::NoCopy(reason)),
        Err(error) => Err(error),
    }
}

/// Everything that can be done while the JVM runs is done before it is stopped.
fn take(jvm: &Jvm, size: u64, job: &Job) -> Result<(Copied, Duration)> {
    let room = room_for(size, job)?;
    let patience = (PATIENCE.0 + estimate::copy(size, room) * PATIENCE.1).min(job.max_copy_pause);
    let store = match room {
        Room::Memory { spare } => CopyStore::in_memory(
            with_growth(size),
            spare.min(jvm.memory_bytes()? + with_growth(size)),
        ),
        Room::Disk { folder, spare, writing } => CopyStore::on_disk(folder, spare, writing),
    }?;
    let (live, for_copy) = (Live::open(jvm.pid())?, Live::open(jvm.pid())?);
    let (files, memory) = (MappedFiles::open(&live), JvmMemory::find(&live)?);
    let vm = Vm::open(&memory).map_err(reading::refusal)?;

    let frozen = stop_between_collections(jvm)?;
    let plan = plan(jvm, &frozen, &files, &vm)?;
    if !store.fits(&plan) {
        return Err(Error::NoCopy(format!(
            "it has grown to {} MiB, for which there is no room",
            plan.bytes() >> 20
        )));
    }
    let copy = || Copied::take(jvm.pid(), &frozen, plan, store, files, for_copy);
    let copied =
        within(patience, &|| frozen.release(), copy).ok_or(Error::SlowCopy(patience))??;
    frozen.release();
    Ok((copied, frozen.since().elapsed()))
}

fn plan(jvm: &Jvm, process: &dyn Image, files: &MappedFiles, vm: &Vm) -> Result<CopyPlan> {
    let (used, reserved) = vm.heap_ranges().map_err(reading::refusal)?;
    let plain = |range: std::ops::Range<Address>| range.start.0..range.end.0;
    let heap =
        HeapRanges { used: used.into_iter().map(plain).collect(), reserved: plain(reserved) };
    Ok(CopyPlan::of(jvm.pid(), process.mappings(), files, heap)?)
}

fn with_growth(size: u64) -> u64 {
    size + GROWTH.0 + size / GROWTH.1
}

fn described(error: &Error) -> String {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

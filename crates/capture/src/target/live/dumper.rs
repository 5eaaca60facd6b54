//! A dump by the JVM's own dumper, into a file in the JVM's filesystem that never stays there.

use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::{Duration, Instant};

use tenure_process::{Jvm, Need, Scratch};

use crate::{Error, HprofFile, Job, Outcome, Output, Result};

const FILE: &str = "heap.hprof";
/// Room for the symbols and classes, which are no part of the heap.
const SLACK: u64 = 32 << 20;
/// The dumper writes parts, and then copies them into one file (JDK-8306441).
const FIRST_RELEASE_THAT_MERGES_PARTS: u32 = 22;
/// The least time that the file may go without growing, as it does during the collection.
const MIN_STALL_TIMEOUT: Duration = Duration::from_secs(60);

pub fn dump(
    jvm: &Jvm,
    heap_used: u64,
    release: Option<u32>,
    pause: Duration,
    job: &Job,
    out: &mut Output,
) -> Result<Outcome> {
    // Ids take eight bytes whatever the size of a reference, and each record has a header.
    let bytes = heap_used.saturating_mul(2).saturating_add(SLACK);
    let copies = if release.is_none_or(|it| it >= FIRST_RELEASE_THAT_MERGES_PARTS) { 2 } else { 1 };
    let need = Need::Disk { bytes: bytes.saturating_mul(copies) };
    let scratch = jvm.scratch_near(out.folder(), need)?;
    let greeting = jvm.greet(&|| job.check_cancel().is_ok());
    job.check_cancel()?;
    greeting?;

    let start = Instant::now();
    write_in(&scratch, jvm, bytes, MIN_STALL_TIMEOUT.max(20 * pause), job)?;
    let pause = start.elapsed();

    let file = scratch.open(FILE)?;
    let as_it_is = !job.redact && job.gzip.is_none();
    let adopted = as_it_is && out.adopt(&file, |path| scratch.move_out(FILE, path));
    // The open file outlives its name.
    drop(scratch);
    let by_descriptor = format!("/proc/self/fd/{}", file.as_raw_fd());
    let hprof = HprofFile::open(Path::new(&by_descriptor), &std::env::temp_dir(), job)?;
    let outcome = if adopted { hprof.outcome() } else { hprof.dump(job, out)? };
    Ok(Outcome { pause, ..outcome })
}

fn write_in(
    scratch: &Scratch,
    jvm: &Jvm,
    expected: u64,
    timeout: Duration,
    job: &Job,
) -> Result<()> {
    let path = scratch.inside(FILE);
    let arguments = [&*path.to_string_lossy(), if job.all { "-all" } else { "-live" }];
    let (mut written, mut grew_at) = (0, Duration::ZERO);
    let (reserve, mut is_discarded) = (scratch.disk_reserve(), false);
    let reply = jvm.command_while("dumpheap", &arguments, &mut |waited| {
        // Nothing can stop the dumper, so what it has written goes, again and again.
        is_discarded |= reserve.spare_bytes() == 0;
        if is_discarded {
            scratch.discard_contents();
        }
        let bytes = scratch.bytes();
        if bytes != written {
            (written, grew_at) = (bytes, waited);
        }
        (job.progress)("The JVM writes its heap", written.min(expected), expected);
        waited < grew_at + timeout && job.check_cancel().is_ok()
    });
    job.check_cancel()?;
    if is_discarded {
        return Err(Error::DiskFull);
    }
    // The status is 0 whatever happened.
    // Not a lack of an answer that another method could mend: the JVM may still be dumping.
    let reply = reply.map_err(|error| Error::Dumper(error.to_string()))?;
    match reply.contains("Heap dump file created") {
        true => Ok(()),
        false => {
            Err(Error::Dumper(reply.trim().lines().last().unwrap_or("no reason given").into()))
        }
    }
}

//! The agent allocates nothing while it holds the dynamic loader's lock.

use tenure_testkit::{Jdk, debian_package};

use crate::border::{border_command, ready, recorded};
use crate::support::*;

#[test]
fn nothing_is_allocated_or_freed_under_the_loaders_lock() {
    let (Some(jdk), desk) = (Jdk::get(21), Desk::new()) else { return };
    let Some(watch) = desk.library(&jdk, "loader_watch.c") else { return };
    let Some(mut java) = border_command(&desk, &jdk, &[]) else { return };
    java.env("LD_PRELOAD", watch);
    let mut target = ready(&jdk, java);
    // The job `late` loads a library, so the agent lists and hooks the libraries again.
    let report = recorded(&desk, &mut target, "-e alloc,nativemem,jni -i 4k", "blocks:50 late:30");
    assert!(report["native"]["unfreed_bytes"].as_u64().unwrap() > 0, "{report}");
    target.run("blocks:1");
}

#[test]
fn a_jvm_under_the_heap_profiler_of_tcmalloc_runs_on() {
    let (Some(jdk), desk) = (Jdk::get(17), Desk::new()) else { return };
    let packages = ["libgoogle-perftools4", "libunwind8"].map(debian_package);
    let [Some(tcmalloc), Some(unwind)] = packages else { return };
    let mut java = jdk.java("agent/Mallocs.java", &[SMALL_HEAP], &[]);
    java.env("LD_PRELOAD", tcmalloc.join("usr/lib/x86_64-linux-gnu/libtcmalloc.so.4"))
        .env("LD_LIBRARY_PATH", unwind.join("usr/lib/x86_64-linux-gnu"))
        .env("HEAPPROFILE", desk.path("heap"))
        .env("HEAP_PROFILE_ALLOCATION_INTERVAL", "0");
    let mut target = ready(&jdk, java);
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", target.pid())).unwrap();
    assert!(maps.contains("libtcmalloc.so"));
    for events in ["alloc", "nativemem", "alloc,nativemem,jni"] {
        recorded(&desk, &mut target, &format!("-e {events}"), "check");
        target.run("check");
    }
}

#[test]
fn the_jvmti_table_has_the_numbers_of_each_jdk() {
    let source = tenure_testkit::workspace_root().join("crates/agent/src/jvm/jvmti_table.rs");
    let source = std::fs::read_to_string(source).unwrap();
    let (_, table) = source.split_once("\nfunctions! {\n").unwrap();
    let rows: Vec<_> = table.lines().filter_map(|line| line.trim().split_once(' ')).collect();
    assert!(rows.len() > 20);
    for jdk in Jdk::all().iter().filter(|jdk| jdk.version > 8) {
        let header = std::fs::read_to_string(jdk.home.join("include/jvmti.h")).unwrap();
        // The table of events, which is numbered in the same way, comes first.
        let (_, header) = header.split_once("typedef struct jvmtiInterface_1_ {").unwrap();
        for (number, signature) in &rows {
            let (_, entry) = header.split_once(&format!("/*   {number} : ")).unwrap();
            let declaration = entry.split(';').next().unwrap();
            let name = signature.split('(').next().unwrap();
            assert!(declaration.contains(&format!("*{name})")), "{number} {name}: {declaration}");
            assert_eq!(
                declaration.matches(',').count(),
                signature.matches(':').count() + usize::from(declaration.contains("...")),
                "{name}"
            );
        }
    }
}

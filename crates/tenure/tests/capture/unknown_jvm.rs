//! A JVM whose memory tenure cannot read still gives a dump, and gets no agent.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use tenure_capture::JvmMemory;
use tenure_hotspot::Target;
use tenure_process::{Live, Pid};
use tenure_testkit::{Jdk, Jvm, stdout_of, workspace_root};
use tenure_vmstructs::Tables;

use crate::support::*;

const EARLY_ACCESS: u32 = 28;

fn assert_falls_back(jvm: &mut Jvm, reason: &str) {
    let desk = Desk::new();
    for method in ["snapshot", "freeze"] {
        let said = desk.failure(&format!("dump {} -o out --method {method}", jvm.pid()));
        assert_says(said, &[reason, "--method jvm"]);
    }
    let result = desk.json(&format!("dump {} -o out --allow-pause", jvm.pid()));
    assert_eq!(result["method"], "jvm");
    assert_says(&result["method_reason"], &[reason]);
    assert_eq!(desk.count("out", "Order"), 1000);
    assert!(!has_agent(jvm.pid()));
    order(jvm, "ping");
}

#[test]
fn a_renamed_field_is_named_before_anything_is_loaded() {
    let (Some(jdk), desk) = (Jdk::get(21), Desk::new()) else { return };
    // Links to all but the launcher and the libraries that find the JDK from their own places.
    let (folder, java) = jdk.movable();
    stdout_of(Command::new("cp").arg("-rs").arg(folder).arg(desk.path("jdk")));
    let home = desk.path("jdk").join(java.ancestors().nth(2).unwrap());
    for file in ["bin/java", "lib/libjli.so", "lib/server/libjvm.so"] {
        fs::remove_file(home.join(file)).unwrap();
        fs::copy(jdk.home.join(file), home.join(file)).unwrap();
    }
    let library = home.join("lib/server/libjvm.so");
    let (mut bytes, name) = (fs::read(&library).unwrap(), b"_orig_pc_offset\0");
    let at = bytes.windows(name.len()).position(|it| it == name).unwrap();
    bytes[at + 1] = b'O';
    fs::write(library, bytes).unwrap();

    let mut java = Command::new(home.join("bin/java"));
    java.args(jdk.java(SUBJECT, &["-Xmx64m"], &[]).get_args());
    assert_falls_back(&mut started(&jdk, java), "nmethod::_orig_pc_offset");
}

#[test]
#[ignore = "soak"]
fn early_access_writes_its_own_dump() {
    let (Some(jdk), desk) = (Jdk::get(EARLY_ACCESS), Desk::new()) else { return };
    let mut jvm = subject_on(&jdk, &[]);
    assert_says(
        desk.failure(&format!("record -d 1 -o a.tenure {}", jvm.pid())),
        &["value objects"],
    );
    assert_falls_back(&mut jvm, "value objects");
}

#[test]
#[ignore = "soak"]
fn early_access_dumps_are_read_unless_objects_are_flattened() {
    let (Some(jdk), desk) = (Jdk::get(EARLY_ACCESS), Desk::new()) else { return };
    for (name, options) in [("plain", &[][..]), ("flat", &["--enable-preview"])] {
        let jvm = jdk.start("hotspot/Flat.java", options, &[]);
        jvm.jcmd(&["GC.heap_dump", desk.path(name).to_str().unwrap()]);
    }
    assert_says(desk.failure("histo flat"), &["value objects", "--enable-preview"]);
    // The array and its elements, with compact headers.
    let array = desk.json("show plain Flat.NUMBERS");
    assert_eq!(array["retained"], 400_016 + 100_000 * 16, "{array}");
}

/// The fields that our sources name, that the newest supported JDK exports, and that its successor lacks.
#[test]
#[ignore = "soak"]
fn early_access_lacks_these_fields() {
    let newest = Jdk::VERSIONS[Jdk::VERSIONS.len() - 1];
    let Some((old, new)) = tables_of(newest).zip(tables_of(EARLY_ACCESS)) else { return };
    let mut names = BTreeSet::new();
    add_quoted_names(&workspace_root().join("crates"), &mut names);
    names.retain(|name| old.has(name));
    assert!(names.len() > 100, "{names:?}");
    names.retain(|name| !new.has(name));
    assert_eq!(Vec::from_iter(names), ["G1HeapRegionSetBase::_length"]);
}

fn tables_of(version: u32) -> Option<Tables> {
    let jvm = subject_on(&Jdk::get(version)?, &[]);
    let live = Live::open(Pid(jvm.pid())).unwrap();
    let memory = JvmMemory::find(&live).unwrap();
    Some(Tables::read(&memory, |name| memory.symbol(name)).unwrap())
}

fn add_quoted_names(path: &Path, names: &mut BTreeSet<String>) {
    if let Ok(entries) = fs::read_dir(path) {
        entries.for_each(|entry| add_quoted_names(&entry.unwrap().path(), names));
    } else if let Ok(text) = fs::read_to_string(path) {
        names.extend(text.split('"').filter(|it| it.contains("::_")).map(str::to_owned));
    }
}

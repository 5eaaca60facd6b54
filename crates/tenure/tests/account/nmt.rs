//! The account against `jcmd VM.native_memory`.

use std::fs::File;
use std::os::unix::fs::FileExt;

use tenure_testkit::Jvm;

use crate::support::*;

/// The resident bytes of the mappings that NMT's detailed map files under one of `categories`.
fn resident_by_nmt(jvm: &Jvm, report: &str, categories: &[&str]) -> u64 {
    let pagemap = File::open(format!("/proc/{}/pagemap", jvm.pid())).unwrap();
    let of_line = |line: &str| {
        let (range, rest) = line.strip_prefix("[0x")?.split_once("] reserved")?;
        let category = rest.split_once(" for ")?.1.split(" from").next()?.trim();
        categories.contains(&category).then_some(())?;
        let (start, end) = range.split_once(" - 0x")?;
        let [start, end] = [start, end].map(|at| u64::from_str_radix(at, 16).unwrap() / 4096);
        let mut entries = vec![0; 8 * (end - start) as usize];
        pagemap.read_exact_at(&mut entries, 8 * start).unwrap();
        // Present, and not the shared page of zeros.
        Some(4096 * entries.chunks(8).filter(|entry| entry[7] & 0x81 == 0x81).count() as u64)
    };
    report.lines().filter_map(of_line).sum()
}

/// What the summary gives for a category's `malloc=`.
fn malloc_by_nmt(report: &str, category: &str) -> u64 {
    let section = report.split_once(&format!(" {category} (reserved=")).unwrap().1;
    let figure = section.split_once("(malloc=").unwrap().1;
    figure.split_once("KB").unwrap().0.parse::<u64>().unwrap() * KIB
}

fn check(version: u32, setup: &str) {
    let Some(mut jvm) = tenant(version, &format!("{setup} NativeMemoryTracking=detail")) else {
        return;
    };
    let near = |what: &str, ours, theirs, margin| {
        assert_near(&format!("{what} on {version} {setup}"), ours, theirs, margin)
    };
    order(&mut jvm, "leak 24, classes 1000, churn 16, gc 0, direct 10, malloc 2");
    let report = jvm.jcmd(&["VM.native_memory", "detail"]);
    let (account, _) = settled_account_of(&mut jvm);
    assert_adds_up(&account);
    for (name, categories) in [
        ("java_heap", &["Java Heap"][..]),
        ("metaspace", &["Class", "Metaspace"]),
        ("code_cache", &["Code"]),
        // JDK 8 gives CMS's bitmaps no category.
        ("gc_structures", if version == 8 { &["GC", "Unknown"][..] } else { &["GC"][..] }),
    ] {
        // NMT's map has terabytes for ZGC's heap, and lacks JDK 11's mark stacks.
        let is_unlisted = name == "java_heap" || (name, version) == ("gc_structures", 11);
        if !(setup.starts_with('Z') && is_unlisted) {
            let theirs = resident_by_nmt(&jvm, &report, categories);
            near(name, part(&account, name), theirs, 256 * KIB + theirs / 50);
        }
    }
    // Printing the detailed report takes memory, which its own summary lacks.
    let report = jvm.jcmd(&["VM.native_memory", "summary"]);
    let unsafe_category = if version == 8 { "Internal" } else { "Other" };
    for category in [unsafe_category, "GC"] {
        let mut ours = account["nmt"]["malloc"].as_array().unwrap().iter();
        let ours = number(&ours.find(|it| it["name"] == category).unwrap()["bytes"]);
        near(category, ours, malloc_by_nmt(&report, category), 256 * KIB);
    }
    order(&mut jvm, "malloc 20");
    let untracked = |account: &serde_json::Value| number(&account["nmt"]["untracked"]);
    near(
        "untracked",
        untracked(&settled_account_of(&mut jvm).0),
        untracked(&account) + 20 * MIB,
        MIB,
    );
}

#[test]
fn the_jvms_own_mappings_agree_with_nmt() {
    check(11, "G1");
    check(21, "Parallel");
}

#[test]
#[ignore = "soak"]
fn rss_against_nmt_on_every_collector() {
    on_every_collector(check);
}

//! The parts, against what the tenant was told to take and what others count.

use tenure_testkit::{Jdk, Jvm, debian_package, stdout_of};

use crate::support::*;

/// The sum of one of the kernel's figures over the mappings of a file.
fn mapped_bytes(jvm: &Jvm, file: &str, key: &str) -> u64 {
    let smaps = std::fs::read_to_string(format!("/proc/{}/smaps", jvm.pid())).unwrap();
    let figure = |view: &str| {
        view.split_whitespace().skip_while(|&word| word != key).nth(1).unwrap().parse::<u64>()
    };
    smaps.split(file).skip(1).map(|view| figure(view).unwrap() * KIB).sum()
}

fn check(version: u32, setup: &str) {
    let Some(mut jvm) = tenant(version, setup) else { return };
    let near = |what: &str, ours, theirs, margin| {
        assert_near(&format!("{what} on {version} {setup}"), ours, theirs, margin)
    };
    order(&mut jvm, "leak 24, gc 0, churn 16, gc 0, direct 0, map 0, threads 1");
    let before = account_of(&jvm);
    assert_adds_up(&before);

    let pool =
        order(&mut jvm, "map 6, threads 20, native-thread 3, malloc 12, slack 16, direct 10");
    let (after, [allocated, free]) = settled_account_of(&mut jvm);
    assert_adds_up(&after);
    // The objects of JDK 11's ZGC cannot be read, the JDK's total of direct buffers among them.
    let lacks_direct = (version, setup) == (11, "Z");
    assert_eq!(after["warnings"].as_array().unwrap().len(), usize::from(lacks_direct), "{after:#}");
    let pool = if lacks_direct { 0 } else { pool };
    let growth = |name| part(&after, name).saturating_sub(part(&before, name));
    near("rss", number(&after["rss"]), proc_bytes(&jvm, "smaps_rollup", "Rss:"), MIB);
    near("direct", part(&after, "direct_buffers"), pool, 0);
    // The kernel may take a file's pages back at any time.
    let mapped = mapped_bytes(&jvm, "mapped.dat", "Rss:")..=6 * MIB;
    assert!(mapped.contains(&part(&after, "mapped_buffers")), "{after:#}");
    // The native thread touches 3 MiB, and each of the 20 others some dozens of pages.
    let most = 3 * MIB + 20 * 38 * rustix::param::page_size() as u64;
    assert!((2 * MIB + 1..most).contains(&growth("thread_stacks")), "{version} {setup}: {after:#}");
    assert!(number(&after["stacks"]) >= proc_bytes(&jvm, "status", "Threads:") / KIB);
    // The JVM frees some of its own meanwhile, and small direct buffers refill 5 MiB of the slack.
    let (in_use, slack) = (part(&after, "malloc_in_use"), part(&after, "malloc_free"));
    assert!((12 * MIB..=number(&after["malloc"]["allocated"]) - pool).contains(&in_use));
    assert!((9 * MIB..=number(&after["malloc"]["free"]) + MIB).contains(&slack), "{after:#}");
    let earlier = part(&before, "malloc_in_use") + part(&before, "malloc_free");
    near("malloc", in_use + slack, earlier + 34 * MIB - pool, 5 * MIB);
    near("mallinfo2's use", number(&after["malloc"]["allocated"]), allocated, 128 * KIB);
    near("mallinfo2's free", number(&after["malloc"]["free"]), free, 128 * KIB);
    assert!((24 * MIB..=128 * MIB).contains(&part(&after, "java_heap")), "{after:#}");
    if setup.starts_with('Z') {
        let heap = part(&after, "java_heap");
        near("heap", heap, mapped_bytes(&jvm, "memfd:java_heap", "Pss:"), MIB);
        near(
            "views",
            heap + part(&after, "java_heap_aliases"),
            mapped_bytes(&jvm, "memfd:java_heap", "Rss:"),
            MIB,
        );
    }

    order(&mut jvm, "mmap 20");
    let unexplained = number(&account_of(&jvm)["unexplained"]);
    near("a library's own mapping", unexplained, number(&after["unexplained"]) + 20 * MIB, MIB);
    let share = 100.0 * number(&before["unexplained"]) as f64 / number(&before["rss"]) as f64;
    println!("{version} {setup}: {share:.2}% unexplained");
}

#[test]
fn each_kind_of_memory_lands_in_its_part() {
    for (version, setup) in [(8, "Parallel"), (17, "Z"), (25, "G1"), (27, "G1")] {
        check(version, setup);
    }
}

#[test]
#[ignore = "soak"]
fn rss_on_every_collector() {
    on_every_collector(check);
}

#[test]
fn the_jvm_is_left_alone_and_the_text_names_every_part() {
    let Some(jvm) = tenant(21, "Serial") else { return };
    let text = stdout_of(&mut tenure(&folder(), &format!("rss {}", jvm.pid())));
    for label in ["Java heap", "Metaspace", "Code cache", "malloc, free", "Unexplained", "Next:"] {
        assert!(text.contains(label), "{label} in {text}");
    }
    let proc = |name: &str| format!("/proc/{}/{name}", jvm.pid());
    assert!(!std::fs::read_to_string(proc("maps")).unwrap().contains("libtenure.so"));
    for task in std::fs::read_dir(proc("task")).unwrap().flatten() {
        let name = std::fs::read_to_string(task.path().join("comm")).unwrap_or_default();
        assert!(!name.starts_with("Attach"));
    }
}

#[test]
fn another_allocators_memory_is_unexplained_and_said_to_be() {
    let (Some(jdk), Some(package)) = (Jdk::any(), debian_package("libjemalloc2")) else { return };
    let mut command = jdk.java(TENANT, &["-Xmx64m", "-XX:TieredStopAtLevel=1"], &[]);
    command.env("LD_PRELOAD", package.join("usr/lib/x86_64-linux-gnu/libjemalloc.so.2"));
    let mut jvm = Jvm::spawn(&jdk, command);
    let pool = order(&mut jvm, "direct 8");
    let account = account_of(&jvm);
    assert!(account["warnings"][0].as_str().unwrap().contains("jemalloc"), "{account:#}");
    assert_eq!((part(&account, "direct_buffers"), part(&account, "malloc_in_use")), (pool, 0));
    assert!(part(&account, "metaspace") > 0, "{account:#}");
}

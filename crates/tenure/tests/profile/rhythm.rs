//! A site's estimate does not depend on what the program allocates around it.

use tenure_testkit::Jdk;

use crate::soak::collectors;
use crate::support::*;

/// The sizes that the four sites of `Sites.java` allocate.
const TIGHT: [u64; 4] = [32, 32, 64, 128];
const MIXED: [u64; 4] = [64, 20_000, 100_000, 400_000];
const HUGE: [u64; 4] = [64, 4096, 128 << 10, 2 << 20];

/// Each site gets 1,600 intervals, so 15% is six standard errors.
fn check(jdk: &Jdk, options: &[&str], interval_kib: u64, threads: u32, sizes: [u64; 4]) {
    let (desk, mebibytes) = (Desk::new(), interval_kib * 1600 / 1024);
    let mut target = Target(jdk.start("agent/Sites.java", &[&["-Xmx128m"], options].concat(), &[]));
    let recorder = desk.attach(target.pid(), &format!("-i {interval_kib}k -o a.tenure"));
    let [first, second, third, fourth] = sizes;
    target.0.send(&format!("{mebibytes} {threads} {first} {second} {third} {fourth}"));
    target.0.wait_for("DONE");
    recorder.stop();
    let (report, stacks) = (desk.report("a.tenure"), desk.stacks("a.tenure"));
    let what = format!("JDK {} {options:?}, {threads} threads, {sizes:?}", jdk.version);
    assert_eq!(report["alloc"]["approximate"], false, "{what}");
    assert_eq!(report["warnings"], serde_json::json!([]), "{what}");
    for site in ["Sites.first", "Sites.second", "Sites.third", "Sites.fourth"] {
        let truth = (mebibytes << 20) as f64;
        assert_near(&format!("{site} of {what}"), stacks.bytes(&[site]), truth, 0.15);
    }
}

#[test]
fn interleaved_sites_of_mixed_sizes_are_each_within_15_percent() {
    for jdk in Jdk::all() {
        check(&jdk, &["-XX:+UseG1GC"], 64, 1, MIXED);
    }
}

#[test]
fn jdk_8_samples_tight_loops_and_short_lived_threads_evenly() {
    let Some(jdk) = Jdk::get(8) else { return };
    let options = ["-XX:+UseParallelGC", "-XX:-FastTLABRefill"];
    check(&jdk, &options, 32, 1, TIGHT);
    check(&jdk, &options, 32, 1600, [64, 64, 1024, 8192]);
}

#[test]
fn jdk_25_samples_short_lived_threads_evenly() {
    let Some(jdk) = Jdk::get(25) else { return };
    check(&jdk, &["-XX:+UseSerialGC"], 512, 3200, MIXED);
}

#[test]
#[ignore = "soak"]
fn every_collector_is_sampled_evenly() {
    for jdk in Jdk::all() {
        for mut options in collectors(&jdk) {
            options.extend((jdk.version == 8).then_some("-XX:-FastTLABRefill"));
            // Until JDK 15, ZGC cannot compress class pointers, so each array has a longer header.
            let has_long_headers = jdk.version < 15 && options.contains(&"-XX:+UseZGC");
            options.extend(has_long_headers.then_some("-Dheader=24"));
            for (threads, sizes) in [(1, TIGHT), (1, MIXED), (1, HUGE), (3200, MIXED)] {
                check(&jdk, &options, 512, threads, sizes);
            }
        }
    }
}

//! A JVM whose collector and threads are at work.

use crate::outlines::{assert_same, exhibits, stacks, tag_roots};
use crate::zoo::{NODES, Zoo, check_each, collectors, on_setups};

on_setups! { a_few_dumps_under_constant_gc:
    jdk8_g1_collecting = 8 "+UseG1GC";
    jdk17_shenandoah_collecting = 17 "+UseShenandoahGC";
    jdk21_zgc_collecting = 21 "+UseZGC";
    jdk25_zgc_copied_while_collecting = 25 "copy +UseZGC";
    jdk25_zgc_collecting = 25 "+UseZGC";
}

on_setups! { after_unloading:
    jdk8_cms_unloading = 8 "+UseConcMarkSweepGC";
    jdk17_g1_unloading = 17 "+UseG1GC";
}

#[test]
#[ignore = "soak"]
fn every_collector_under_constant_gc() {
    let compact = ["+UseG1GC", "+UseShenandoahGC", "+UseZGC"]
        .map(|it| (25, format!("{it} +UseCompactObjectHeaders")));
    let setups =
        collectors().into_iter().filter(|(_, options)| !options.contains("Epsilon")).chain(compact);
    check_each(setups, |version, options| under_constant_gc(version, options, 10));
}

#[test]
#[ignore = "soak"]
fn every_collector_after_unloading() {
    check_each(
        collectors().into_iter().filter(|(_, options)| !options.contains("Epsilon")),
        after_unloading,
    );
}

fn a_few_dumps_under_constant_gc(version: u32, options: &str) {
    under_constant_gc(version, options, 3);
}

/// Options that have the concurrent collectors move everything, cycle after cycle.
pub fn restless(version: u32, options: &str) -> &'static str {
    match options {
        _ if options.contains("ZGC") && (version > 21 || options.contains("Generational")) => {
            "ZCollectionIntervalMinor=0.005 ZCollectionIntervalMajor=0.05 ZFragmentationLimit=0 ZYoungCompactionLimit=0"
        }
        _ if options.contains("ZGC") => "ZCollectionInterval=0.01 ZFragmentationLimit=0",
        _ if options.contains("generational") => "ShenandoahGuaranteedYoungGCInterval=10",
        _ if options.contains("Shenandoah") => "ShenandoahGCHeuristics=aggressive",
        _ => "-Xmn8m",
    }
}

fn under_constant_gc(version: u32, options: &str, dumps: usize) {
    let options = format!("{options} {}", restless(version, options));
    let Some(mut zoo) = Zoo::start(version, &options) else { return };
    let its = zoo.its_dump();
    let (expected, mut expected_roots) = (exhibits(&its), tag_roots(&its));
    expected_roots.retain(|root| root.thread.starts_with("zoo"));
    zoo.command("churn");
    zoo.command("spin");

    let taken: Vec<_> = (0..dumps).map(|_| zoo.our_dump(&[])).collect();
    drop(zoo);
    let is_in_pause = |reason: &String| reason.contains("in the middle of a garbage collection");
    let whole: Vec<_> =
        taken.iter().filter(|ours| !ours.facts().partial.iter().any(is_in_pause)).collect();
    assert!(!whole.is_empty());
    for ours in whole {
        assert_eq!(ours.facts().partial, [""; 0]);
        assert_same("exhibits", &exhibits(ours), &expected);
        assert_eq!(ours.count("Zoo$Node"), NODES);
        let roots = tag_roots(ours);
        assert_eq!(Vec::from_iter(expected_roots.difference(&roots)), Vec::<&_>::new());
        assert!(
            roots.iter().any(|root| root.label == "spinning" && root.thread == "zoo running spin")
        );
        let spinning = &stacks(ours)["zoo running spin"];
        assert!(
            spinning.last().is_some_and(|frame| frame.starts_with("java/lang/Thread run")),
            "{spinning:?}"
        );
    }
}

/// A concurrent cycle leaves dead objects behind whose class is gone.
fn after_unloading(version: u32, options: &str) {
    let concurrently =
        if options.contains("Mark") && version == 8 { "AndUnloadsClasses" } else { "" };
    let options =
        format!("{options} +ExplicitGCInvokesConcurrent{concurrently} MaxTenuringThreshold=1");
    let Some(mut zoo) = Zoo::start(version, &options) else { return };
    zoo.command("unload");
    let (reachable, all) = (zoo.our_dump(&[]), zoo.our_dump(&["--all"]));
    let expected = exhibits(&zoo.its_dump());
    for ours in [reachable, all] {
        assert_eq!(ours.facts().partial, [""; 0]);
        assert_same("exhibits", &exhibits(&ours), &expected);
        assert_eq!(ours.count("Zoo$Guest"), 1);
        assert_eq!(ours.count("Zoo$Node"), NODES);
    }
}

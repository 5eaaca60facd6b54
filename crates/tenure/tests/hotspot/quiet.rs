//! A JVM in which nothing runs.

use std::collections::BTreeSet;

use tenure_hprof::{Id, Root, RootKind};

use crate::dump::{Dump, Object};
use crate::outlines::{TagRoot, assert_same, exhibits, stacks, tag_roots};
use crate::zoo::{NODES, Zoo, check_each, collectors, on_setups};

const RESUMED: &str = "zoo virtual running in native";

on_setups! { equals_the_jvm:
    jdk8_parallel = 8 "+UseParallelGC";
    jdk11_parallel_aligned = 11 "+UseParallelGC -UseCompressedClassPointers ObjectAlignmentInBytes=16 -Xshare:off TieredStopAtLevel=1";
    jdk8_cms_uncompressed = 8 "+UseConcMarkSweepGC -UseCompressedOops";
    jdk11_g1 = 11 "+UseG1GC";
    jdk11_epsilon_c1 = 11 "+UseEpsilonGC TieredStopAtLevel=1";
    jdk17_serial_aligned = 17 "+UseSerialGC ObjectAlignmentInBytes=16";
    jdk17_zgc = 17 "+UseZGC";
    jdk21_g1_all_compiled = 21 "+UseG1GC -Xcomp";
    jdk21_shenandoah_wide_classes = 21 "+UseShenandoahGC -UseCompressedClassPointers";
    jdk25_g1_compact = 25 "+UseG1GC +UseCompactObjectHeaders";
    jdk25_zgc = 25 "+UseZGC";
            jdk26_parallel = 26 "+UseParallelGC";
    jdk27_g1_all_compiled = 27 "+UseG1GC -Xcomp";
    jdk27_zgc = 27 "+UseZGC";
    jdk27_parallel_snapshot = 27 "snapshot +UseParallelGC";
    jdk8_cms_copy = 8 "copy +UseConcMarkSweepGC";
    jdk17_zgc_copy = 17 "copy +UseZGC";
    jdk25_g1_copy = 25 "copy +UseG1GC";
    jdk8_g1_snapshot = 8 "snapshot +UseG1GC";
    jdk25_parallel_snapshot = 25 "snapshot +UseParallelGC";
}

#[test]
#[ignore = "soak"]
fn every_quiet_setup() {
    let layouts = [
        ("", 8..=27),
        (" -UseCompressedOops -Xcomp", 8..=27),
        (
            " -UseCompressedClassPointers ObjectAlignmentInBytes=16 -Xshare:off TieredStopAtLevel=1",
            8..=26,
        ),
        (" +UseCompactObjectHeaders", 25..=26),
        (" -UseCompactObjectHeaders ObjectAlignmentInBytes=16 TieredStopAtLevel=1", 27..=27),
    ];
    let setups = collectors().into_iter().flat_map(|(version, collector)| {
        let known =
            layouts.clone().into_iter().filter(move |(_, versions)| versions.contains(&version));
        known.map(move |(layout, _)| (version, format!("{collector}{layout}")))
    });
    check_each(setups, equals_the_jvm);
}

#[test]
#[ignore = "soak"]
fn every_quiet_copy() {
    check_each(
        collectors().into_iter().map(|(version, it)| (version, format!("copy {it}"))),
        equals_the_jvm,
    );
}

#[test]
#[ignore = "soak"]
fn every_quiet_snapshot() {
    let forkable = collectors().into_iter().filter(|(_, options)| !options.contains("ZGC"));
    check_each(forkable.map(|(version, it)| (version, format!("snapshot {it}"))), equals_the_jvm);
}

/// A slot that the collector no longer updates points into space that is used again. Here every
/// aligned address in that space starts a dead object, so any such slot makes a false root.
#[test]
fn stale_slots_are_no_roots() {
    for version in [21, 25] {
        let options = "+UseSerialGC -Xmn96m ObjectAlignmentInBytes=32";
        let Some(mut zoo) = Zoo::start(version, options) else { continue };
        zoo.jvm.jcmd(&["GC.run"]);
        zoo.command("fill");
        assert_eq!(zoo.our_dump(&[]).count("Zoo$Litter"), 0);
    }
}

fn equals_the_jvm(version: u32, options: &str) {
    let Some(mut zoo) = Zoo::start(version, options) else { return };
    let before = zoo.our_dump(&[]);
    let (its, after) = dumps_between_collections(&zoo);
    let expected = exhibits(&its);
    assert!(expected.len() > 2 * NODES);
    for ours in [&before, &after] {
        assert_eq!(ours.facts().partial, [""; 0]);
        assert_same("exhibits", &exhibits(ours), &expected);
        same_stacks(ours, &its);
        same_tag_roots(&zoo, ours, &its);
        knows_the_locks(&zoo, ours);
    }
    assert!(!before.facts().roots_guessed);
    same_classes(&after, &its);
    same_global_roots(&after, &its);
    same_objects(&after, &its);

    zoo.command("litter");
    assert_eq!(zoo.our_dump(&[]).count("Zoo$Litter"), 0);
    let all = zoo.our_dump(&["--all"]);
    assert_eq!(all.count("Zoo$Litter"), if options.contains("ZGC") { 0 } else { 1000 });
    assert_eq!(all.count("Zoo$Node"), NODES);
}

/// The JVM's dump and then ours. A concurrent collector may start a cycle of its own in between.
fn dumps_between_collections(zoo: &Zoo) -> (Dump, Dump) {
    let take = || (zoo.its_dump(), zoo.our_dump(&[]));
    let nothing_moved =
        |(its, ours): &(Dump, Dump)| its.classes.keys().all(|id| ours.classes.contains_key(id));
    std::iter::repeat_with(take).take(2).find(nothing_moved).unwrap_or_else(take)
}

fn same_stacks(ours: &Dump, its: &Dump) {
    let (ours, mut its) = (stacks(ours), stacks(its));
    its.retain(|name, _| name.starts_with("zoo") || name == "main" || name == "Finalizer");
    assert!(its.len() >= 10);
    for frames in ours.iter().filter(|(name, _)| name.ends_with("running in native")).map(|it| it.1)
    {
        assert_eq!(frames.iter().filter(|frame| frame.starts_with("Zoo recurse")).count(), 31);
    }
    for (name, frames) in its {
        // The JVM stops where a mounted virtual thread's frames go on in the heap.
        let length = if name == RESUMED { frames.len() } else { ours[&name].len() };
        assert_same(&name, &ours[&name][..length], &frames);
    }
}

fn same_tag_roots(zoo: &Zoo, ours: &Dump, its: &Dump) {
    let (listed, ours, its) = (stacks(its), tag_roots(ours), tag_roots(its));
    // JDK 21 counts a mounted virtual thread's frames among its carrier's.
    let its: BTreeSet<_> =
        its.into_iter().filter(|root| !root.thread.starts_with("ForkJoinPool")).collect();
    let missing: Vec<_> = its.difference(&ours).collect();
    assert!(missing.is_empty(), "{missing:#?} are not in {ours:#?}");

    // The JVM leaves out some true roots: monitors, arguments of native methods, JNI locals under
    // a pushed frame, and in older releases operands and virtual threads.
    let is_left_out = |root: &&TagRoot| {
        ["monitor", "signal", "outer JNI local", "operand"].contains(&root.label.as_str())
            || !listed.contains_key(&root.thread)
            || root.thread == RESUMED
    };
    let extra: Vec<_> = ours.difference(&its).filter(|root| !is_left_out(root)).collect();
    assert!(extra.is_empty(), "{extra:#?}");

    let held_by = |thread: &str| -> BTreeSet<_> {
        ours.iter().filter(|root| root.thread == thread).map(|root| root.label.as_str()).collect()
    };
    assert_eq!(held_by(""), ["JNI global", "monitor", "signal"].into());
    for prefix in prefixes(zoo) {
        let held_by = |name| held_by(&format!("{prefix} {name}"));
        assert_eq!(held_by("interpreted"), ["argument", "local", "operand"].into());
        assert_eq!(held_by("compiled"), ["compiled", "inlined"].into());
        assert_eq!(held_by("deoptimized"), ["deoptimized"].into());
        assert_eq!(held_by("running in native").len(), 31 + 3);
    }
}

fn prefixes(zoo: &Zoo) -> &'static [&'static str] {
    if zoo.version >= 21 { &["zoo", "zoo virtual"] } else { &["zoo"] }
}

fn knows_the_locks(zoo: &Zoo, ours: &Dump) {
    let threads = &ours.facts().threads;
    for prefix in prefixes(zoo) {
        let thread =
            |name| threads.iter().find(|it| it.name == format!("{prefix} {name}")).unwrap();
        let summary = |name| {
            let lock = thread(name).waiting_for.as_ref();
            (thread(name).state.as_str(), lock.map(|lock| (lock.class.as_str(), lock.owner)))
        };
        let owner = Some(thread("owner").id);
        let sync = "java.util.concurrent.locks.ReentrantLock$NonfairSync";
        assert_eq!(summary("owner"), ("WAITING", None));
        assert_eq!(summary("blocked"), ("BLOCKED", Some(("Zoo$Tag", owner))));
        assert_eq!(summary("queued"), ("WAITING", Some((sync, owner))));
        assert_eq!(summary("waiting"), ("TIMED_WAITING", Some(("Zoo$Tag", None))));
        assert_eq!(summary("running in native"), ("RUNNABLE", None));
    }
}

// From here on, both dumps were taken after the same collection, and have the same addresses.

fn same_classes(ours: &Dump, its: &Dump) {
    for id in its.classes.keys() {
        let name = &its.class_names[id];
        assert_eq!(ours.class_names.get(id), Some(name));
        let describe = |dump: &Dump| {
            let class = &dump.classes[id];
            let fields = class
                .fields
                .iter()
                .map(|field| format!("{} {:?}", dump.string(field.name), field.ty));
            let statics = class
                .statics
                .iter()
                .map(|field| format!("{} {:?}", dump.string(field.name), field.value));
            let is_compared = |line: &String| {
                !line.starts_with('<') && !line.starts_with("init_lock") && name.starts_with("Zoo")
            };
            let members: BTreeSet<_> = fields.chain(statics.filter(is_compared)).collect();
            (class.superclass, class.loader, class.signers, class.protection_domain, members)
        };
        assert_eq!(describe(ours), describe(its), "{name}");
    }
    assert!(ours.classes_named("Zoo$Guest").iter().any(|guest| guest.signers != Id::NULL));
}

fn same_global_roots(ours: &Dump, its: &Dump) {
    for kind in [RootKind::StickyClass, RootKind::JniGlobal, RootKind::ThreadObject] {
        let of_kind = |dump: &Dump| -> BTreeSet<_> {
            let roots = dump.roots.iter().filter(|root| root.kind == kind).map(|root| root.object);
            // The head of the list of cleared references is a root only for a moment.
            let roots = roots.filter(|&id| its.follow(id, "referent").is_none());
            roots
                .filter(|id| its.objects.contains_key(id) || its.classes.contains_key(id))
                .collect()
        };
        let missing: Vec<_> = of_kind(its)
            .difference(&of_kind(ours))
            .map(|&id| (its.class_name_of(id), its.class_names.get(&id)))
            .collect();
        assert_eq!(missing, [], "{kind:?}");
    }
    // The handle is what ties a root to the JNI call that made it.
    let is_tag = |root: &&Root| its.class_name_of(root.object) == "Zoo$Tag";
    let globals = its.roots.iter().filter(|root| root.kind == RootKind::JniGlobal);
    let tagged: Vec<_> = globals.filter(is_tag).collect();
    assert!(
        !tagged.is_empty() && tagged.iter().all(|root| ours.roots.contains(root)),
        "{tagged:?}"
    );
}

/// Every object that the JVM's roots reach in its dump is in ours, and the same.
fn same_objects(ours: &Dump, its: &Dump) {
    let statics = its
        .classes
        .values()
        .flat_map(|class| &class.statics)
        .filter_map(|field| field.value.as_id());
    let mut pending: Vec<_> = its.roots.iter().map(|root| root.object).chain(statics).collect();
    let mut seen = BTreeSet::new();
    let mut different = Vec::new();
    while let Some(id) = pending.pop() {
        let Some(object) = its.objects.get(&id).filter(|_| seen.insert(id)) else { continue };
        let fields = its.fields(id);
        let is_same = match object {
            Object::Instance(..) => {
                ours.class_name_of(id) == its.class_name_of(id) && ours.fields(id) == fields
            }
            _ => ours.objects.get(&id) == Some(object),
        };
        // The references that the collection cleared are being queued meanwhile.
        if fields.iter().all(|(name, _)| name != "referent") {
            different.extend((!is_same).then(|| its.class_name_of(id)));
            pending.extend(fields.iter().filter_map(|(_, value)| value.as_id()));
        }
        if let Object::Objects(_, elements) = object {
            pending.extend(elements.iter().filter(|&&id| id != Id::NULL));
        }
    }
    assert!(seen.len() > 2 * NODES);
    // The threads that clean up change a few objects of the JDK's own.
    assert!(
        different.len() < 20 && different.iter().all(|class| !class.contains("Zoo")),
        "{different:?}"
    );
}

//! What must hold between the figures of any heap.

use serde_json::Value;
use tenure_hprof::{Class, Id, IdSize, RootKind, Type};
use tenure_testkit::Jdk;
use tenure_testkit::tiny::{OBJECT, OBJECT_ARRAY, Tiny};

use crate::dominators::random_heap;
use crate::{Desk, list, number, row};

fn sum(rows: &Value, key: &str) -> u64 {
    list(rows).iter().map(|row| number(&row[key])).sum()
}

#[test]
fn every_view_of_a_random_heap_agrees() {
    for seed in 0..40 {
        let desk = Desk::new();
        let dump = desk.file("heap", &random_heap(&mut fastrand::Rng::with_seed(seed), false).0);
        let ask = |verb, arguments: &[&str]| desk.json(verb, &dump, arguments);
        let all = ["--limit", "1000"];
        let (report, top, histo) =
            (ask("report", &all), ask("top", &all), ask("histo", &["--live"]));
        let total = number(&report["summary"]["reachable_total"]);
        assert_eq!(
            [number(&top["retained"]), sum(&top["objects"], "retained")],
            [total; 2],
            "seed {seed}"
        );
        assert_eq!(histo["total_shallow"], report["summary"]["reachable_bytes"], "seed {seed}");

        assert!(sum(&report["suspects"], "retained") <= total, "seed {seed}");
        for suspect in list(&report["suspects"]) {
            let of_class =
                list(&histo["classes"]).iter().find(|row| row["name"] == suspect["class"]);
            let most = of_class.map_or(&histo["total_count"], |row| &row["count"]);
            assert!(number(&suspect["count"]) <= number(most), "seed {seed}");
            let share = number(&suspect["retained"]) as f64 / total as f64;
            assert!((suspect["share"].as_f64().unwrap() - share).abs() < 1e-9, "seed {seed}");
        }

        for class in list(&histo["classes"]) {
            let name = class["name"].as_str().unwrap();
            let (under, why) = (
                ask("top", &["--under", name, "--limit", "1000"]),
                ask("why", &[name, "--limit", "1000"]),
            );
            assert_eq!(
                [&under["retained"], &why["retained"]],
                [&class["retained"]; 2],
                "seed {seed}, {name}"
            );
            assert!(
                sum(&under["objects"], "retained") <= number(&class["retained"]),
                "seed {seed}, {name}"
            );
            if number(&class["count"]) > 1 {
                let explained = [sum(&why["paths"], "count"), sum(&why["paths"], "retained")];
                assert_eq!(
                    explained,
                    [number(&class["count"]), number(&class["retained"])],
                    "seed {seed}, {name}"
                );
            }
        }
    }
}

const NODE: Id = Id(0x200);

/// Each static field holds an array of so many `byte[]`s of that size, and `QUEUE` a chain of them.
fn holders(arrays: &[(&str, u64, usize)], chain: u64) -> Vec<u8> {
    let mut heap = Tiny::new(IdSize::Eight);
    let mut next = (0x10000..).step_by(4096).map(Id);
    let mut statics = Vec::new();
    for &(field, count, bytes) in arrays {
        let (array, elements) =
            (next.next().unwrap(), Vec::from_iter(next.by_ref().take(count as usize)));
        heap.segment.object_array(array, OBJECT_ARRAY, &elements);
        elements
            .iter()
            .for_each(|&id| heap.segment.primitive_array(id, Type::Byte, &vec![0; bytes]));
        statics.push((field, array));
    }
    let head = (0..chain).fold(Id::NULL, |tail, _| {
        let (payload, node) = (next.next().unwrap(), next.next().unwrap());
        heap.segment.primitive_array(payload, Type::Byte, &[0; 8]);
        heap.instance(node, NODE, &[tail, payload]);
        node
    });
    statics.push(("QUEUE", head));
    let class = Class { id: NODE, superclass: OBJECT, ..Class::default() };
    heap.class(class, "Node", &["next", "payload"], &statics);
    heap.root(RootKind::StickyClass, NODE);
    heap.finish()
}

#[test]
fn why_accounts_for_the_holders_of_small_instances_too() {
    let desk = Desk::new();
    let dump = desk.file("heap", &holders(&[("LARGE", 2500, 104), ("SMALL", 30_000, 40)], 900));
    let why = desk.json("why", &dump, &["byte[]"]);
    let counts: Vec<_> = list(&why["paths"]).iter().map(|path| number(&path["count"])).collect();
    assert_eq!((counts.len(), counts.iter().sum::<u64>()), (3, 33_400), "{why:#}");
    for (found, planted) in counts.into_iter().zip([30_000, 2500, 900]) {
        assert!(found.abs_diff(planted) <= planted / 50, "{found} for {planted}");
    }
}

#[test]
fn a_limit_hides_nothing_silently() {
    let desk = Desk::new();
    let dump = desk.file("heap", &holders(&[("LARGE", 2000, 3000)], 0));
    let all = desk.json("report", &dump, &["--limit", "0"]);
    assert_eq!((all["suspects"].as_array().unwrap().len(), &all["more_suspects"]), (1, &0.into()));
    let top =
        desk.json("top", desk.file("two", &holders(&[("A", 2000, 3000), ("B", 1, 8)], 0)), &[]);
    assert_eq!(top["objects"][0]["more_children"]["count"], 3, "B and two classes: {top:#}");
}

#[test]
fn an_object_in_several_slots_counts_once() {
    let (desk, mut heap) = (Desk::new(), Tiny::new(IdSize::Eight));
    heap.segment.object_array(Id(0x1000), OBJECT_ARRAY, &[Id(0x2000); 5]);
    heap.instance(Id(0x2000), OBJECT, &[]);
    heap.root(RootKind::JniGlobal, Id(0x1000));
    let shown = desk.json("show", desk.file("heap", &heap.finish()), &["0x1000"]);
    assert_eq!([&shown["non_null"], &shown["elements_by_class"][0]["count"]], [5, 1]);
}

#[test]
fn waste_counts_what_it_can_see_and_no_more() {
    let (Some(jdk), desk) = (Jdk::get(21), Desk::new()) else { return };
    let dump = desk.dump(&jdk.start("heap/SharedText.java", &[], &[]), "heap");
    let waste = &desk.json("report", &dump, &["--waste", "--limit", "100"])["waste"];
    let shared = row(&waste["duplicate_strings"]["holders"], "field", "SharedText$Row.status");
    assert!((199_999..=200_000).contains(&number(&shared["count"])), "{shared}");
    assert!(!waste["sparse_collections"].to_string().contains("SharedText"), "{waste}");

    let redacted = desk.path("redacted");
    desk.text("dump", &dump, &["--redact", "-o", crate::text(&redacted)]);
    let blind = &desk.json("report", &redacted, &["--waste", "--limit", "100"])["waste"];
    assert!(blind["duplicate_strings"].is_null());
    assert_eq!(blind["empty_collections"]["count"], waste["empty_collections"]["count"]);
}

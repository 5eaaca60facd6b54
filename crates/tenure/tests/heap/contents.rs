//! Values, collections, arrays and waste, in real JVMs.

use std::path::Path;

use serde_json::{Value, json};
use tenure_testkit::Jdk;

use crate::{Desk, list, number, row};

const LISTS: &str = "arrayList vector linkedList copyOnWrite priorityQueue blockingQueue blockingDeque lockFreeQueue \
                     unmodifiable linkedSet treeSet skipSet deque ring";
const MAPS: &str =
    "hashMap linkedMap treeMap hashtable properties weakMap identityMap concurrentMap skipMap";

#[test]
fn a_museum_of_known_contents() {
    for jdk in [8, 17, 25].into_iter().filter_map(Jdk::get) {
        let desk = Desk::new();
        let dump = desk.dump(&jdk.start("heap/Museum.java", &["-Xmx64m"], &[]), "heap.hprof");
        let show =
            |field: &str| desk.json("show", &dump, &[&format!("Museum.{field}"), "--limit", "200"]);
        values(&show);
        collections(&show);
        waste(&desk, &dump);
    }
}

fn values(show: &dyn Fn(&str) -> Value) {
    assert_eq!([&show("LATIN")["value"], &show("WIDE")["value"]], ["café", "λ😀\u{1b}[31m"]);
    assert_eq!(show("BOX")["value"], 2.5);
    let slots = show("SLOTS");
    assert_eq!(
        [&slots["length"], &slots["non_null"], &slots["elements"][0]["index"]],
        [21504, 15180, 100]
    );
    let classes: Vec<_> = list(&slots["elements_by_class"])
        .iter()
        .map(|row| json!([row["name"], row["count"]]))
        .collect();
    assert_eq!(classes, [json!(["java.lang.String", 10120]), json!(["Museum$Collider", 5060])]);
    assert_eq!(
        [&slots["referrers"][0]["class"], &slots["referrers"][0]["via"]],
        ["class Museum", "SLOTS"]
    );
}

fn collections(show: &dyn Fn(&str) -> Value) {
    for name in LISTS.split(' ') {
        let shown = show(name);
        let elements: Vec<_> =
            list(&shown["entries"]).iter().map(|entry| &entry["value"]["value"]).collect();
        assert_eq!(
            (number(&shown["size"]), json!(elements)),
            (3, json!(["a", "b", "c"])),
            "{name}"
        );
    }
    for name in MAPS.split(' ') {
        let shown = show(name);
        let mut entries: Vec<_> = list(&shown["entries"])
            .iter()
            .map(|entry| format!("{}={}", entry["key"]["value"], entry["value"]["value"]))
            .collect();
        entries.sort();
        assert_eq!(
            (number(&shown["size"]), entries.join(" ")),
            (3, r#""a"=0 "b"=1 "c"=2"#.to_owned()),
            "{name}"
        );
    }
    assert_eq!(list(&show("colliding")["entries"]).len(), 100);
}

fn waste(desk: &Desk, dump: &Path) {
    let waste = &desk.json("report", dump, &["--waste", "--limit", "50"])["waste"];
    let found = |category: &str, field: &str| {
        let holder = row(&waste[category]["holders"], "field", field);
        (number(&holder["count"]), number(&holder["bytes"]) / number(&holder["count"]))
    };
    // Which copy counts as the original is open: it may be the literal.
    assert!((999..=1000).contains(&found("duplicate_strings", "Museum$Order.currency").0));
    assert_eq!(found("duplicate_arrays", "Museum$Order.rates"), (999, 48));
    assert_eq!(found("empty_collections", "Museum$Order.tags"), (1000, 24 + 56));
    assert_eq!(found("sparse_collections", "Museum$Order.lines"), (1000, 99 * 4));
    assert_eq!(found("boxed_numbers", "Museum$Order.cents"), (1000, 24));
    assert_eq!(found("direct_buffers", "Museum.DIRECT"), (1, 3_000_000));
    assert!(number(&waste["direct_buffers"]["bytes"]) < 3_100_000);
    let report = desk.json("report", dump, &[]);
    assert_eq!(report["summary"]["direct_buffer_bytes"], waste["direct_buffers"]["bytes"]);
    assert!(report["next"][0].as_str().unwrap().contains("java.nio.DirectByteBuffer"));
}

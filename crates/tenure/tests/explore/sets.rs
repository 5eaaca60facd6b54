//! Sets of objects, and the views that MAT's users ask for, against what Shop.java planted.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{MARKUP, SECRET, Shop, shop};

impl Shop {
    fn set(&self, set: &str, options: &[&str]) -> Value {
        self.json(&[&["objects", "after.hprof", set], options].concat())
    }

    /// Each group's name and count.
    fn groups(&self, set: &str, options: &[&str]) -> Value {
        let found = self.set(set, options);
        list(&found["groups"]).iter().map(|it| json!([it["name"], it["count"]])).collect()
    }

    fn check_opens(&self, group: &Value) {
        let opened = self.set(group["set"].as_str().unwrap(), &[]);
        assert_eq!(
            (&opened["count"], &opened["shallow"]),
            (&group["count"], &group["shallow"]),
            "{group}"
        );
        assert!(group["retained"].is_null() || group["retained"] == opened["retained"], "{group}");
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("no list: {value}"))
}

fn named<'a>(rows: &'a Value, name: &str) -> &'a Value {
    list(rows).iter().find(|it| it["name"] == name).unwrap_or_else(|| panic!("{name}: {rows}"))
}

#[test]
fn every_group_opens_exactly_the_objects_that_it_counted() {
    let Some(shop) = shop() else { return };
    let keys = "class retained referrers references dominators owners holder";
    let by_neighbours = keys.split(' ').map(|key| ("java.util.ArrayList", key));
    let by_contents = [
        ("collections:all", "size"),
        ("collections:all", "fill"),
        ("java.lang.String", "value"),
        ("Shop.ledger | retained | class java.lang.String", "value"),
        ("sql:SELECT id FROM objects WHERE class = 'Shop$' || 'Session'", "retained"),
    ];
    for (set, key) in by_neighbours.chain(by_contents) {
        let found = shop.set(set, &["--by", key, "--limit", "3"]);
        assert_ne!(found["total_groups"], 0, "{set} by {key}");
        list(&found["groups"]).iter().for_each(|group| shop.check_opens(group));
    }
}

#[test]
fn the_whole_heap_by_class_has_the_sizes_of_the_histogram() {
    let Some(shop) = shop() else { return };
    let classes = shop.json(&["histo", "after.hprof", "--live", "--limit", "0"]);
    let groups = shop.set("top:all | retained", &["--by", "class", "--limit", "0"]);
    // The histogram has no class objects.
    let is_comparable = |it: &&Value| it["name"] != "java.lang.Class";
    let sizes = |rows: &Value| -> BTreeSet<_> {
        let rows = list(rows).iter().filter(is_comparable);
        rows.map(|it| json!([it["name"], it["count"], it["retained"]]).to_string()).collect()
    };
    assert_eq!(sizes(&groups["groups"]), sizes(&classes["classes"]));
    assert!(list(&groups["groups"]).len() > 100);
}

#[test]
fn groups_have_what_the_program_made() {
    let Some(shop) = shop() else { return };
    let by = |set, key| shop.groups(set, &["--by", key]);
    assert_eq!(by("Shop$Order", "referrers"), json!([["java.lang.Object[]", 5000]]));
    assert_eq!(by("Shop$Order", "owners"), json!([["Shop$Session", 5000]]));
    assert_eq!(by("Shop$Order", "holder"), json!([["Shop$Session.orders", 10_000]]));
    assert_eq!(by("Shop$Session | field orders", "size"), json!([["2-3", 5000]]));
    let statuses = shop.groups("Shop$Order", &["--by-field", "status"]);
    let both = [json!(["OPEN", 5000]), json!(["PAID", 5000])];
    assert!(
        list(&statuses).len() == 2 && both.iter().all(|it| list(&statuses).contains(it)),
        "{statuses}"
    );
    assert_eq!(shop.set("Shop$Order | where number = 77", &[])["count"], 1);
    for (step, count) in
        [("size 1-100", 5000), ("size 3-", 0), ("fill 20%", 5000), ("fill 21-99%", 0)]
    {
        let found = shop.set(&format!("Shop$Session | field orders | {step}"), &[]);
        assert_eq!(found["count"], count, "{step}");
    }
    let refusal = shop.refusal(&["objects", "after.hprof", "Shop$Order", "--by-field", "numbr"]);
    assert!(refusal.contains("did you mean number"), "{refusal}");
    assert_eq!(shop.set(&format!("text:{SECRET}-499"), &[])["count"], 11);

    let suspect = &shop.json(&["report", "after.hprof"])["suspects"][0];
    assert_eq!(shop.set(suspect["set"].as_str().unwrap(), &[])["retained"], suspect["retained"]);
    let refusal = shop.refusal(&["objects", "after.hprof", "Shop$Order | retaind"]);
    assert!(refusal.contains("retaind") && refusal.contains("objects --help"), "{refusal}");
}

#[test]
fn tiles_and_rows_of_waste_lead_to_their_objects() {
    let Some(shop) = shop() else { return };
    let waste = &shop.json(&["report", "after.hprof", "--waste"])["waste"];
    for kind in ["duplicate_strings", "duplicate_objects", "empty_collections"] {
        let whole = shop.set(&format!("waste:{kind}"), &[]);
        assert_eq!(whole["count"], waste[kind]["count"], "{kind}");
        let owner = &waste[kind]["holders"][0];
        assert_eq!(shop.set(owner["set"].as_str().unwrap(), &[])["count"], owner["count"]);
    }
    let holders = shop.groups("text:EUR | where =EUR", &["--by", "holder"]);
    assert_eq!(holders[0], json!(["Shop$Order.currency", 10_000]));
}

#[test]
fn loaders_roots_and_properties_are_the_programs() {
    let Some(shop) = shop() else { return };
    let loaders = shop.json(&["loaders", "after.hprof"]);
    let is_plugins = |it: &&Value| it["object"]["class"] == "Shop$PluginLoader";
    let plugins = list(&loaders["loaders"]).iter().find(is_plugins).unwrap();
    assert_eq!((&plugins["classes"], &plugins["instances"]["count"]), (&json!(1), &json!(1)));
    let listed = shop.serve(&["after.hprof"]).json("api/0/histo?loader=0x0");
    assert_eq!(loaders["loaders"][0]["classes"], listed["total_rows"]);
    let own = format!("{MARKUP}@{}", plugins["object"]["id"].as_str().unwrap());
    assert_eq!((&plugins["depth"], &shop.set(&own, &[])["count"]), (&json!(3), &json!(1)));

    let roots = shop.json(&["roots", "after.hprof"]);
    list(&roots["roots"]).iter().for_each(|group| shop.check_opens(group));
    for strength in list(&roots["references"]) {
        for group in [strength, &strength["referents"], &strength["not_strongly_held"]] {
            shop.check_opens(group);
        }
    }
    let referents =
        shop.groups("references:weak | field referent", &["--by", "class", "--limit", "0"]);
    assert!(list(&referents).contains(&json!(["int[]", 1])), "{referents}");

    let properties = shop.json(&["properties", "after.hprof"]);
    assert_eq!(named(&properties["properties"], "java.specification.version")["value"], "17");
}

#[test]
fn a_list_is_filtered_and_a_value_is_saved_whole() {
    let Some(shop) = shop() else { return };
    let wanted = format!("{SECRET}-4999");
    let shown = shop.json(&["show", "after.hprof", "Shop.sessions", "--filter", &wanted]);
    assert_eq!(list(&shown["entries"]).len(), 1, "{shown}");

    let folder = tempfile::tempdir().unwrap();
    let saved = |target: &str| {
        let file = folder.path().join(target);
        let arguments = ["show", "after.hprof", target, "-o", file.to_str().unwrap()];
        tenure_testkit::stdout_of(&mut shop.tenure(&arguments));
        std::fs::read(file).unwrap()
    };
    let hostile = format!("=cmd|{MARKUP}</script>\u{1b}[2J```");
    assert_eq!(saved("Shop.ledger.hostile"), hostile.as_bytes());
    assert_eq!(saved("Shop.ledger.plugin.cache"), vec![0; 3 << 20]);
}

#[test]
fn the_flame_graph_of_a_heap_adds_up_to_it() {
    let Some(shop) = shop() else { return };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("heap.folded");
    let arguments = ["export", "after.hprof", "-o", file.to_str().unwrap()];
    tenure_testkit::stdout_of(&mut shop.tenure(&arguments));
    let folded = std::fs::read_to_string(file).unwrap();
    let under = |frame: &str| -> u64 {
        let lines = folded.lines().filter(|line| line.contains(frame));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    };
    assert_eq!(shop.set("top:all", &[])["retained"], under(""));
    // The bytes are sampled, and a share is right within one percentage point.
    let sessions = shop.set("Shop.sessions", &[])["retained"].as_u64().unwrap();
    assert!(sessions.abs_diff(under("Shop.sessions")) < under("") / 100);
    assert!(!folded.contains(SECRET));
}

//! What threads share, copies of classes, long texts and flags, against what Workshop.java planted.

use serde_json::{Value, json};
use tenure_testkit::{Jdk, stdout_of};

use crate::support::{Shop, shop};

fn column(rows: &Value, key: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

fn threads_share_what_only_they_hold(shop: &Shop) {
    let threads = shop.json(&["threads", "workshop.hprof", "--limit", "0"]);
    let shared_mib = |name| {
        let group = threads["groups"].as_array().unwrap().iter().find(|it| it["name"] == name);
        group.unwrap()["shared"].as_u64().unwrap() >> 20
    };
    assert_eq!(["captures-#", "takes-#", "stock-#"].map(shared_mib), [4, 2, 0], "{threads:#}");
    assert_eq!(["a-#", "b-#", "c-#", "d-#", "e-#"].map(shared_mib), [1; 5]);
    assert_eq!(threads["groups"][0]["name"], "captures-#");
}

fn a_class_of_three_loaders_is_a_duplicate(shop: &Shop) {
    let loaders = shop.json(&["loaders", "workshop.hprof"]);
    assert_eq!(column(&loaders["duplicates"], "name"), ["Workshop$Tool"]);
    let tool = &loaders["duplicates"][0];
    assert_eq!(tool["copies"], 3);
    for loader in tool["loaders"].as_array().unwrap() {
        let copy = format!("Workshop$Tool@{}", loader.as_str().unwrap());
        assert_eq!(shop.json(&["objects", "workshop.hprof", &copy])["count"], 1);
    }
}

fn long_texts_that_end_differently_are_two_values(shop: &Shop) {
    let letters = "Workshop.LETTERS | retained | class java.lang.String";
    let count = |set: &str| shop.json(&["objects", "workshop.hprof", set])["count"].take();
    let groups = &shop.json(&["objects", "workshop.hprof", letters, "--by", "value"])["groups"];
    assert_eq!(column(groups, "count"), [2, 1]);
    let moulds = ["objects", "workshop.hprof", "Workshop.MOULDS | children", "--by", "value"];
    assert_eq!(column(&shop.json(&moulds)["groups"], "count"), [2, 1]);
    assert_eq!(count(groups[1]["set"].as_str().unwrap()), 1);
    assert_eq!(count(&format!("{letters} | where ={}Ann", "Dear customer, ".repeat(100))), 2);
}

fn an_inferred_root_holds_strongly(shop: &Shop) {
    let count = |set| shop.json(&["objects", "workshop.hprof", set])["count"].take();
    let sets =
        ["Workshop$Blueprint", "Workshop$Blueprint | weakly-held", "Workshop$Sketch | weakly-held"];
    assert_eq!(sets.map(count), [1, 0, 1]);
}

#[test]
fn a_workshop_is_as_it_was_planted() {
    let (Some(shop), Some(jdk)) = (shop(), Jdk::get(17)) else { return };
    let options = ["-Xms256m", "-XX:+UseSerialGC", "-Dworkshop.owner=nobody"];
    stdout_of(jdk.java("explorer/Workshop.java", &options, &[]).current_dir(&shop.folder));
    threads_share_what_only_they_hold(shop);
    a_class_of_three_loaders_is_a_duplicate(shop);
    long_texts_that_end_differently_are_two_values(shop);
    an_inferred_root_holds_strongly(shop);

    let flags = shop.json(&["properties", "workshop.hprof"])["flags"].take();
    assert!(options.iter().all(|it| flags.as_array().unwrap().contains(&json!(it))), "{flags}");
}

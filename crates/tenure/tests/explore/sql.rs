use serde_json::{Value, json};
use tenure_testkit::stdout_of;

use crate::support::{MARKUP, SECRET, documented, shop};

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn the_documented_examples_answer_rightly() {
    let Some(shop) = shop() else { return };
    let answers: Vec<_> = documented("sql").iter().map(|sql| shop.rows(sql)).collect();
    let [sessions, urls, threads, maps, arrays, paid, classes, inbound, dominated, entries] =
        &answers[..]
    else {
        panic!("{} examples", answers.len())
    };
    assert_eq!(list(sessions).len(), 5000);
    assert_eq!(sessions[0][1], 24);
    assert!(list(urls).contains(&json!([format!("https://shop.test/{SECRET}")])), "{urls}");
    assert_eq!(threads[0][0], format!("export-{SECRET}{MARKUP}"));
    assert!(list(threads).iter().any(|row| row[0] == "Finalizer"), "a subclass: {threads}");
    assert_eq!(*maps, json!([[shop.json(&["show", "after.hprof", "Shop.sessions"])["id"], 5000]]));
    assert_eq!(*arrays, json!([[3 << 20]]));
    assert_eq!(*paid, json!([[1], [3], [5]]));
    assert_eq!(classes[0], json!(["Shop$Order", 10_000, 320_000]));
    assert_eq!(*inbound, json!([["Shop", "ledger"]]));
    assert_eq!(dominated[0][0], MARKUP);
    assert_eq!(list(entries).len(), 5000);
    assert!(list(entries).contains(&json!([format!("{SECRET}-4999"), 2])));
}

#[test]
fn the_tables_agree_with_the_report() {
    let Some(shop) = shop() else { return };
    let summary = &shop.json(&["report", "after.hprof"])["summary"];
    let sum =
        |one: &str, other: &str| summary[one].as_u64().unwrap() + summary[other].as_u64().unwrap();
    let bytes = sum("reachable_bytes", "class_bytes");
    let totals = shop.rows(
        "SELECT count(*), sum(shallow), sum(retained) FILTER (WHERE dominator IS NULL),
         (SELECT sum(count) FROM classes), (SELECT count(*) FROM threads) FROM objects",
    );
    let objects = sum("reachable_objects", "reachable_classes");
    assert_eq!(
        totals[0],
        json!([objects, bytes, bytes, summary["reachable_objects"], summary["threads"]])
    );
    let local = "SELECT kind, frame FROM roots WHERE class_of(id) = 'java.lang.StringBuilder' AND retained(id) > 2e6";
    assert_eq!(shop.rows(local)[0], json!(["java_frame", "Shop.export"]));
}

/// `+column` hides a filter from the planner.
#[test]
fn a_search_of_the_index_finds_what_a_scan_does() {
    let Some(shop) = shop() else { return };
    let rows = |sql: &str| shop.json(&["query", "before.hprof", sql])["rows"].take();
    for (table, filter) in [
        ("objects", "?class = 'java.lang.Class'"),
        ("objects", "?class IN ('Shop$Status', 'int[]', 'absent', NULL)"),
        ("objects", "?class LIKE 'shop$_e%r'"),
        ("objects", "?class GLOB 'Shop$[LC]*'"),
        ("objects", "?class = 'Shop$Ledger' OR ?id = object('Shop.ledger')"),
        ("objects", "?dominator = object('Shop.ledger')"),
        ("refs", "?target = object('Shop.catalog') OR ?source = object('Shop.ledger')"),
    ] {
        let sql = |mark| {
            format!("SELECT * FROM {table} WHERE {} ORDER BY 1, 2", filter.replace('?', mark))
        };
        let searched = rows(&sql(""));
        assert!(searched != json!([]) && searched == rows(&sql("+")), "{filter}");
        let plan = rows(&format!("EXPLAIN QUERY PLAN {}", sql(""))).to_string();
        let column = filter[1..].split(' ').next().unwrap();
        assert!(plan.contains(&format!(":{column}")), "{filter}: {plan}");
    }
}

#[test]
fn functions_read_exact_values() {
    let Some(shop) = shop() else { return };
    let values = shop.rows(
        "SELECT field(id, 'largest'), field(id, 'rate'), field(id, 'nothing'), field(id, 'absent.x'),
         size(field(id, 'digits')), text(NULL), instance_of(field(id, 'weak'), 'java.lang.ref.Reference'),
         (SELECT strength FROM refs WHERE source = field(id, 'weak') AND field = 'referent')
         FROM objects WHERE class = 'Shop$Ledger'",
    );
    assert_eq!(values, json!([[i64::MAX, 0.1, null, null, 3, null, 1, "weak"]]));
}

#[test]
fn a_class_needs_no_package() {
    let Some(shop) = shop() else { return };
    let count = |class: &str| {
        shop.rows(&format!(
            "SELECT count(*), sum(instance_of(id, '{class}')) FROM instances('{class}')"
        ))
    };
    let whole = count("java.util.HashMap");
    assert!(whole[0][0].as_u64() > Some(0) && whole[0][0] == whole[0][1], "{whole}");
    assert_eq!(count("HashMap"), whole);
}

#[test]
fn nothing_can_be_written() {
    let Some(shop) = shop() else { return };
    for sql in [
        "DELETE FROM classes",
        "UPDATE objects SET shallow = 0",
        "CREATE TEMP TABLE t(a)",
        "ATTACH 'made.db' AS made",
        "VACUUM INTO 'made.db'",
        "PRAGMA writable_schema = 1",
        "SELECT 1; SELECT 2",
        "",
    ] {
        let message = shop.refusal(&["query", "after.hprof", sql]);
        assert!(message.contains("give one SELECT"), "{sql}: {message}");
    }
    assert!(!shop.folder.join("made.db").exists());
    assert!(
        shop.refusal(&["query", "after.hprof", "SELECT * FROM object"])
            .contains("objects(id, class")
    );
    assert!(
        shop.refusal(&["query", "after.hprof", "SELECT * FROM entries"])
            .contains("need an argument")
    );
}

#[test]
fn hostile_text_stays_text() {
    let Some(shop) = shop() else { return };
    let sql = "SELECT text(field(object('Shop.ledger'), 'hostile')) AS text, -1 AS number";
    let text = format!("=cmd|{MARKUP}</script>\\u{{1b}}[2J```");
    let printed =
        |flags: &[&str]| stdout_of(shop.tenure(&["query", "after.hprof", sql]).args(flags));
    assert_eq!(printed(&["--csv"]), format!("text,number\n'{text},-1\n"));
    assert!(printed(&[]).contains(&text));
}

use std::process::{Command, Output};

use serde_json::{Value, json};
use tenure_hprof::{Class, Id, IdSize, RootKind, Type};
use tenure_testkit::stdout_of;
use tenure_testkit::tiny::{OBJECT, Tiny};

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
        "SELECT field(id, 'largest'), field(id, 'rate'), field(id, 'nothing'), field(id, 'nothing.x'),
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
fn a_wrong_name_is_an_error_with_suggestions() {
    let Some(shop) = shop() else { return };
    let ledger = "FROM instances('Shop$Ledger')";
    for (sql, expected) in [
        ("SELECT count(*) FROM instances('java.util.HashMpa')", "did you mean java.util.HashMap"),
        ("SELECT count(*) FROM instances('Session')", "did you mean Shop$Session"),
        ("SELECT count(*) FROM instances('java.util.Map')", "java.util.Map is an interface"),
        ("SELECT count(*) FROM instances('Map')", "java.util.HashMap"),
        ("SELECT count(*) FROM instances('Type')", "java.lang.reflect.Type"),
        ("SELECT instance_of(NULL, 'Shop$Ordre')", "did you mean Shop$Order"),
        (&format!("SELECT sum(instance_of(id, 'Runnable')) {ledger}"), "is an interface"),
        (&format!("SELECT count(*) {ledger} WHERE field(id, 'larges') > 0"), "mean largest?"),
        // Other classes have these fields.
        (&format!("SELECT count(*) {ledger} WHERE field(id, 'size') > 0"), "has a field size"),
        (&format!("SELECT field(id, 'weak.hash') {ledger}"), "java.lang.ref.WeakReference"),
    ] {
        let output = shop.tenure(&["query", "before.hprof", sql, "--csv"]).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), &b""[..]), "{sql}");
        assert!(message.contains(expected), "{sql}: {message}");
    }
}

#[test]
fn names_that_are_right_for_some_rows_or_are_computed_pass() {
    let Some(shop) = shop() else { return };
    for (sql, expected) in [
        (
            "SELECT count(field(id, 'largest')) FROM objects WHERE class IN ('Shop$Ledger', 'Shop$Status')",
            1,
        ),
        (
            "SELECT count(iif(has_field(id, 'absent'), field(id, 'absent'), NULL)) FROM instances('Shop$Ledger')",
            0,
        ),
        ("SELECT has_field(object('Shop.ledger'), 'weak.referent')", 1),
        (
            "SELECT count(*) FROM instances('java.lang.StackOverflowError') WHERE field(id, 'depth') < 0",
            0,
        ),
        ("SELECT count(*) FROM classes c, instances(c.name) WHERE c.name LIKE 'java.util.Ma_'", 0),
    ] {
        assert_eq!(shop.rows(sql), json!([[expected]]), "{sql}");
    }
}

#[test]
fn a_comparison_with_no_class_warns() {
    let Some(shop) = shop() else { return };
    let warnings = |filter: &str| {
        let sql = format!("SELECT count(*) FROM objects WHERE {filter}");
        shop.json(&["query", "before.hprof", &sql])["warnings"].to_string()
    };
    assert_eq!(warnings("class = 'Shop$Ledger'"), "[]");
    for (filter, expected) in [
        ("class = 'Shop$Legder'", "did you mean Shop$Ledger"),
        ("class = 'HashMap'", "did you mean java.util.HashMap?"),
        ("class IN ('Shop$Ledger', 'java.util.List')", "java.util.List is an interface"),
        ("dominator = object('Shop.ledger') AND class != 'Absent'", "no class named Absent"),
    ] {
        assert!(warnings(filter).contains(expected), "{filter}: {}", warnings(filter));
    }
}

#[test]
fn a_list_of_arguments_gives_what_each_does_alone() {
    let Some(shop) = shop() else { return };
    let maps = "SELECT id FROM instances('HashMap') WHERE size(id) BETWEEN 1 AND 99";
    let sizes = shop.rows(&format!("SELECT id, size(id) FROM ({maps}) ORDER BY 1"));
    assert!(list(&sizes).len() > 2, "{sizes}");
    for rows in [
        format!("entries WHERE collection IN ({maps})"),
        format!("({maps}) JOIN entries ON collection = id"),
    ] {
        let sql = format!("SELECT collection, count(*) FROM {rows} GROUP BY 1 ORDER BY 1");
        assert_eq!(shop.rows(&sql), sizes, "{rows}");
    }
    let counts = shop.rows(
        "SELECT superclass, count(*) FROM instances
         WHERE superclass IN ('Shop$Order', 'Shop$Session') GROUP BY 1 ORDER BY 1",
    );
    assert_eq!(counts, json!([["Shop$Order", 10_000], ["Shop$Session", 5000]]));
}

/// Runs a query on a declared heap.
fn query_tiny(heap: Tiny) -> impl Fn(&str, &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("tiny.hprof"), heap.finish()).unwrap();
    move |sql, flags| {
        let mut command = Command::new(tenure_testkit::under_test(env!("CARGO_BIN_EXE_tenure")));
        command.current_dir(&folder).args(["query", "tiny.hprof", sql, "--csv", "--no-cache"]);
        command.args(flags).output().unwrap()
    }
}

#[test]
fn a_name_in_two_packages_is_an_error() {
    let mut heap = Tiny::new(IdSize::Eight);
    for (id, name) in [(0x200, "a/Node"), (0x208, "b/Node")] {
        heap.class(
            Class { id: Id(id), superclass: OBJECT, ..Class::default() },
            name,
            &["next"],
            &[],
        );
    }
    let output = query_tiny(heap)("SELECT count(*) FROM instances('Node')", &[]);
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("give the package: a.Node, b.Node"));
}

#[test]
fn a_long_text_is_whole_or_an_error() {
    const CHARS: usize = 17 << 20;
    let mut heap = Tiny::new(IdSize::Eight);
    let string = Class { id: Id(0x200), superclass: OBJECT, ..Class::default() };
    heap.class(string, "java/lang/String", &["value"], &[]);
    heap.instance(Id(0x1000), Id(0x200), &[Id(0x2000)]);
    heap.segment.primitive_array(Id(0x2000), Type::Byte, &vec![b'x'; CHARS]);
    heap.root(RootKind::JniGlobal, Id(0x1000));
    let (query, sql) = (query_tiny(heap), "SELECT octet_length(text('0x1000')) AS bytes");
    assert_eq!(query(sql, &["--max-memory", "1g"]).stdout, format!("bytes\n{CHARS}\n").as_bytes());
    let refused = query(sql, &["--max-memory", "32m"]);
    assert_eq!(refused.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("the text of 0x1000 is longer"));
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

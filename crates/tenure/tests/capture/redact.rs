//! `--redact`, from every source.

use std::fs;

use serde_json::Value;
use tenure_testkit::corpus;

use crate::support::*;

/// A string's text in both codings, the start of every card number, and a thread's name.
const SECRETS: [&[u8]; 4] =
    [b"hunter2", b"\0h\0u\0n\0t\0e\0r\x002", b"\x5e\xc2\xe7\x5e\xc2\xe7", b"Reference Handler"];

fn secrets_in(desk: &Desk, name: &str) -> usize {
    let bytes = fs::read(desk.path(name)).unwrap();
    SECRETS.iter().filter(|secret| bytes.windows(secret.len()).any(|it| it == **secret)).count()
}

/// Counts, sizes and retained sizes by class. The caches of boxes come to retain their boxes.
fn structure(desk: &Desk, name: &str) -> Vec<(Value, Value, Value, Option<Value>)> {
    let Value::Array(rows) = desk.json(&format!("histo {name} --live"))["classes"].take() else {
        panic!("no classes")
    };
    let is_box_array = |name: &Value| {
        ["Byte", "Character", "Integer", "Long", "Short"]
            .iter()
            .any(|it| name == &format!("java.lang.{it}[]"))
    };
    let row = |mut row: Value| {
        let retained = (!is_box_array(&row["name"])).then(|| row["retained"].take());
        (row["name"].take(), row["count"].take(), row["shallow"].take(), retained)
    };
    let mut rows: Vec<_> = rows.into_iter().map(row).collect();
    rows.sort_by_key(|row| format!("{row:?}"));
    assert!(rows.iter().all(|row| row.0.is_string() && row.1.is_u64() && row.2.is_u64()));
    rows
}

/// How many different objects the boxed letters, digits and initials of the subject are.
fn distinct_boxes(desk: &Desk, name: &str) -> Value {
    let sql = "SELECT count(DISTINCT target) FROM refs WHERE source IN \
               (SELECT id FROM instances('Subject$Boxed') UNION \
                SELECT field(id, 'letters') FROM instances('Subject$Boxed')) \
               AND class_of(target) IN ('java.lang.Character', 'java.lang.Byte')";
    let output = desk.tenure(&format!("query {name} --json")).arg(sql).output().unwrap();
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["rows"][0][0].take()
}

#[test]
fn no_source_gives_a_secret_away() {
    let Some(jvm) = subject(&[]) else { return };
    let (desk, pid) = (Desk::new(), jvm.pid());
    let Some(()) = desk.gcore(pid) else { return };
    let sources =
        [&format!("{pid} --method jvm"), &format!("{pid} --method freeze"), "core", "plain"];
    for source in sources {
        desk.json(&format!("dump {source} -o open --force"));
        assert!(secrets_in(&desk, "open") >= 3, "{source}");
        assert_eq!(distinct_boxes(&desk, "open"), 8, "{source}");
        assert_eq!(desk.json(&format!("dump {source} -o out --force --redact"))["redacted"], true);
        assert_eq!((secrets_in(&desk, "out"), desk.count("out", "Order")), (0, 1000), "{source}");
        assert_eq!(distinct_boxes(&desk, "out"), 2, "{source}");
        if ["core", "plain"].contains(&source) {
            assert_eq!(structure(&desk, "out"), structure(&desk, "open"));
        }
        fs::rename(desk.path("open"), desk.path("plain")).unwrap();
    }
}

#[test]
fn every_dialect_keeps_its_structure() {
    for name in [
        "android19_leak_service_binder",
        "sun_jdk5_13_x32",
        "oracle_jdk8_05_x64",
        "sun_jdk6_31_hprofagent_compressedOops",
    ] {
        let Some(original) = corpus(&format!("{name}.hprof.gz")) else { return };
        let desk = Desk::new();
        std::os::unix::fs::symlink(original, desk.path("original")).unwrap();
        assert_eq!(desk.json("dump original -o out --redact")["partial"], false, "{name}");
        assert_eq!(structure(&desk, "out"), structure(&desk, "original"), "{name}");
    }
}

#[test]
fn a_cut_dump_is_redacted_as_far_as_it_goes_and_stays_partial() {
    let Some(jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    desk.json(&format!("dump {} -o whole --method jvm", jvm.pid()));
    let whole = fs::read(desk.path("whole")).unwrap();
    fs::write(desk.path("cut"), &whole[..whole.len() - 10_001]).unwrap();
    assert_eq!(desk.json("dump cut -o out --redact")["partial"], true);
    assert_eq!(
        (secrets_in(&desk, "out"), desk.count("out", "Order")),
        (0, desk.count("cut", "Order"))
    );
    assert_eq!(desk.json("histo out")["partial"], true);
}

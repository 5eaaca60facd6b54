//! Values and the collections of libraries, beside what the JVM itself printed for them.

use serde_json::Value;

use crate::{CAFFEINE, GUAVA, Program, Run};

fn rows(run: &Run, sql: &str) -> Vec<Value> {
    run.json(&["query", "heap.hprof", sql])["rows"].as_array().unwrap().clone()
}

#[test]
fn values_read_as_the_jdk_writes_them() {
    for version in [17, 25] {
        let Some(program) = Program::new("Values", version, &[]) else { continue };
        let run = program.run("");
        let rows = rows(&run, "SELECT text(value) FROM entries(object('Values.ALL'))");
        let texts: Vec<_> = rows.iter().map(|row| row[0].as_str().unwrap_or_default()).collect();
        assert_eq!(texts, run.printed.lines().collect::<Vec<_>>());
    }
}

#[test]
fn the_collections_of_libraries_have_their_entries() {
    let libraries = [
        GUAVA,
        CAFFEINE,
        "it.unimi.dsi:fastutil-core:8.5.15",
        "org.eclipse.collections:eclipse-collections:11.1.0",
        "org.jetbrains.kotlin:kotlin-stdlib:1.9.10",
        "org.scala-lang:scala-library:2.13.15",
    ];
    let Some(program) = Program::new("Containers", 21, &libraries) else { return };
    let run = program.run("");
    let read = |item| format!("iif(typeof({item}) = 'text', text({item}), {item})");
    let entry = format!("coalesce({} || '=', '') || {}", read("e.key"), read("e.value"));
    let entries = format!("SELECT group_concat({entry}, ',') FROM entries(c.value) e");
    let sql = format!(
        "SELECT class_of(c.value), size(c.value), ({entries}) FROM entries(object('Containers.ALL')) c"
    );
    let rows = rows(&run, &sql);
    assert_eq!(rows.len(), run.printed.lines().count());
    for (row, line) in rows.iter().zip(run.printed.lines()) {
        let mut entries: Vec<_> =
            row[2].as_str().into_iter().flat_map(|it| it.split(',')).collect();
        entries.sort_unstable();
        assert_eq!(format!("{} {}", row[0].as_str().unwrap(), entries.join(",")), line);
        assert_eq!(row[1], entries.len(), "{}", row[0]);
    }
    let waste =
        run.json(&["report", "heap.hprof", "--waste"])["waste"]["empty_collections"].clone();
    let mut holders = waste["holders"].as_array().unwrap().iter();
    let own = holders.find(|it| it["field"] == "com.example.Containers.ALL").unwrap();
    assert!(own["count"].as_u64() >= Some(15), "{own}");
}

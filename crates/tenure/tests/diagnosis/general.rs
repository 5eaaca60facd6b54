//! What must work without any knowledge of a library.

use tenure_testkit::stdout_of;

use crate::{HSQLDB, Program, SPRING_BOOT, VAVR, rules};

#[test]
fn the_collection_that_grows_is_named() {
    let Some(program) = Program::new("Mistakes", 21, &[]) else { return };
    for (kind, headline) in [
        ("few-tenants", "Tenant.events has 40,000 entries in 5 × ArrayList"),
        ("many-tenants", "Mistakes.TENANTS has 2,000 entries, mostly in Tenant.events"),
        ("uneven-tenants", "Mistakes.TENANTS has 1,601 entries, mostly in Tenant.events"),
        ("lists", "Mistakes.BY_DAY has 40,000 entries in 5,007 × ArrayList"),
        ("even-lists", "Mistakes.BY_DAY has 400 collections with 40,000 entries"),
        ("linked", " has 40,001 × Node"),
        ("subclass", "Mistakes.RECENT has 40,000 entries of Details"),
    ] {
        let suspect = program.run(kind).only_suspect(headline, &[]);
        assert_eq!(rules(&suspect), [""; 0]);
        assert!(suspect["share"].as_f64() > Some(0.8), "{suspect:#}");
    }
}

#[test]
fn an_unknown_container_is_counted_by_its_shape() {
    let Some(program) = Program::new("History", 25, &[VAVR]) else { return };
    let headline = "History.revisions has 20,000 × Revision, mostly in Revision.cells";
    assert_eq!(program.run("").only_suspect(headline, &["Revision{number="])["entries"], 20_000);
}

#[test]
fn an_idle_service_is_healthy() {
    let Some(program) = Program::new("WebShop", 21, &[SPRING_BOOT]) else { return };
    program.run("/hello").assert_healthy();
}

#[test]
fn an_out_of_memory_error_has_its_request_and_its_sql() {
    let Some(program) = Program::new("Export", 21, &[HSQLDB]) else { return };
    let run = program.run_with(&["-Xmx32m"], "");
    let screen =
        ["the heap was full", "/export?tenant=42", "select n from unnest(", "Export.java:"];
    let suspect = run.only_suspect("a local of Export.readAll has", &screen);
    assert_eq!(suspect["owner"], "com.example.Export.readAll");
    let hidden = stdout_of(&mut run.tenure(&["report", "heap.hprof", "--no-values", "--json"]));
    assert!(["tenant", "unnest", "rrrr"].iter().all(|value| !hidden.contains(value)), "{hidden}");
}

#[test]
fn tomcats_request_is_found_too() {
    let Some(program) = Program::new("WebShop", 17, &[SPRING_BOOT]) else { return };
    let run = program.run_with(&["-Xmx48m"], "/export?year=2031");
    run.first_suspect("a local of WebShop.export has", &[]);
    assert_eq!(run.report()["out_of_memory"]["request"], "/export?year=2031");
}

#[test]
fn clearing_fields_frees_what_the_jvm_then_frees() {
    let Some(program) = Program::new("Indexes", 21, &[]) else { return };
    let run = program.run("");
    let suspect = run.only_suspect("share 20,000 entries", &["hold the same entries"]);
    assert_eq!(
        suspect["held_by"].to_string(),
        r#"["com.example.Indexes.byId","com.example.Indexes.recent"]"#
    );
    let reachable = |file| run.json(&["top", file])["reachable_total"].as_i64().unwrap();
    for (fields, later) in
        [(&["Indexes.byId"][..], "one.hprof"), (&["Indexes.byId", "Indexes.recent"], "none.hprof")]
    {
        let freed = &run.json(&[&["top", "heap.hprof", "--if-cleared"], fields].concat())["freed"];
        let difference =
            reachable("heap.hprof") - reachable(later) - freed["bytes"].as_i64().unwrap();
        // Each dump adds the string of its file's name, and may let a few of the JDK's objects go.
        assert!(difference.abs() < 4096, "{fields:?}: {freed}, {difference}");
        assert!(freed["still_held"].is_null(), "{freed}");
    }
    let output =
        run.tenure(&["top", "heap.hprof", "--if-cleared", "Indexes.byID"]).output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && message.contains("com.example.Indexes.byId"), "{message}");
}

#[test]
fn one_class_of_container_in_two_fields_is_two_suspects() {
    let Some(program) = Program::new("Mistakes", 17, &[]) else { return };
    let screen = ["Mistakes.BILLED has 10,000 entries in Bag.items"];
    program.run("bags").first_suspect("Mistakes.SENT has 30,000 entries in Bag.items", &screen);
}

#[test]
fn a_locked_collection_keeps_its_owner_on_jdk_8() {
    let Some(program) = Program::new("Batch", 8, &[]) else { return };
    program.run("").only_suspect("Batch.ROWS has 20,000 entries", &[]);
}

#[test]
fn a_huge_array_is_not_called_a_full_heap() {
    let Some(program) = Program::new("Batch", 21, &[]) else { return };
    for (options, kind) in
        [(&[][..], "huge_array_or_metaspace"), (&["-XX:MaxDirectMemorySize=9m"], "unknown")]
    {
        let run = program.run_with(options, "huge");
        assert_eq!(run.report()["out_of_memory"]["kind"], kind);
        assert!(!stdout_of(&mut run.tenure(&["report", "heap.hprof"])).contains("healthy"));
    }
}

//! Real JVMs with planted leaks.

use serde_json::Value;
use tenure_testkit::{Jdk, Jvm};

use crate::{Desk, list, number, row, text, vias};

const PLANTED: u64 = 16_000_000;

/// The suspect whose path passes this field.
fn suspect<'a>(report: &'a Value, field: &str, kind: &str) -> &'a Value {
    let found = list(&report["suspects"]).iter().find(|suspect| {
        vias(&suspect["path"]).contains(&field) || suspect["held_by"].to_string().contains(field)
    });
    let found = found.unwrap_or_else(|| panic!("no suspect by {field} in {report:#}"));
    assert_eq!(found["kind"], kind, "{found:#}");
    assert!(
        (PLANTED * 99 / 100..PLANTED * 11 / 10).contains(&number(&found["retained"])),
        "{found:#}"
    );
    found
}

fn start(jdk: &Jdk, leaks: &[&str]) -> Jvm {
    jdk.start("heap/Leaks.java", &["-Xmx256m", "-XX:+UseSerialGC"], leaks)
}

#[test]
fn leaks_in_static_fields() {
    for jdk in Jdk::all() {
        let desk = Desk::new();
        let dump = desk
            .dump(&start(&jdk, &["cache", "joint", "shared", "chain", "loaders"]), "heap.hprof");
        let report = desk.json("report", &dump, &["--limit", "9"]);
        assert_eq!(list(&report["suspects"]).len(), 5, "{report:#}");
        assert!(
            report["summary"]["jvm_version"]
                .as_str()
                .unwrap()
                .trim_start_matches("1.")
                .starts_with(&jdk.version.to_string())
        );

        let cache = suspect(&report, "CACHE", "single_holder");
        assert_eq!(
            (&cache["collection"]["class"], number(&cache["collection"]["size"])),
            (&"java.util.HashMap".into(), 4000)
        );
        assert_eq!(
            (&cache["contents"][0]["name"], &cache["held_by"]),
            (&"byte[]".into(), &vec!["Leaks.CACHE"].into())
        );
        let joint = suspect(&report, "BY_ID", "jointly_held");
        assert_eq!((&joint["class"], number(&joint["count"])), (&"Leaks$Session".into(), 4000));
        assert_eq!(
            joint["held_by"],
            Value::from(vec!["Leaks.BY_ID", "Leaks.BY_NAME", "Leaks.RECENT"])
        );
        assert_eq!(
            suspect(&report, "current", "jointly_held")["held_by"],
            Value::from(vec!["Leaks.backup", "Leaks.current"])
        );
        assert_eq!(suspect(&report, "chain", "single_holder")["class"], "Leaks$Link");
        let loaders = &suspect(&report, "LISTENERS", "class_loader")["loaders"];
        assert_eq!(
            (&loaders["duplicate"], number(&loaders["count"])),
            (&"Leaks$Plugin".into(), 20)
        );

        let why = desk.json("why", &dump, &["Leaks$Link"]);
        assert_eq!((list(&why["paths"]).len(), number(&why["objects"])), (1, 4000));
        let ways = desk.json("why", &dump, &[joint["id"].as_str().unwrap()]);
        for field in ["BY_ID", "BY_NAME", "RECENT"] {
            assert!(
                list(&ways["paths"]).iter().any(|path| vias(path).contains(&field)),
                "{ways:#}"
            );
        }
    }
}

#[test]
fn leaks_in_threads_and_references() {
    for jdk in Jdk::all() {
        let desk = Desk::new();
        let dump =
            desk.dump(&start(&jdk, &["thread-local", "stack", "finalizer", "soft"]), "heap.hprof");
        let report = desk.json("report", &dump, &[]);
        assert_eq!(list(&report["suspects"]).len(), 4, "{report:#}");
        assert_eq!(suspect(&report, "threadLocals", "thread_local")["count"], 16);
        assert_eq!(suspect(&report, "softly", "single_holder")["weakly_held"], true);
        let root = &row(&report["suspects"], "kind", "thread_stack")["path"]["root"];
        assert_eq!(
            [&root["kind"], &root["thread"], &root["frame"]["function"]],
            ["java_frame", "exporter-0", "Leaks.holdOnStack"]
        );
        assert!(
            number(&row(&report["suspects"], "kind", "finalizer_queue")["retained"])
                > PLANTED * 99 / 100
        );
        for kind in ["soft_bytes", "finalizer_bytes"] {
            assert!(
                (PLANTED..PLANTED * 11 / 10).contains(&number(&report["summary"][kind])),
                "{kind}: {report:#}"
            );
        }

        let threads = desk.json("threads", &dump, &[]);
        let exporter = &threads["threads"][0];
        assert_eq!([&exporter["name"], &exporter["state"]], ["exporter-0", "TIMED_WAITING"]);
        let frame = row(&exporter["frames"], "function", "Leaks.holdOnStack");
        assert_eq!(
            (number(&frame["locals"][0]["size"]), &frame["file"]),
            (4000, &"Leaks.java".into())
        );
        assert!(number(&frame["retained"]) > PLANTED);
        assert!(
            number(&row(&threads["threads"], "name", "pool-3")["thread_locals"]) > PLANTED / 16
        );
    }
}

#[test]
fn the_thread_that_ran_out_of_memory() {
    for jdk in Jdk::all() {
        let desk = Desk::new();
        let dump = desk.path("oom.hprof");
        let options = [
            "-Xmx24m",
            "-XX:+UseSerialGC",
            "-XX:+HeapDumpOnOutOfMemoryError",
            &format!("-XX:HeapDumpPath={}", text(&dump)),
        ];
        jdk.java("heap/Leaks.java", &options, &["out-of-memory"]).output().unwrap();
        let report = desk.json("report", &dump, &[]);
        assert_eq!(
            [&report["out_of_memory"]["name"], &report["suspects"][0]["path"]["root"]["thread"]],
            ["importer-0"; 2]
        );
        assert!(
            desk.text("report", &dump, &[]).contains("\"importer-0\" threw the OutOfMemoryError")
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_healthy_jvm_by_its_pid() {
    for jdk in Jdk::all() {
        let (desk, jvm) = (Desk::new(), start(&jdk, &[]));
        let report = desk.text("report", jvm.pid().to_string(), &["--method", "jvm"]);
        assert!(report.contains("Nothing stands out"), "{report}");
        let next = report.lines().find_map(|line| line.trim().strip_prefix("tenure top ")).unwrap();
        assert!(!list(&desk.json("top", next, &[])["objects"]).is_empty());
    }
}

#[test]
fn objects_of_many_classes_in_two_arrays() {
    use tenure_hprof::{Class, Id, IdSize, RootKind, Type};
    use tenure_testkit::tiny::{OBJECT, OBJECT_ARRAY, Tiny};
    let (desk, mut heap) = (Desk::new(), Tiny::new(IdSize::Eight));
    let class = |id, superclass| Class { id: Id(id), superclass, ..Class::default() };
    heap.class(
        class(0x200, OBJECT),
        "Event",
        &["data"],
        &[("ALL", Id(0x1000)), ("OPEN", Id(0x1008))],
    );
    (1..=20).for_each(|kind| {
        heap.class(class(0x200 + 8 * kind, Id(0x200)), &format!("Event{kind}"), &[], &[])
    });
    let events: Vec<Id> = (0..400).map(|number| Id(0x10000 + 16 * number)).collect();
    for (number, &event) in (0..).zip(&events) {
        heap.instance(event, Id(0x208 + 8 * (number % 20)), &[Id(event.0 + 8)]);
        heap.segment.primitive_array(Id(event.0 + 8), Type::Byte, &[0; 1000]);
    }
    [0x1000, 0x1008]
        .into_iter()
        .for_each(|array| heap.segment.object_array(Id(array), OBJECT_ARRAY, &events));
    heap.root(RootKind::StickyClass, Id(0x200));
    let suspect = &desk.json("report", desk.file("heap", &heap.finish()), &[])["suspects"][0];
    assert_eq!((&suspect["class"], number(&suspect["count"])), (&"Event".into(), 400));
    assert_eq!(suspect["held_by"], Value::from(vec!["Event.ALL", "Event.OPEN"]));
}

#[test]
fn the_loader_in_use_is_no_leak_beside_its_leaked_copies() {
    use tenure_hprof::{Class, Id, IdSize, RootKind, Type};
    use tenure_testkit::tiny::{OBJECT, OBJECT_ARRAY, Tiny};

    let (base, loader_class, server, stale) = (Id(0x200), Id(0x208), Id(0x210), Id(0x1000));
    let class = |id, superclass, loader| Class { id, superclass, loader, ..Class::default() };
    let mut heap = Tiny::new(IdSize::Eight);
    heap.class(class(base, OBJECT, Id::NULL), "java/lang/ClassLoader", &["classes"], &[]);
    heap.class(class(loader_class, base, Id::NULL), "AppLoader", &[], &[]);
    let loaders = [1, 2, 3, 4].map(|number| Id(number << 24));
    for (loader, mebibytes) in loaders.into_iter().zip([3, 1, 1, 1]) {
        let (app, data) = (Id(loader.0 + 0x100), Id(loader.0 + 0x200));
        heap.class(class(app, OBJECT, loader), "App", &[], &[("DATA", data)]);
        heap.instance(loader, loader_class, &[app]);
        heap.segment.primitive_array(data, Type::Byte, &vec![0; mebibytes * 900_000]);
    }
    heap.segment.object_array(stale, OBJECT_ARRAY, &loaders[1..]);
    heap.class(class(server, OBJECT, Id::NULL), "Server", &[], &[("STALE", stale)]);
    heap.root(RootKind::StickyClass, server);
    heap.root(RootKind::JniGlobal, loaders[0]);

    let desk = Desk::new();
    let report = desk.json("report", desk.file("apps.hprof", &heap.finish()), &[]);
    let counts: Vec<_> =
        list(&report["suspects"]).iter().map(|it| it["loaders"]["count"].as_u64()).collect();
    assert!(counts.contains(&Some(3)) && counts.contains(&None) && counts.len() == 2, "{report:#}");
}

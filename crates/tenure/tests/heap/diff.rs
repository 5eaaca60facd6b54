//! What grew between two dumps of real JVMs.

use std::path::PathBuf;

use tenure_testkit::tiny::book;
use tenure_testkit::{Jdk, Jvm};

use crate::{Desk, list, number, row, text, vias};

fn grown(desk: &Desk, jvm: &mut Jvm, growth: &str) -> PathBuf {
    jvm.send(growth);
    jvm.wait_for("READY");
    desk.dump(jvm, &format!("{growth}.hprof"))
}

#[test]
fn a_replaced_array_is_found_across_a_restart() {
    for jdk in [8, 25].into_iter().filter_map(Jdk::get) {
        let desk = Desk::new();
        let dump =
            |growth| grown(&desk, &mut jdk.start("heap/Growing.java", &["-Xmx128m"], &[]), growth);
        let (old, new) = (dump("errors 21000"), dump("errors 170000"));
        let diff = desk.json("diff", &old, &[text(&new)]);
        let [holder] = list(&diff["holders"]) else { panic!("{diff:#}") };
        assert!(vias(&holder["path"]).ends_with(&["SERVICE", "errors", "slots"]), "{holder:#}");
        assert_eq!([&holder["length_before"], &holder["length_after"]], [21000, 170000]);
        assert_eq!(holder["retained_delta"], 149_000 * (4 + 16 + 16));
        for class in ["Growing$Failure", "Growing$Failure$$Lambda"] {
            assert_eq!(
                [
                    &row(&holder["added"], "name", class)["count_delta"],
                    &row(&diff["classes"], "name", class)["count_delta"]
                ],
                [149_000; 2]
            );
        }
        assert_eq!(desk.failure("diff", &old, &[text(&new), "--max-growth", "5M"]).0, 3);
        assert!(
            desk.text("diff", &old, &[text(&new), "--max-growth", "6M"])
                .contains("length 21,000 → 170,000")
        );
        assert!(list(&desk.json("diff", &new, &[text(&new)])["holders"]).is_empty());
    }
}

#[test]
fn growth_inside_entries_and_shared_growth_are_named() {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::any()) else { return };
    let mut jvm = jdk.start("heap/Growing.java", &["-Xmx128m"], &[]);
    let [first, second, third, fourth, fifth] =
        ["unread 1", "unread 100", "shared 2000", "nested 5000", "rally 1000"]
            .map(|growth| grown(&desk, &mut jvm, growth));
    let inboxes = &desk.json("diff", first, &[text(&second)])["holders"][0];
    assert_eq!(
        (&inboxes["field"], number(&inboxes["length_after"])),
        (&"Growing$Inbox.unread".into(), 5000),
        "{inboxes:#}"
    );
    let shared = &desk.json("diff", second, &[text(&third)])["holders"][0];
    assert_eq!(
        (&shared["field"], number(&shared["retained_delta"])),
        (&"Growing.IN_ORDER".into(), 2000 * 4016),
        "{shared:#}"
    );
    assert_eq!(shared["held_by"], serde_json::json!(["Growing.BY_ID", "Growing.IN_ORDER"]));
    // A new view of the shared rows changes their shortest path, but they did not grow.
    let nested = &desk.json("diff", third, &[text(&fourth)])["holders"][0];
    assert_eq!(
        (&nested["field"], number(&nested["length_after"])),
        (&"Growing.NESTED".into(), 5000),
        "{nested:#}"
    );
    assert_eq!(desk.json("diff", fourth, &[text(&fifth)])["holders"][0]["field"], "Growing.rally");
}

#[test]
fn a_partial_input_fails_the_gate() {
    let (desk, dump) = (Desk::new(), book("Book"));
    let (old, new) = (desk.file("old", &dump), desk.file("new", &dump[..dump.len() / 2]));
    assert_eq!(desk.json("diff", &old, &[text(&new)])["partial"], true);
    assert!(desk.failure("diff", &old, &[text(&new), "--max-growth", "1G"]).1.contains("partial"));
}

/// The worked example of docs/guides/longer-pauses.md.
#[test]
#[cfg(target_os = "linux")]
fn longer_pauses_are_traced_to_the_array_that_grew() {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::get(21)) else { return };
    let options = ["-XX:+UseSerialGC", "-Xms128m", "-Xmn48m", "-XX:SurvivorRatio=1"];
    let java = jdk.java("heap/Gateway.java", &options, &[]);
    let mut record = desk.command("record", "-i64k", &["-o", "gateway.tenure", "--"]);
    record.arg(java.get_program()).args(java.get_args()).current_dir(desk.path(""));
    tenure_testkit::stdout_of(&mut record);

    let gc = desk.json("gc", desk.path("gateway.tenure"), &[]);
    let is_the_rise = |shift: &&serde_json::Value| {
        shift["after_ms"].as_f64() > shift["before_ms"].as_f64()
            && shift["coincides_with"]["huge_arrays"].to_string().contains("ErrorCache.resize")
    };
    assert_eq!(list(&gc["shifts"]).iter().filter(is_the_rise).count(), 1, "{:#}", gc["shifts"]);
    let diff = desk.json("diff", desk.path("before.hprof"), &[text(&desk.path("after.hprof"))]);
    let holder = &diff["holders"][0];
    assert_eq!(
        [&holder["field"], &holder["added"][0]["name"]],
        ["Gateway$ErrorCache.slots", "Gateway$Timeout"]
    );
    assert_eq!([&holder["length_before"], &holder["length_after"]], [21000, 170000]);
}

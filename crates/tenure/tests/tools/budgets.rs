use serde_json::json;
use tenure_testkit::{Jdk, fixture, maven_jar, stdout_of};

use crate::{Desk, assert_has, rows, seasons};

#[test]
fn a_holder_that_shrinks_hides_no_other() {
    let Some(desk) = seasons() else { return };
    // The queue loses 3 MB here, while the profiles gain 1 MB.
    desk.text("tenure diff 1.hprof 2.hprof --max-growth 0 --max-holder-growth 2m");
    for budget in ["500k", "2%"] {
        let failure = desk.fails(
            3,
            &format!("tenure diff 1.hprof 2.hprof --max-holder-growth {budget} --limit 1"),
        );
        assert_has(&failure, "is over the budget");
        assert_has(&failure, "Path: class Seasons → SERVICE: Service → ");
    }
    desk.text("tenure diff 2.hprof 3.hprof --max-growth 30%");
    assert_has(
        &desk.fails(3, "tenure diff 2.hprof 3.hprof --max-growth 10%"),
        "held by Seasons$Service.queue",
    );
}

#[test]
fn a_diff_is_written_for_sharing() {
    let Some(desk) = seasons() else { return };
    desk.fails(3, "tenure diff 0.hprof 1.hprof 2.hprof --max-growth 1m -o growth.md");
    let markdown = desk.text("cat growth.md");
    assert_has(&markdown, "over the budget of 1.00 MiB");
    assert_has(&markdown, "## What grew at every step");
    assert_has(
        &desk.text("tenure diff 0.hprof 1.hprof -o growth.html; cat growth.html"),
        "Seasons$Service.cache",
    );
    desk.fails(2, "tenure diff 0.hprof 1.hprof -o 1.hprof");
}

#[test]
fn only_what_grows_at_every_step_is_steady() {
    let Some(desk) = seasons() else { return };
    let diff = desk.json("tenure diff 0.hprof 1.hprof 2.hprof 3.hprof");
    let mut steady = rows(&diff["steady"]).to_vec();
    steady.sort_by_key(|holder| holder["holder"].to_string());
    let names: Vec<_> = steady.iter().map(|holder| holder["holder"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["listeners", "profiles", "recent"].map(|it| format!("Seasons$Service.{it}"))
    );
    steady.iter().for_each(|holder| assert_eq!(holder["entries"], json!([500, 1000, 1500, 2000])));
    // A profile has 2,032 bytes, and each of its two holders gets half, beside its own nodes or slots.
    for holder in &steady[1..] {
        let each = holder["growth"].as_u64().unwrap() / 1500;
        assert!(
            (1016..1100).contains(&each) && holder["bytes_per_s"].as_f64() > Some(0.0),
            "{holder}"
        );
    }
}

#[test]
fn check_names_the_holder_and_refuses_unknown_names() {
    let Some(desk) = seasons() else { return };
    let kept = desk.json("tenure check 3.hprof --max-instances Seasons.Listener=2000 --max-instances Seasons=0 --max-retained Service.cache=90%");
    let actual: Vec<_> =
        rows(&kept["budgets"]).iter().map(|it| it["actual"].as_u64().unwrap()).collect();
    assert_eq!(
        actual,
        [
            2000,
            0,
            desk.json("tenure show 3.hprof Seasons.SERVICE.cache")["retained"].as_u64().unwrap()
        ]
    );
    let over = desk.fails(3, "tenure check 3.hprof --max-instances Seasons.Listener=1999");
    assert_has(&over, "held by Seasons$Service.listeners");
    assert_has(
        &desk.fails(2, "tenure check 3.hprof --max-instances Seasons.Listner=1"),
        "Seasons$Listener",
    );
    desk.fails(2, "tenure check 3.hprof");
    assert_has(
        &desk.fails(
            1,
            "head -c 9000000 3.hprof | tenure check - --max-retained Seasons.Listener=1g",
        ),
        "partial",
    );
}

#[test]
fn the_junit_example_fails_only_with_the_leak() {
    let junit = maven_jar("org.junit.platform:junit-platform-console-standalone:6.1.3");
    let (Some(jdk), Some(junit), desk) = (Jdk::get(17), junit, Desk::new("junit")) else { return };
    let source = fixture("junit/HeapBudgetTest.java");
    stdout_of(jdk.tool("javac").arg("-cp").arg(&junit).arg("-d").arg(&desk.0).arg(source));
    let run = |leak: bool| {
        let mut java = desk.command(jdk.home.join("bin/java"));
        java.args(["-XX:TieredStopAtLevel=1", &format!("-Dleak={leak}"), "-jar"]).arg(&junit);
        let output = java
            .args("execute -cp . -c HeapBudgetTest --fail-if-no-tests".split(' '))
            .output()
            .unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.status.success(), !leak, "{text}");
        text
    };
    run(false);
    assert_has(
        &run(true),
        "Session has 100 instances, which is over the budget of 0. Most is held by Session.OPEN",
    );
}

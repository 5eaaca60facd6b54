//! Shifts: in modelled logs, whose truth is known exactly, and in a real JVM's.

use serde_json::Value;
use tenure_testkit::{Jdk, stdout_of};

use crate::gc_jvms::{churn, churning};
use crate::{Scratch, assert_has, list, number};

/// A young collection every second, which promotes 2 MB of garbage, and a full one every `cycle`.
fn model(cycle: u32, copy_ms: impl Fn(u32) -> f64, live_mb: impl Fn(u32) -> u32) -> Scratch {
    let mut random = fastrand::Rng::with_seed(7);
    let mut log = "[0.010s][info][gc] Using G1\n".to_owned();
    for id in 0..1000 {
        let (copy, other) = (copy_ms(id) * (0.85 + 0.3 * random.f64()), 10.0 + 5.0 * random.f64());
        let (age, end_s) = ((id + 1) % cycle, f64::from(id + 1) + (copy + other) / 1000.0);
        let (kind, after) = (if age == 0 { "Full" } else { "Young" }, live_mb(id) + 2 * age);
        let start = |tags: &str| format!("[{end_s:.3}s][info][{tags}] GC({id})");
        log += &format!("{}   Evacuate Collection Set: {copy:.1}ms\n", start("gc,phases"));
        log += &format!("{}   Other: {other:.1}ms\n", start("gc,phases"));
        log += &format!(
            "{} Pause {kind} {}M->{after}M(4096M) {:.3}ms\n",
            start("gc"),
            after + 500,
            copy + other
        );
    }
    let scratch = Scratch::new();
    scratch.write("gc.log", log);
    scratch
}

fn only(shifts: &Value) -> &Value {
    assert_eq!(list(shifts).len(), 1, "{shifts}");
    &shifts[0]
}

#[test]
fn doubled_pauses_are_placed_and_their_phase_is_named() {
    let scratch = model(u32::MAX, |id| if id < 599 { 187.0 } else { 387.0 }, |_| 100);
    let result = scratch.json("gc gc.log -o gc.html");
    let shift = only(&result["shifts"]);
    assert_eq!(
        (number(&shift["at_s"]).round(), &shift["phase"]),
        (600.0, &"Evacuate Collection Set".into())
    );
    assert!(
        (number(&shift["before_ms"]) - 200.0).abs() < 5.0
            && (number(&shift["after_ms"]) - 400.0).abs() < 10.0
    );
    for view in [scratch.run("gc gc.log").stdout, scratch.read("gc.html")] {
        assert_has(&view, "At 600.0 s pauses rose from");
    }
    let page = scratch.read("gc.html");
    assert_has(&page, "<div id=pauses>");
    assert!(page.matches("],[").count() > 900 && !page.contains("://"));
}

#[test]
fn a_steady_sawtooth_has_no_shift_and_no_trend() {
    for cycle in [7, 45, 130, 300] {
        let result = model(cycle, |_| 187.0, |_| 100).json("gc gc.log");
        assert!(
            list(&result["shifts"]).is_empty() && list(&result["live_shifts"]).is_empty(),
            "{cycle}"
        );
        assert_eq!(
            [&result["live"]["bytes_per_s"], &result["live"]["last_bytes"]].map(number),
            [0.0, 104857600.0]
        );
    }
}

#[test]
fn a_leak_is_a_trend_and_a_step_is_a_shift() {
    let leak = model(20, |_| 187.0, |id| 100 + id).json("gc gc.log");
    assert!(
        (number(&leak["live"]["bytes_per_s"]) / 1048576.0 - 1.0).abs() < 0.02,
        "{}",
        leak["live"]
    );
    assert!(list(&leak["live_shifts"]).is_empty(), "{}", leak["live_shifts"]);
    let step = model(65, |_| 187.0, |id| if id < 510 { 100 } else { 300 }).json("gc gc.log");
    let shift = only(&step["live_shifts"]);
    assert_eq!([&shift["before_bytes"], &shift["after_bytes"]], [100 << 20, 300 << 20]);
    assert!((500.0..=521.0).contains(&number(&shift["at_s"])), "{shift}");
}

/// The rise nearest to the middle collection: both halves of the run allocate about the same.
/// A loaded machine may add other shifts.
fn rise_half_way(result: &Value) -> &Value {
    let pauses = list(&result["pauses"]);
    let distance = |shift: &&Value| {
        let earlier =
            pauses.partition_point(|pause| number(&pause["at_s"]) < number(&shift["at_s"]));
        earlier.abs_diff(pauses.len() / 2)
    };
    let rises = |shift: &&Value| number(&shift["after_ms"]) > number(&shift["before_ms"]);
    let nearest = list(&result["shifts"]).iter().filter(rises).min_by_key(distance);
    nearest.filter(|shift| distance(shift) < pauses.len() / 4).unwrap_or_else(|| panic!("{result}"))
}

#[test]
fn a_cache_that_grows_in_a_real_jvm() {
    let Some(jdk) = Jdk::get(21) else { return };
    let scratch = Scratch::new();
    let options = "-XX:+UseG1GC -XX:ParallelGCThreads=1 -Xms64m -Xmn12m -Xlog:gc*:gc.log";
    churn(&scratch, &jdk, options, 300, "grow");
    let result = scratch.json("gc gc.log");
    let shift = rise_half_way(&result);
    assert_eq!(shift["phase"], "Evacuate Collection Set", "{shift}");
}

#[test]
fn a_recording_tells_what_was_allocated_at_the_shift() {
    let Some(jdk) = Jdk::get(21) else { return };
    let scratch = Scratch::new();
    let java = churning(&jdk, "-XX:+UseSerialGC -Xms64m -Xmn12m -Xlog:gc:gc.log", 300, "grow");
    let mut record = scratch.tenure("record -i 64k -o run.tenure");
    stdout_of(record.arg("--").arg(java.get_program()).args(java.get_args()));
    let result = scratch.json("gc run.tenure");
    let [recorded, logged] =
        [&result, &scratch.json("gc gc.log")].map(|r| list(&r["pauses"]).len());
    // One may come before the recording starts, or after it ends.
    assert!(recorded.abs_diff(logged) <= 1, "{recorded} of {logged}");
    let shift = rise_half_way(&result);
    let [array, site] = ["huge_arrays", "sites"].map(|key| &shift["coincides_with"][key][0]);
    assert_eq!(
        (&array["class"], number(&array["bytes"])),
        (&"java.lang.Object[]".into(), 680_016.0)
    );
    assert_has(&array["stack"].to_string(), "Churn.growCache");
    assert_eq!(site["class"], "java.lang.Object");
    assert_has(&site["stack"].to_string(), "Churn.fillCache");
    let text = scratch.run("gc run.tenure").stdout;
    assert_has(&text, "a coincidence in time, not proof");
    assert_has(&text, "from Churn.growCache");
}

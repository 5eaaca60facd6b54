//! `gc` on logs as people save them, and on events that are hard to provoke.

use std::io::Write;

use serde_json::{Value, json};

use crate::{Scratch, assert_has, list};

pub const UNIFIED: &str = "\
[0.000s][info][gc] Using G1
[1.010s][info][gc] GC(0) Pause Young (Normal) (G1 Evacuation Pause) 110M->10M(256M) 10.000ms
[2.030s][info][gc] GC(1) Pause Young (Mixed) (G1 Evacuation Pause) 112M->12M(256M) 30.000ms
[3.050s][info][gc] GC(2) Pause Full (System.gc()) 114M->8M(256M) 60.000ms
[4.000s][info][gc,heap,exit] Heap
";

pub const LEGACY: &str = "\
1.000: [GC (Allocation Failure) 1.000: [ParNew: 900K->100K(1000K), 0.0090000 secs] 900K->200K(9000K), 0.0100000 secs] [Times: user=0.01 sys=0.00, real=0.01 secs]
2.000: [GC (CMS Final Remark) [YG occupancy: 389 K (1000 K)]2.000: [GC (CMS Final Remark) 2.000: [ParNew: 389K->9K(1000K), 0.0010000 secs] 489K->209K(9000K), 0.0020000 secs]
2.003: [Rescan (parallel) , 0.0100000 secs][1 CMS-remark: 200K(8000K)] 209K(9000K), 0.0200000 secs]
3.000: [GC (Allocation Failure) 3.000: [ParNew (promotion failed): 900K->900K(1000K), 0.1000000 secs]3.100: [CMS3.200: [CMS-concurrent-sweep: 0.100/0.300 secs] [Times: user=0.30 sys=0.00, real=0.30 secs]
 (concurrent mode failure): 8000K->3000K(8000K), 0.8000000 secs] 8900K->3000K(9000K), [Metaspace: 20K->20K(100K)], 0.9000000 secs] [Times: user=0.90 sys=0.00, real=0.90 secs]
";

pub fn read(log: impl AsRef<[u8]>) -> Value {
    let scratch = Scratch::new();
    scratch.write("gc.log", log);
    scratch.json("gc gc.log")
}

pub fn pauses(result: &Value) -> Value {
    list(&result["pauses"]).iter().map(|p| json!([p["at_s"], p["ms"], p["kind"]])).collect()
}

#[test]
fn the_figures_of_a_small_log() {
    let result = read(UNIFIED);
    assert_eq!(
        pauses(&result),
        json!([[1.0, 10.0, "Young"], [2.0, 30.0, "Mixed"], [2.99, 60.0, "Full"]])
    );
    let summary = &result["summary"];
    assert_eq!(
        [&summary["p50_ms"], &summary["p99_ms"], &summary["throughput"]],
        [30.0, 60.0, 0.975]
    );
    assert_eq!(summary["allocation_bytes_per_s"], 100.0 * 1048576.0);
    assert_eq!(result["live"]["last_bytes"], 8 << 20);
}

#[test]
fn a_pause_inside_another_is_not_counted_twice() {
    let expected = json!([[1.0, 10.0, "Young"], [2.0, 20.0, "Remark"], [3.0, 900.0, "Full"]]);
    assert_eq!(pauses(&read(LEGACY)), expected);
    let nested = read(
        "[1.100s][info][gc] GC(6) Pause Full (Allocation Failure) 60M->20M(64M) 90.000ms\n\
         [1.100s][info][gc] GC(5) Pause Young (Allocation Failure) 60M->20M(64M) 100.000ms\n",
    );
    assert_eq!(nested["summary"]["total_ms"], 100.0);
}

#[test]
fn saved_and_pasted_forms_read_alike() {
    for log in [UNIFIED, LEGACY] {
        let each_line = |change: &dyn Fn(&str) -> String| -> Vec<u8> {
            log.lines().flat_map(|line| change(line).into_bytes()).collect()
        };
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(log.as_bytes()).unwrap();
        let forms = [
            log.replace('.', ",").replace("System,gc", "System.gc").into_bytes(),
            format!("\u{feff}{}", log.replace('\n', "\r\n").trim_end()).into_bytes(),
            format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            each_line(&|line| format!("Jan 31 12:00:00 host java[12]: {line}\n")),
            each_line(&|line| format!("[main] INFO  Pause of 12ms in [worker\n\n{line}\n")),
            [&[0; 5_000_000][..], b"caf\xe9\n", log.as_bytes()].concat(),
            log.replace('\n', "\r").into_bytes(),
            gzip.finish().unwrap(),
        ];
        let clean = read(log);
        for (number, form) in forms.into_iter().enumerate() {
            assert_eq!(read(form), clean, "form {number}");
        }
    }
}

#[test]
fn a_cut_log_never_gives_a_wrong_pause() {
    for log in [UNIFIED, LEGACY] {
        let whole = pauses(&read(log));
        // Without one whole pause, the log is refused.
        let first_pause_end = log.find("0.000ms\n").or(log.find("secs]\n")).unwrap() + 8;
        for end in (first_pause_end..log.len()).step_by(7) {
            let cut = pauses(&read(&log[..end]));
            assert!(list(&whole).starts_with(list(&cut)), "{}", &log[..end]);
        }
    }
}

#[test]
fn lines_that_are_not_understood_are_counted_and_shown() {
    let scratch = Scratch::new();
    let odd =
        "[5.000s][info][gc] GC(3) Teleport <b>\x07\n[6.000s][info][gc] GC(4) Pause Young 9M->";
    scratch.write("gc.log", format!("{UNIFIED}{odd}"));
    let result = scratch.json("gc gc.log -o gc.html");
    assert_eq!((&result["unknown_lines"]["count"], &result["partial"]), (&json!(2), &json!(true)));
    assert_has(
        &scratch.run("gc gc.log").stdout,
        r"gc.log:6  [5.000s][info][gc] GC(3) Teleport <b>\u{7}",
    );
    assert_has(&scratch.read("gc.html"), "Teleport &lt;b&gt;");
}

#[test]
fn a_restart_continues_the_time_and_a_second_copy_adds_nothing() {
    let restarted = read(format!("{UNIFIED}{}", UNIFIED.replace("0.000ms", "1.000ms")));
    assert_eq!(
        [&restarted["summary"]["duration_s"], &restarted["pauses"][3]["at_s"]],
        [8.0, 4.999]
    );
    assert_has(&restarted["warnings"].to_string(), "2 runs");
    assert_eq!(read(UNIFIED.repeat(2)), read(UNIFIED));
}

#[test]
fn other_files_are_refused_with_the_reason() {
    let scratch = Scratch::new();
    scratch.write("app.log", "[main] started\n");
    scratch.write("heap.hprof", "JAVA PROFILE 1.0.2\0");
    scratch.write("gc.html", UNIFIED);
    for (arguments, code, reason) in [
        ("app.log", 1, "-Xlog:gc*"),
        ("heap.hprof", 1, "it is binary"),
        ("absent.log", 1, "cannot read absent.log"),
        ("gc.html -o ./gc.html", 2, "is an input"),
        ("gc.html -o chart.png", 2, "FILE.html"),
    ] {
        let outcome = scratch.run(&format!("gc {arguments}"));
        assert_eq!(outcome.code, Some(code), "{arguments}");
        assert_has(&outcome.stderr, reason);
    }
}

//! `gc` and `symbolize` on output that a container, a journal or a terminal captured.

use serde_json::json;
use tenure_testkit::fixture;

use crate::gc_forms::{LEGACY, UNIFIED, pauses, read};
use crate::{Scratch, assert_has};

const DATE: &str = "2026-01-02T03:04:05.000000000Z";

/// The text in each kind of envelope.
fn captures(text: &str) -> Vec<String> {
    let forms: [&dyn Fn(&str) -> String; 8] = [
        &|line| format!("\x1b[32m{line}\x1b[0m"),
        &|line| {
            let json = json!({"log": format!("{line}\n"), "stream": "stdout", "time": DATE});
            json.to_string().replace('>', r"\u003e")
        },
        &|line| {
            let first = json!({"log": format!("{:16384}", " "), "stream": "stderr"});
            let last = json!({"log": "\n", "stream": "stderr"});
            format!(
                "{first}\n{}\n{last}",
                json!({"log": format!("{line}\r\n"), "stream": "stdout"})
            )
        },
        &|line| json!({"log": line, "kubernetes": {"pod_name": "web-a"}}).to_string(),
        &|line| {
            json!({"_HOSTNAME": "a", "_SYSTEMD_UNIT": "web.service", "MESSAGE": line}).to_string()
        },
        &|line| json!({"MESSAGE": format!("\x1b[1m{line}\x1b[m").into_bytes()}).to_string(),
        &|line| {
            let (first, last) = line.split_at(line.len() / 2);
            let first = json!({"MESSAGE": first, "CONTAINER_PARTIAL_MESSAGE": "true"});
            format!("{first}\n{}", json!({"MESSAGE": last}))
        },
        &|line| {
            let (first, last) = line.split_at(line.len() / 2);
            format!("{DATE} stdout P {first}\n{DATE} stderr F other\n{DATE} stdout F {last}")
        },
    ];
    forms.iter().map(|form| text.lines().map(|line| form(line) + "\n").collect()).collect()
}

fn refusal(log: impl AsRef<[u8]>, arguments: &str) -> String {
    let scratch = Scratch::new();
    scratch.write("gc.log", log);
    let outcome = scratch.run(&format!("gc gc.log {arguments}"));
    assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(1), ""));
    outcome.stderr
}

#[test]
fn a_captured_gc_log_reads_like_the_original() {
    for log in [UNIFIED, LEGACY] {
        let clean = read(log);
        for capture in captures(log) {
            let mut result = read(&capture);
            result["epoch_s"].take();
            assert_eq!(result, clean, "{capture}");
        }
    }
}

#[test]
fn envelopes_that_straddle_the_readers_buffers() {
    let line = |n| format!("[{n}.010s][info][gc] GC({n}) Pause Full (A) 9M->1M(9M) 10.000ms\n");
    let capture = captures(&(0..5000).map(line).collect::<String>()).pop().unwrap();
    let result = read(capture);
    assert_eq!((&result["summary"]["count"], &result["partial"]), (&json!(5000), &json!(false)));
}

#[test]
fn a_captured_crash_log_or_memory_report_reads_like_the_original() {
    let crash = "Native frames: (C=native code)\nC  [libabsent.so+0x1234]  work+0x14\n";
    let report = "Native Memory Tracking:\n[0x00007f3c5e8a1b2c] os::malloc(unsigned long)+0x8c\n";
    let scratch = Scratch::new();
    for (text, offset) in [(crash, "0x1234"), (report, "0x7f3c5e8a1b2c")] {
        for capture in captures(text) {
            scratch.write("captured.log", &capture);
            let frames = &scratch.json("symbolize captured.log")["native_frames"];
            assert!(frames[0]["offset"] == offset && frames[1].is_null(), "{capture}");
            let output = scratch.run("symbolize captured.log").stdout;
            text.lines().for_each(|line| assert!(output.lines().any(|it| it == line), "{output}"));
        }
    }
}

#[test]
fn several_pods_are_never_summed() {
    let two_pods = std::fs::read_to_string(fixture("gc/two-pods.log")).unwrap();
    let prefixed = |form: &dyn Fn(&str, &str) -> String| -> String {
        let lines = two_pods.lines().map(|line| form(&line[5..10], &line[16..]) + "\n");
        lines.collect()
    };
    let mut one_after_another: Vec<_> = two_pods.lines().collect();
    one_after_another.sort_by_key(|line| &line[..16]);
    for capture in [
        two_pods.clone(),
        one_after_another.join("\n"),
        prefixed(&|name, line| format!("\x1b[36m{name}  |\x1b[0m {line}")),
        prefixed(&|name, line| format!("{name} app {line}")),
        prefixed(&|name, line| format!("Jan  2 03:04:05 {name} java[7]: {line}")),
        prefixed(&|name, line| json!({"CONTAINER_NAME": name, "MESSAGE": line}).to_string()),
    ] {
        let message = refusal(&capture, "");
        ["2 JVMs: web-a", "(4 pauses, 40.0 ms), web-b", "(4 pauses, 120 ms)", "--jvm"]
            .into_iter()
            .for_each(|part| assert_has(&message, part));
        let scratch = Scratch::new();
        scratch.write("gc.log", &capture);
        let total =
            |name| scratch.json(&format!("gc gc.log --jvm {name}"))["summary"]["total_ms"].take();
        assert_eq!([total("web-a"), total("web-b")], [40.0, 120.0], "{capture}");
    }
    assert_has(&refusal(&two_pods, "--jvm web-c"), "no JVM in the log is called web-c");
    assert_has(&refusal(prefixed(&|_, line| line.to_owned()), ""), "mixes JVMs");
}

#[test]
fn a_time_or_a_number_before_a_bar_names_no_jvm() {
    for start in ["", "03:04:0", "2026-01-02T03:04:0"] {
        let lines = UNIFIED.lines().zip(0..).map(|(line, n)| format!("{start}{n} | {line}\n"));
        assert_eq!(pauses(&read(lines.collect::<String>())), pauses(&read(UNIFIED)), "{start}");
    }
}

#[test]
fn jvms_of_different_ages_without_names_are_never_summed() {
    let pause =
        |at_s: u32| format!("{at_s}.000: [GC (Allocation Failure) 9K->1K(9K), 0.01 secs]\n");
    let turns: String = (0..20).map(|n| pause(100 + n) + &pause(5000 + n)).collect();
    assert_has(&refusal(turns, ""), "mixes JVMs");
    let dated = |age_s: u32| -> String {
        (10..50).map(|s| format!("2026-01-02T03:04:{s}.000+0000: {}", pause(age_s + s))).collect()
    };
    assert_has(&refusal(dated(100) + &dated(5000), ""), "mixes JVMs");
}

#[test]
fn a_log_that_is_not_understood_is_refused() {
    for log in [
        &std::fs::read_to_string(fixture("gc/ibm-classic.log")).unwrap(),
        "<verbosegc version=\"1\">\n<gc-start id=\"2\" type=\"scavenge\" />\n",
        "[0.005s][info][gc] Using G1\n[1.000s][info][gc,heap] GC(0) Eden regions: 4->0(6)\n",
    ] {
        assert_has(&refusal(log, ""), "no pauses in the format of HotSpot's GC logs");
    }
    assert_has(&refusal("1.000: [GC Something new\n", ""), "line 1 is `1.000: [GC Something new`");
    let idle = read("[0.005s][info][gc] Using G1\n[9.000s][info][gc,heap,exit] Heap\n");
    assert_eq!((pauses(&idle), &idle["summary"]["throughput"]), (json!([]), &json!(1.0)));
    let zgc = read(
        "[0.005s][info][gc] Using The Z Garbage Collector\n\
         [1.000s][info][gc] GC(0) Garbage Collection (Warmup) 12M(25%)->8M(18%)\n",
    );
    assert!(zgc["summary"]["throughput"].is_null(), "{zgc}");
}

#[test]
fn the_cleanup_after_shenandoahs_old_marking_is_no_live_size() {
    let result = read(
        "[1.000s][info][gc] GC(0) Pause Init Mark (Young) 0.050ms\n\
         [1.100s][info][gc] GC(0) Concurrent cleanup (Young) 60M->20M(96M) 0.010ms\n\
         [1.500s][info][gc] GC(0) Pause Final Mark (Old) 0.070ms\n\
         [1.600s][info][gc] GC(0) Concurrent cleanup (Old) 45M->45M(96M) 0.010ms\n",
    );
    let live = &result["live"];
    assert_eq!((&live["last_bytes"], &live["upper_bound"]), (&json!(20 << 20), &json!(true)));
}

//! `record -e jni`.

use serde_json::{Value, json};
use tenure_testkit::{Jdk, stdout_of};

use crate::border::*;
use crate::soak::{collectors, on_every_jdk};
use crate::support::*;

/// The JVM's own count, from the end of a thread dump.
fn global_refs_by_jcmd(target: &Target) -> f64 {
    let dump = target.0.jcmd(&["Thread.print"]);
    let (_, rest) = dump.split_once("JNI global ref").unwrap();
    let number = rest.split(|c: char| !c.is_ascii_digit()).find(|word| !word.is_empty());
    number.unwrap().parse().unwrap()
}

#[test]
fn references_and_copies_are_counted_exactly() {
    on_every_jdk(|jdk| {
        let desk = Desk::new();
        let Some(mut target) = border(&desk, jdk, &[]) else { return };
        target.run("keep:100");
        let older = global_refs_by_jcmd(&target);
        // Enough calls that the last ones come from compiled code.
        let jobs = "forget:8 keep:40000 forget:400 weak:30 churn:500 thread:7 copy:9 release:100 types late:5";
        let report = recorded(&desk, &mut target, "-e jni", jobs);
        let (jni, refs) = (&report["jni"], &report["jni"]["global_refs"]);
        let subscribe = at("Border.subscribe", "Border.java", "subscribe");
        let (keep, remember) = (in_c("Java_Border_keep", "keep"), in_c("remember", "remember"));
        let leak = ["Border.main", "Border.run", &subscribe, "Border.keep", &keep, &remember];
        expect(jdk, refs, &leak, "count", 39_600.0);
        assert_eq!(refs[0]["made"], 40_000);
        let classes = json!([{"name": "Border$Session", "count": 29_700}, {"name": "Border$Listener", "count": 9900}]);
        assert_eq!(refs[0]["classes"], classes);
        expect(jdk, refs, &[&in_c("keeper", "keeper"), &remember], "count", 7.0);
        expect(jdk, refs, &["Border.keepAndDelete"], "count", 0.0);
        expect(jdk, &jni["copies"], &["Border.copyEveryType"], "count", 8.0);
        expect(jdk, &jni["copies"], &["Border.copyEveryType"], "bytes", 3000.0);
        assert_eq!(
            jni["copy_bytes"].as_f64(),
            Some(total(&jni["copies"], &["Border.run"], "bytes"))
        );
        let weak = rows(refs, &[&in_c("Java_Border_keepWeakly", "weakly")]);
        assert_eq!((&weak[0]["count"], &weak[0]["weak"]), (&json!(30), &json!(true)));
        let late = rows(refs, &[&at("Java_Border_leakLate", "late.cpp", "wrapper")]);
        assert_eq!(late[0]["stack"][0]["function"], "Java_Border_leakLate");

        let before = &jni["older_refs"];
        assert_eq!(before["classes"][0], json!({"name": "Border$Session", "count": 75}));
        assert_eq!(before["deleted"], 8);
        // JDK 8 counts the handles that its compilers hold for a moment, too.
        if jdk.version > 8 {
            assert_eq!(before["count"], older, "JDK {}", jdk.version);
            let now = older - 8.0 + jni["global_ref_count"].as_f64().unwrap();
            assert_eq!(global_refs_by_jcmd(&target), now, "JDK {}", jdk.version);
        }

        for (mark, size) in [("bytes", 1000.0), ("text", 13.0), ("committed", 400.0)] {
            expect(jdk, &jni["copies"], &[&in_c("Java_Border_copy", mark)], "bytes", 9.0 * size);
        }
        let critical = if jdk.version >= 17 { 9.0 * 26.0 } else { 0.0 };
        expect(jdk, &jni["copies"], &[&in_c("Java_Border_copy", "critical")], "bytes", critical);
        expect(jdk, &jni["pins"], &[], "still_held", 0.0);
        expect(jdk, &jni["copies"], &["Border.copyAndRelease"], "count", 0.0);
        let text = stdout_of(&mut desk.tenure("report a.tenure"));
        assert!(
            text.contains("39,600 global of 40,000 made") && text.contains(&remember),
            "{text}"
        );
    });
}

#[test]
fn a_virtual_thread_has_its_whole_stack() {
    let (desk, Some(jdk)) = (Desk::new(), Jdk::get(21)) else { return };
    let Some(mut target) = border(&desk, &jdk, &[]) else { return };
    let report = recorded(&desk, &mut target, "-e jni", "virtual:3");
    let nest = ["Border.nest"; 6];
    let stack =
        [&["java.lang.VirtualThread.run", ".."], &nest[..], &["Border.keep", "..", "remember"]];
    expect(&jdk, &report["jni"]["global_refs"], &stack.concat(), "count", 3.0);
}

#[test]
fn critical_sections_have_their_time_and_stack() {
    on_every_jdk(|jdk| {
        let desk = Desk::new();
        let Some(mut target) = border(&desk, jdk, &["-XX:+UseSerialGC"]) else { return };
        let sloppy = if jdk.version == 8 { "sloppy " } else { "" };
        let report = recorded(
            &desk,
            &mut target,
            "-e jni",
            &format!("{sloppy}brief:50000 pin:300 hold:60000"),
        );
        let pins = &report["jni"]["pins"];
        let brief = total(pins, &["Java_Border_pinBriefly"], "count");
        assert_eq!(brief, 50_000.0, "JDK {}", jdk.version);
        assert!(total(pins, &["Border.run", "Border.pinBriefly"], "count") >= 900.0);
        let long = ["java.lang.Thread.run", "..", "Border.pin", &in_c("Java_Border_pin", "pin")];
        assert!(total(pins, &long, "held_ms") >= 300.0, "{pins}");
        expect(jdk, pins, &long, "count", 2.0);
        expect(jdk, pins, &long, "still_held", 1.0);
        expect(jdk, &report["jni"]["moves"], &["Border.pinStalely"], "moves", 0.0);
    });
}

fn check_moves(jdk: &Jdk, collector: &[&str]) {
    let (desk, what) = (Desk::new(), format!("JDK {} {collector:?}", jdk.version));
    let is = |name: &str| collector.iter().any(|option| option.contains(name));
    // These move only what they expect to gain from, unless told otherwise.
    let eager: &[&str] = match () {
        () if is("Shenandoah") => {
            &["-XX:+UnlockDiagnosticVMOptions", "-XX:ShenandoahGCHeuristics=aggressive"]
        }
        () if is("ZGC") => &["-XX:ZFragmentationLimit=1"],
        () => &[],
    };
    let Some(mut target) = border(&desk, jdk, &[collector, eager].concat()) else { return };
    let recorder = desk.attach(target.pid(), "-e jni -o a.tenure");
    let counted = target.run("collect:0 array collect:4");
    let during_pin = target.run("forget pin:800");
    recorder.stop();
    let jni = &desk.report("a.tenure")["jni"];
    let only = |function| -> &Value {
        let found = rows(&jni["moves"], &[function]);
        assert_eq!(found.len(), 1, "{what}: {jni}");
        found[0]
    };
    let (referenced, pinned) = (only("remember"), only("Java_Border_pin"));
    let delayed = total(&jni["pins"], &["Java_Border_pin"], "collections_delayed");
    println!(
        "{what}: reference {} moves in {} of {counted}; pin {} of {during_pin}, {delayed} delayed",
        referenced["moves"], referenced["collections"], pinned["collections"]
    );
    assert_eq!(
        (&referenced["held_by"], &referenced["class"]),
        (&json!("global_ref"), &json!("byte[]"))
    );
    assert!(referenced["moves"].as_f64().unwrap() >= 1.0, "{what}: {referenced}");
    if !is("Shenandoah") && !is("ZGC") {
        assert_eq!(referenced["collections"], counted, "{what}");
    }
    assert_eq!(
        (&pinned["held_by"], &pinned["moves"]),
        (&json!("critical_section"), &json!(0)),
        "{what}"
    );
    if is("Shenandoah") || is("G1") && jdk.version >= 22 {
        assert!(pinned["collections"].as_f64().unwrap() >= 1.0 && delayed == 0.0, "{what}: {jni}");
    } else if !is("ZGC") {
        assert_eq!(pinned["collections"], 0, "{what}");
    }
    // Up to 21 the releasing thread collects by itself, however busy the machine is.
    if !is("Shenandoah") && !is("ZGC") && jdk.version <= 17 {
        assert_eq!(delayed, 1.0, "{what}: {jni}");
    }
}

#[test]
fn a_global_reference_does_not_pin_and_a_critical_section_does() {
    for jdk in [17, 25].into_iter().filter_map(Jdk::get) {
        let all = collectors(&jdk);
        let chosen = all.iter().filter(|it| jdk.version == 25 || it.contains(&"-XX:+UseG1GC"));
        chosen.for_each(|collector| check_moves(&jdk, collector));
    }
}

#[test]
#[ignore = "soak"]
fn agent_sees_moves_and_pins_under_every_collector() {
    for jdk in Jdk::all() {
        collectors(&jdk).iter().for_each(|collector| check_moves(&jdk, collector));
    }
}

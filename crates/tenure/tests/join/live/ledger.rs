//! Who made a JNI global root.

use serde_json::Value;
use tenure_testkit::Jdk;

use super::served::Served;
use super::support::{Desk, eventually};
use super::{Pantry, line_of};
use crate::list;

/// For the paths to the jars: the line of `pantry.c` that made the root (0 if none is known), and how many.
fn jars(pantry: &Pantry) -> Vec<(usize, u64)> {
    let path = |path: &Value| {
        assert_eq!(path["root"]["kind"], "jni_global");
        let frame = &path["root"]["created_by"][0]["frame"];
        assert!(
            frame.is_null() || frame["file"].as_str().unwrap().ends_with("/pantry.c"),
            "{frame}"
        );
        (frame["line"].as_u64().unwrap_or(0) as usize, path["count"].as_u64().unwrap())
    };
    let mut counts = std::collections::BTreeMap::new();
    for (line, count) in list(&pantry.ask("why", "Pantry$Jar")["paths"]).iter().map(path) {
        *counts.entry(line).or_default() += count;
    }
    counts.into_iter().collect()
}

#[test]
fn why_names_the_line_that_made_each_global_reference() {
    let (keep, lend) = (line_of("pantry.c", "keep"), line_of("pantry.c", "lend"));
    for jdk in Jdk::all() {
        let Some(mut pantry) = Pantry::native(&jdk, &[]) else { return };
        pantry.run("keep:7");
        pantry.record("-e jni");
        pantry.run("keep:300 lend:50");
        pantry.dump("--method snapshot");
        assert_eq!(jars(&pantry), [(0, 7), (keep, 300), (lend, 50)], "{}", pantry.name);

        // The handles of those are used again, from the other line.
        pantry.run("take-back keep:60 lend:5");
        pantry.dump("--method jvm");
        assert_eq!(jars(&pantry), [(0, 7), (keep, 360), (lend, 5)], "{}", pantry.name);
    }
}

#[test]
fn jcmds_dump_has_a_long_ledger_and_the_text_has_the_place() {
    let Some(mut pantry) = Jdk::get(25).and_then(|jdk| Pantry::native(&jdk, &[])) else { return };
    pantry.record("-e jni");
    pantry.run("keep:40000");
    let keep = line_of("pantry.c", "keep");
    eventually("the ledger is in the heap", || {
        pantry.jcmd_dump();
        let report = pantry.ask("report", "");
        report["suspects"][0]["path"]["root"]["created_by"][0]["references"] == 40_000
    });
    let caller = format!("Pantry.java:{}", line_of("Pantry.java", "keep"));
    for command in ["why pantry.hprof Pantry$Jar", "report pantry.hprof"] {
        let text = pantry.text(command);
        let place = format!("created at Java_Pantry_keep (pantry.c:{keep})");
        assert!(text.contains(&place) && text.contains(&caller), "{text}");
    }
    assert!(pantry.ask("show", "Pantry$Jar")["allocated"].is_null());
}

/// As on another machine, where a library is found by its build id or not at all.
#[test]
fn every_command_that_names_frames_takes_a_debug_folder() {
    let tools = Desk::new();
    let agent = format!("{}=file=pantry.tenure,event=jni", tools.agent());
    let Some(mut pantry) = Jdk::get(25).and_then(|jdk| Pantry::native(&jdk, &[&agent])) else {
        return;
    };
    pantry.run("keep:100");
    pantry.dump("--method jvm");
    pantry.jvm.child.wait().unwrap();
    std::fs::copy(pantry.jvm.folder().join("pantry.tenure"), pantry.desk.path("pantry.tenure"))
        .unwrap();
    let (library, copy) =
        (pantry.desk.path("libpantry.so"), pantry.desk.path("debug/libpantry.so"));
    std::fs::create_dir(pantry.desk.path("debug")).unwrap();
    std::fs::rename(library, copy).unwrap();

    let bare = pantry.ask("why", "Pantry$Jar").to_string();
    assert!(bare.contains("libpantry.so+0x") && bare.contains("is not here"), "{bare}");
    for (option, is_named) in [("", false), (" --debug-dir debug", true)] {
        let serve = format!("serve pantry.hprof pantry.tenure --port 0{option}");
        let served = Served::start(&mut pantry.desk.tenure(&serve));
        let answers = [
            pantry.text(&format!("why pantry.hprof Pantry$Jar{option}")),
            pantry.text(&format!("report pantry.tenure{option}")),
            served.json("api/0/why?target=Pantry$Jar").to_string(),
            served.json("api/1/recording").to_string(),
        ];
        for answer in answers {
            assert_eq!(answer.contains("pantry.c"), is_named, "{answer}");
        }
    }
}

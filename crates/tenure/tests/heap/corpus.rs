//! The public corpus gives the figures that its README and upstream tests state.

use std::path::PathBuf;

use tenure_testkit::corpus;

use crate::{Desk, list, number, row, vias};

fn dump(name: &str) -> Option<PathBuf> {
    corpus(&format!("{name}.hprof.gz"))
}

#[test]
fn every_dump_has_the_totals_in_the_readme() {
    let Some(readme) = corpus("README.md") else { return };
    let (desk, mut checked) = (Desk::new(), 0);
    let keys = [
        "classes",
        "instances",
        "object_arrays",
        "primitive_arrays",
        "roots",
        "reachable_objects",
        "reachable_bytes",
    ];
    for line in std::fs::read_to_string(readme).unwrap().lines() {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        let [_, file, _, _, _, _, figures @ .., _] = &cells[..] else { continue };
        let Some((name, which)) = file.trim_start_matches('`').split_once(".hprof.gz`") else {
            continue;
        };
        let index = which.strip_prefix(" dump ").unwrap_or("1");
        let report =
            desk.json("report", dump(name).unwrap(), &["--like-mat", "--dump-index", index]);
        for (key, figure) in keys.iter().zip(figures).filter(|(_, figure)| **figure != "-") {
            assert_eq!(report["summary"][key].to_string(), *figure, "{key} of {file}");
        }
        assert_eq!(report["partial"], false, "{file}");
        checked += 1;
    }
    assert!(checked >= 16);
}

#[test]
fn dominators_are_those_of_mat() {
    let (desk, Some(file)) = (Desk::new(), dump("sun_jdk5_64bit")) else { return };
    let under =
        |target| desk.json("top", &file, &["--like-mat", "--under", target, "--retained-set"]);
    let r = under("CreateSampleDump$DominatorTestData$R");
    assert_eq!(
        (number(&r["retained"]), number(&r["retained_set"]["count"]), list(&r["objects"]).len()),
        (376, 13, 8)
    );
    let strings = under("java.lang.String");
    assert_eq!(
        [&strings["targets"], &strings["retained_set"]["count"], &strings["dominated"]],
        [492, 963, 465]
    );
    assert_eq!(under("0x1295e2f8")["dominated"], 7);
    assert_eq!(desk.json("report", &file, &["--like-mat"])["summary"]["reachable_classes"], 383);
    assert_eq!(
        row(&desk.json("histo", &file, &[])["classes"], "name", "java.lang.String")["count"],
        602
    );
}

#[test]
fn collections_of_jdk_6_have_their_entries() {
    let (desk, Some(file)) = (Desk::new(), dump("sun_jdk6_18_x32")) else { return };
    let sizes = [
        ("0x241957d0", 60),
        ("0x24166668", 45),
        ("0x2416b168", 19),
        ("0x24120b38", 53),
        ("0x2416b9f0", 11),
        ("0x24185f68", 16),
    ];
    for (id, size) in sizes {
        let shown = desk.json("show", &file, &[id, "--limit", "100"]);
        assert_eq!(
            (number(&shown["size"]), list(&shown["entries"]).len() as u64),
            (size, size),
            "{id}"
        );
    }
    let waste = desk.json("report", &file, &["--waste", "--like-mat", "--limit", "1000"]);
    assert_eq!(row(&waste["waste"]["repeated_strings"], "value", "p0")["count"], 28);
}

#[test]
fn instance_sizes_are_those_of_jmap() {
    let desk = Desk::new();
    for name in [
        "sun_jdk5_13_x32",
        "sun_jdk6_18_x32",
        "sun_jdk6_30_x64_compressedOops",
        "sun_jdk6_30_x64_nocompressedOops",
    ] {
        let (Some(file), Some(jmap)) = (dump(name), corpus(&format!("{name}.histo.txt"))) else {
            return;
        };
        let (ours, mut compared) = (desk.json("histo", file, &["--like-mat"]), 0);
        for line in std::fs::read_to_string(jmap).unwrap().lines() {
            let words: Vec<&str> = line.split_whitespace().collect();
            let [.., one, other, class] = words[..] else { continue };
            let (Ok(one), Ok(other)) = (one.parse::<u64>(), other.parse::<u64>()) else { continue };
            let found = list(&ours["classes"]).iter().find(|row| row["name"] == class);
            if let Some(ours) =
                found.filter(|_| class != "java.lang.Class" && !class.ends_with("[]"))
            {
                // JDK 5 prints the bytes before the count.
                assert_eq!(
                    number(&ours["shallow"]) / number(&ours["count"]),
                    one.max(other) / one.min(other),
                    "{class} in {name}"
                );
                compared += 1;
            }
        }
        assert!(compared > 50, "{name}");
    }
}

#[test]
fn an_android_leak_shows_both_of_its_holders() {
    let (desk, Some(file)) = (Desk::new(), dump("android19_leak_service_binder")) else { return };
    let finals = &desk.json("roots", &file, &[])["references"][2];
    assert!(finals["count"] != 0 && finals["only_held"]["bytes"] != 0, "{finals}");
    let why = desk.json("why", file, &["0xb0fa7cb0"]);
    assert!(why["target"]["class"].as_str().unwrap().ends_with("LeakyService"));
    assert_eq!(why["paths"][0]["root"]["kind"], "jni_global");
    assert!(
        list(&why["paths"]).iter().any(|path| vias(path).contains(&"leakAllTheBinders")),
        "{why:#}"
    );
}

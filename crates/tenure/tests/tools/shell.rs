use serde_json::json;
use tenure_testkit::Jdk;

use crate::{assert_has, rows, seasons};

#[test]
fn a_file_alone_is_reported_on_without_alarm() {
    let Some(desk) = seasons() else { return };
    let report = desk.text("tenure 3.hprof");
    assert_eq!(report, desk.text("tenure report 3.hprof"));
    assert_eq!(
        desk.json("tenure --limit 1 3.hprof")["suspects"][0]["owner"],
        "Seasons$Service.cache"
    );
    assert!(!report.contains("no record") && !report.contains("byte headers"), "{report}");
    assert_has(&desk.fails(1, "tenure missing.hprof"), "cannot read missing.hprof");
    assert_has(&desk.fails(2, "tenure reprot 3"), "similar");
}

#[test]
fn dumps_and_logs_open_inside_archives() {
    let (Some(desk), Some(jdk)) = (seasons(), Jdk::get(17)) else { return };
    let (jar, log) = (jdk.home.join("bin/jar"), tenure_testkit::fixture("gc/nocause-tlab.log"));
    desk.text(&format!(
        "mkdir -p packed/in; cd packed; cp ../0.hprof in/; gzip -1 <../1.hprof >1.hprof.gz; cp '{log}' gc.log
         printf '\\0\\5\\26\\7' >in/._0.hprof; tar czf one.tar.gz gc.log in; '{jar}' cMf two.zip gc.log in 1.hprof.gz
         xz -0k in/0.hprof gc.log; bzip2 -1k in/0.hprof gc.log; head -c -9000 one.tar.gz >cut.tar.gz",
        log = log.display(),
        jar = jar.display(),
    ));
    let classes = |source: &str| desk.json(&format!("tenure histo {source}"))["classes"].take();
    for source in
        ["one.tar.gz", "one.tar.gz --no-cache", "two.zip/in", "in/0.hprof.xz", "in/0.hprof.bz2"]
    {
        assert_eq!(classes(&format!("packed/{source}")), classes("0.hprof"), "{source}");
    }
    assert_eq!(desk.json("tenure histo packed/cut.tar.gz")["partial"], true);
    let listed = desk.fails(2, "tenure packed/two.zip");
    assert_has(&listed, "packed/two.zip/in/0.hprof ");
    assert_has(&listed, "packed/two.zip/1.hprof.gz ");
    let diff = desk.json("tenure diff packed/two.zip/in/0.hprof packed/two.zip/1.hprof.gz");
    assert_eq!(diff["holders"][0]["field"], "Seasons$Service.cache");
    desk.fails(2, "tenure report packed/two.zip/in -o packed/two.zip");
    let summary = |source: &str| desk.json(&format!("tenure gc packed/{source}"))["summary"].take();
    for source in ["one.tar.gz", "two.zip", "gc.log.xz", "gc.log.bz2"] {
        assert_eq!(summary(source), summary("gc.log"), "{source}");
    }
}

#[test]
fn histo_filters_sorts_and_groups() {
    let Some(desk) = seasons() else { return };
    let all = desk.json("tenure histo 3.hprof");
    assert!(desk.text("tenure histo 3.hprof").lines().count() > rows(&all["classes"]).len());
    assert_eq!(desk.json("tenure histo 3.hprof --limit 0"), all);
    let csv = desk.text(
        r"tenure histo 3.hprof --match '^Seasons\$[LP]' --sort name --live --csv | cut -d, -f1,3-",
    );
    assert_eq!(
        csv,
        "name,count,shallow,retained\nSeasons$Listener,2000,32000,272000\nSeasons$Profile,2000,32000,4064000\n"
    );
    for group in ["package", "loader"] {
        let grouped = desk.json(&format!("tenure histo 3.hprof --by {group}"));
        assert_eq!(grouped["total_shallow"], all["total_shallow"]);
    }
    // The service retains the other two classes, which a sum would count twice.
    let own = desk.json("tenure histo 3.hprof --by loader --sort retained --match ^Seasons");
    assert_has(own["classes"][0]["name"].as_str().unwrap(), "AppClassLoader");
    assert_eq!(
        own["classes"][0]["retained"],
        desk.json("tenure show 3.hprof Seasons.SERVICE")["retained"]
    );
}

#[test]
fn targets_are_named_as_in_source_code() {
    let Some(desk) = seasons() else { return };
    let class = |target: &str| desk.json(&format!("tenure show 3.hprof {target}"))["class"].take();
    assert_eq!(class("Seasons.SERVICE.profiles.table"), "java.util.HashMap$Node[]");
    assert_eq!(class("HashMap.Node"), "java.util.HashMap$Node");
    assert_eq!(class("Unsafe.theUnsafe"), "jdk.internal.misc.Unsafe");
    assert_eq!(desk.json("tenure why 3.hprof Seasons.Profile.picture")["objects"], 2000);
    for (typed, meant) in [
        ("Seasons.SERVICE.profles", "Seasons.SERVICE.profiles"),
        ("Seasons.SERVCE", "Seasons.SERVICE"),
        ("java.util.HasMap", "java.util.HashMap"),
    ] {
        assert_has(
            &desk.fails(1, &format!("tenure show 3.hprof {typed}")),
            &format!("did you mean {meant}"),
        );
    }
    let sql = r#""SELECT name FROM classes WHERE name REGEXP '(?i)^seasons.[lp]' ORDER BY 1""#;
    assert_eq!(
        desk.json(&format!("tenure query 3.hprof {sql}"))["rows"],
        json!([["Seasons$Listener"], ["Seasons$Profile"]])
    );
    assert_has(&desk.fails(1, r#"tenure query 3.hprof "SELECT 'a' REGEXP '('""#), "unclosed group");
}

#[test]
fn why_shows_what_else_holds_an_object() {
    let Some(desk) = seasons() else { return };
    let why = |excluded: &str| desk.json(&format!("tenure why 3.hprof Seasons.Profile {excluded}"));
    for (excluded, other) in [("recent", "profiles"), ("profiles", "recent")] {
        let why = why(&format!("--exclude Service.{excluded}"));
        let paths = why["paths"].to_string();
        assert!(paths.contains(other) && !paths.contains(excluded), "{paths}");
        assert_eq!((&why["objects"], &why["only_through_excluded"]), (&2000.into(), &0.into()));
    }
    let neither = why("--exclude Service.recent --exclude Service.profiles");
    assert_eq!((&neither["paths"], &neither["only_through_excluded"]), (&json!([]), &2000.into()));
}

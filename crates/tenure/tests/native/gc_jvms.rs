//! `gc` on the logs of real JVMs and of the corpus.

use serde_json::Value;
use tenure_testkit::{Jdk, corpus, stdout_of};

use crate::{Scratch, assert_has, list, number};

const ROUNDS: usize = 40;
const ROUND_BYTES: f64 = 4.0 * 1048576.0;

pub fn churning(jdk: &Jdk, options: &str, rounds: usize, mode: &str) -> std::process::Command {
    let options = format!("-Xmx64m -XX:TieredStopAtLevel=1 {options}");
    jdk.java(
        "symbols/Churn.java",
        &options.split(' ').collect::<Vec<_>>(),
        &[&rounds.to_string(), mode],
    )
}

/// Runs the fixture in the scratch folder, and returns its output.
pub fn churn(scratch: &Scratch, jdk: &Jdk, options: &str, rounds: usize, mode: &str) -> String {
    stdout_of(churning(jdk, options, rounds, mode).current_dir(scratch.path("")))
}

fn lengths(result: &Value) -> Vec<f64> {
    list(&result["pauses"]).iter().map(|pause| number(&pause["ms"])).collect()
}

/// The collections that the JVM's management beans counted.
fn counted_by_the_jvm(output: &str) -> usize {
    let counts = output.lines().filter_map(|line| line.strip_prefix("COUNT ")?.split(' ').next());
    counts.map(|count| count.parse::<usize>().unwrap()).sum()
}

fn check_rates(result: &Value, what: &str) {
    assert_eq!(result["warnings"], serde_json::json!([]), "{what}: {}", result["unknown_lines"]);
    let pauses = list(&result["pauses"]);
    let during = number(&pauses[pauses.len() - 1]["at_s"]) - number(&pauses[0]["at_s"]);
    let allocated = number(&result["summary"]["allocation_bytes_per_s"]) * during;
    let share = allocated / (ROUNDS as f64 * ROUND_BYTES);
    // Some of the run comes before the first collection, and the rate is known only from its end.
    assert!((0.4..1.6).contains(&share), "{what}: {share} of the allocation");
    assert!(number(&result["live"]["last_bytes"]) < 32e6, "{what}: {}", result["live"]);
}

#[test]
fn every_collector_of_every_jdk_with_unified_logging() {
    for jdk in Jdk::all().iter().filter(|jdk| jdk.version > 8) {
        let mut collectors =
            vec![("Serial", "Serial"), ("Parallel", "Parallel"), ("G1", "G1"), ("Z", "ZGC")];
        collectors.push(if jdk.version == 11 {
            ("ConcMarkSweep", "CMS")
        } else {
            ("Shenandoah", "Shenandoah")
        });
        for (flag, name) in collectors {
            let (scratch, what) = (Scratch::new(), format!("{name} of JDK {}", jdk.version));
            let options = format!(
                "-XX:+UnlockExperimentalVMOptions -XX:+Use{flag}GC -Xlog:gc*:gc.log -Xlog:gc*=debug:debug.log"
            );
            churn(&scratch, jdk, &options, ROUNDS, "full");
            let result = scratch.json("gc gc.log");
            let logged = scratch
                .shell(r"grep -v gc,stats gc.log | sed -n 's/.* Pause .* \([0-9.]*\)ms$/\1/p'");
            let mut logged: Vec<f64> = logged.lines().map(|ms| ms.parse().unwrap()).collect();
            let mut found = lengths(&result);
            assert_eq!(lengths(&scratch.json("gc debug.log")), found, "{what}");
            [&mut logged, &mut found].into_iter().for_each(|all| all.sort_by(f64::total_cmp));
            assert_eq!((found, &result["collector"]), (logged, &name.into()), "{what}");
            check_rates(&result, &what);
        }
    }
}

#[test]
fn every_collector_of_jdk_8() {
    let Some(jdk) = Jdk::get(8) else { return };
    let noise = "-XX:+PrintGCDateStamps -XX:+PrintTenuringDistribution -XX:+PrintHeapAtGC \
                 -XX:+PrintReferenceGC -XX:+PrintAdaptiveSizePolicy -XX:+PrintGCApplicationStoppedTime";
    for (flag, name) in
        [("Serial", "Serial"), ("Parallel", "Parallel"), ("G1", "G1"), ("ConcMarkSweep", "CMS")]
    {
        for more in ["-XX:+PrintGC", noise] {
            let scratch = Scratch::new();
            let options = format!("-XX:+Use{flag}GC -XX:+PrintGCDetails -Xloggc:gc.log {more}");
            let output = churn(&scratch, &jdk, &options, ROUNDS, "full");
            let result = scratch.json("gc gc.log");
            let kinds = list(&result["pauses"]).iter().map(|pause| &pause["kind"]);
            let collections = kinds.filter(|kind| *kind == "Young" || *kind == "Full").count();
            assert_eq!(
                (collections, &result["collector"]),
                (counted_by_the_jvm(&output), &name.into())
            );
            check_rates(&result, &options);
        }
    }
}

#[test]
fn any_decorators_rotation_and_the_applications_output() {
    let Some(jdk) = Jdk::get(17) else { return };
    let all = "time,utctime,uptime,timemillis,uptimemillis,timenanos,uptimenanos,hostname,pid,tid,level,tags";
    let decorators = [
        all,
        "time",
        "utctime,level",
        "timemillis",
        "uptimemillis,pid",
        "uptimenanos,tags",
        "none",
    ];
    let mut options = "-XX:+UseG1GC -Xmn8m -Xlog:gc* -Xlog:gc*:gc.log \
                       -Xlog:gc*:part.log:uptime,tags:filecount=50,filesize=6k"
        .to_owned();
    options.extend(decorators.iter().zip(0..).map(|(set, n)| format!(" -Xlog:gc*:{n}.log:{set}")));
    let scratch = Scratch::new();
    scratch.write("stdout.log", churn(&scratch, &jdk, &options, ROUNDS, "full"));
    let plain = scratch.json("gc gc.log");
    let since_first = |result: &Value| -> Vec<f64> {
        let times = list(&result["pauses"]).iter().map(|pause| number(&pause["at_s"]));
        times.map(|at_s| at_s - number(&result["pauses"][0]["at_s"])).collect()
    };
    let backwards = scratch.shell("cat $(ls -r part.log*) > joined.log; ls -r part.log*");
    let files = [
        "0.log",
        "1.log",
        "2.log",
        "3.log",
        "4.log",
        "5.log",
        "stdout.log",
        "joined.log",
        &backwards,
    ];
    for file in files {
        let result = scratch.json(&format!("gc {file}"));
        assert_eq!(
            (lengths(&result), &result["warnings"]),
            (lengths(&plain), &plain["warnings"]),
            "{file}"
        );
        let mut times = since_first(&result).into_iter().zip(since_first(&plain));
        assert!(times.all(|(a, b)| (a - b).abs() < 0.05), "{file}");
    }
    let timeless = scratch.json("gc 6.log");
    assert_eq!(lengths(&timeless), lengths(&plain));
    assert!(timeless["pauses"][0]["at_s"].is_null() && timeless["summary"]["throughput"].is_null());
    assert_has(&scratch.run("gc part.log").stderr, "try: tenure gc part.log*");
    assert_has(&scratch.run("gc part.log.00 part.log.03").stderr, "collections are missing");
}

#[test]
fn the_corpus() {
    let Some((g1, z)) = corpus("logs/gc_jdk17_g1.log").zip(corpus("logs/gc_jdk17_zgc.log")) else {
        return;
    };
    let [g1, z] = [g1, z].map(|path| Scratch::new().json(&format!("gc {}", path.display())));
    assert_eq!(lengths(&g1), [20.955, 0.341, 0.056, 22.935]);
    assert_eq!(g1["pauses"][0]["at_s"], 0.333045);
    assert_eq!(lengths(&z), [0.007, 0.031, 0.008]);
    assert_eq!(z["live"]["last_bytes"], 65 << 20);
    for result in [g1, z] {
        assert!(result["unknown_lines"]["count"] == 0 && list(&result["shifts"]).is_empty());
    }
}

//! `gc` on the logs of real JVMs and of the corpus.

use serde_json::Value;
use tenure_testkit::{Jdk, corpus, stdout_of};

use crate::{Scratch, assert_has, list, number};

const ROUNDS: usize = 40;
const MIB: f64 = 1048576.0;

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

/// The figures that the fixture printed after `label`, one from each such line.
pub fn printed(output: &str, label: &str) -> Vec<f64> {
    let figures = output.lines().filter_map(|line| line.strip_prefix(label)?.split(' ').nth(1));
    figures.map(|figure| figure.parse().unwrap()).collect()
}

fn run_counted(scratch: &Scratch, jdk: &Jdk, options: &str) -> String {
    let options = format!("-Xmx128m -XX:TieredStopAtLevel=1 {options}");
    let mut java = jdk.java("symbols/Counted.java", &options.split(' ').collect::<Vec<_>>(), &[]);
    stdout_of(java.current_dir(scratch.path("")))
}

/// How many pauses of these kinds there were.
pub fn count_of(result: &Value, kinds: &[&str]) -> f64 {
    let rows = list(&result["summary"]["kinds"]).iter();
    let rows = rows.filter(|row| kinds.iter().any(|kind| row["kind"] == *kind));
    rows.map(|row| number(&row["count"])).sum()
}

/// Compares with the JVM's management beans, which count other things for each collector.
fn check_counts(result: &Value, output: &str, what: &str) {
    let count = |kinds: &[&str]| count_of(result, kinds);
    let (pauses, collections) = (printed(output, "PAUSES"), printed(output, "COUNT"));
    let (found, counted) = match (result["collector"].as_str().unwrap(), &collections[..]) {
        _ if !pauses.is_empty() => {
            (vec![number(&result["summary"]["count"])], vec![pauses.iter().sum()])
        }
        ("ZGC", _) => (vec![count(&["Mark Start"])], collections),
        ("G1", [_, _, _]) => {
            let kinds = [&["Young", "Mixed"][..], &["Remark", "Cleanup"], &["Full"]];
            (kinds.map(count).to_vec(), collections)
        }
        _ => (vec![count(&["Young", "Mixed"]), count(&["Full"])], collections),
    };
    assert_eq!(found, counted, "{what}: {output}");
}

fn check_rates(result: &Value, output: &str, what: &str) {
    assert_eq!(result["warnings"], serde_json::json!([]), "{what}: {}", result["unknown_lines"]);
    let allocated = number(&result["summary"]["allocated_bytes"]);
    let share = allocated / printed(output, "ALLOCATED")[0];
    // ZGC logs sizes in whole pages, which threads fill only in part.
    let tolerance = if result["collector"] == "ZGC" { 0.15 } else { 0.05 };
    assert!((share - 1.0).abs() < tolerance, "{what}: {share} of the allocation");
    let kept = f64::from(8 << 20);
    assert!(
        (kept..1.5 * kept).contains(&number(&result["live"]["last_bytes"])),
        "{what}: {}",
        result["live"]
    );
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
            let output = run_counted(&scratch, jdk, &options);
            let result = scratch.json("gc gc.log");
            let logged = scratch
                .shell(r"grep -v gc,stats gc.log | sed -n 's/.* Pause .* \([0-9.]*\)ms$/\1/p'");
            let mut logged: Vec<f64> = logged.lines().map(|ms| ms.parse().unwrap()).collect();
            let mut found = lengths(&result);
            assert_eq!(lengths(&scratch.json("gc debug.log")), found, "{what}");
            [&mut logged, &mut found].into_iter().for_each(|all| all.sort_by(f64::total_cmp));
            assert_eq!((found, &result["collector"]), (logged, &name.into()), "{what}");
            let counted = scratch.json("gc counted.log");
            check_counts(&counted, &output, &what);
            check_rates(&counted, &output, &what);
        }
    }
}

#[test]
fn the_rates_of_every_collector_of_jdk_8() {
    let Some(jdk) = Jdk::get(8) else { return };
    for collector in ["Serial", "Parallel", "G1", "ConcMarkSweep"] {
        let scratch = Scratch::new();
        let options = format!("-XX:+Use{collector}GC -XX:+PrintGCDetails -Xloggc:gc.log");
        let output = run_counted(&scratch, &jdk, &options);
        check_rates(&scratch.json("gc counted.log"), &output, &options);
    }
}

#[test]
fn the_live_size_under_generational_shenandoah() {
    let Some(jdk) = Jdk::get(25) else { return };
    let options = "-Xmx96m -XX:+UnlockExperimentalVMOptions -XX:+UseShenandoahGC \
                   -XX:ShenandoahGCMode=generational -Xlog:gc*:gc.log";
    let scratch = Scratch::new();
    let mut java =
        jdk.java("symbols/Promoting.java", &options.split(' ').collect::<Vec<_>>(), &["40"]);
    stdout_of(java.current_dir(scratch.path("")));
    let live = &scratch.json("gc gc.log")["live"];
    // The program keeps 11.8 MiB, the JVM needs about one more, and the log rounds down to 1 MiB.
    assert!((11.0..14.0).contains(&(number(&live["last_bytes"]) / MIB)), "{live}");
    assert_eq!(live["upper_bound"], false);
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

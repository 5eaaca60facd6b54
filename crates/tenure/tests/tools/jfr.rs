use std::collections::BTreeMap;

use serde_json::Value;
use tenure_testkit::{Jdk, Jvm, json_of, stdout_of};

use crate::{Desk, assert_has, rows};

const EVENTS: &str = "ObjectAllocation*,GCPhasePause,OldObjectSample,ResidentSetSize,NativeMemoryUsage,profiler.Malloc";

/// What the JDK's own tool reads, by type of event.
fn printed(jdk: &Jdk, desk: &Desk, file: &str) -> BTreeMap<String, Vec<Value>> {
    let mut jfr = jdk.tool("jfr");
    jfr.args(["print", "--json", "--stack-depth", "1", "--events", EVENTS, file]);
    let mut by_type = BTreeMap::<_, Vec<_>>::new();
    for event in rows(&json_of(jfr.current_dir(&desk.0))["recording"]["events"]) {
        by_type
            .entry(event["type"].as_str().unwrap().to_owned())
            .or_default()
            .push(event["values"].clone());
    }
    by_type
}

/// The samples and bytes of each class that the fixture allocates, and of all.
fn allocations(events: &BTreeMap<String, Vec<Value>>) -> [(u64, u64); 3] {
    let weighed =
        [("Sample", "weight"), ("InNewTLAB", "tlabSize"), ("OutsideTLAB", "allocationSize")];
    [Some("[B"), Some("[J"), None].map(|class| {
        let weights = weighed.iter().flat_map(|(event, weight)| {
            let all = events.get(&format!("jdk.ObjectAllocation{event}")).into_iter().flatten();
            let of_class =
                all.filter(move |it| class.is_none_or(|class| it["objectClass"]["name"] == class));
            of_class.map(move |it| it[weight].as_u64().unwrap())
        });
        weights.fold((0, 0), |(samples, bytes), weight| (samples + 1, bytes + weight))
    })
}

fn reported(report: &Value) -> [(u64, u64); 3] {
    let class = |name| rows(&report["alloc"]["classes"]).iter().find(|it| it["name"] == name);
    [class("byte[]"), class("long[]"), Some(&report["alloc"])].map(|it| {
        it.map_or((0, 0), |it| (it["samples"].as_u64().unwrap(), it["bytes"].as_u64().unwrap()))
    })
}

fn work(jvm: &mut Jvm, order: &str) {
    jvm.send(order);
    jvm.wait_for("DONE");
}

#[test]
fn counts_and_sums_equal_the_jdks_on_every_jdk() {
    let collectors = |version| match version {
        8 => ("Parallel", "Parallel"),
        11 => ("ConcMarkSweep", "CMS"),
        21 => ("Z", "ZGC"),
        25 => ("Serial", "Serial"),
        _ => ("G1", "G1"),
    };
    for jdk in Jdk::all() {
        let (desk, (flag, collector)) =
            (Desk::new(&format!("jfr-{}", jdk.version)), collectors(jdk.version));
        let options = format!(
            "-Xmx96m -XX:+Use{flag}GC -XX:NativeMemoryTracking=summary \
             -XX:StartFlightRecording=filename=app.jfr,settings=profile,path-to-gc-roots=true"
        );
        let mut jvm = jdk.start(
            "jfr/Store.java",
            &options.split_whitespace().collect::<Vec<_>>(),
            &["4000", "gc"],
        );
        // This ends a chunk, so the recording has two.
        jvm.jcmd(&["JFR.start", "name=other"]);
        work(&mut jvm, "4000");
        jvm.child.stdin.take();
        assert!(jvm.child.wait().unwrap().success());
        std::fs::copy(jvm.folder().join("app.jfr"), desk.0.join("app.jfr")).unwrap();

        let (events, report) =
            (printed(&jdk, &desk, "app.jfr"), desk.json("tenure report app.jfr"));
        let count = |event: &str| events.get(event).map_or(0, Vec::len);
        let recording = &report["recording"];
        assert_eq!(
            (&recording["java"], &recording["collector"]),
            (&jdk.version.into(), &collector.into())
        );
        assert_eq!((&recording["pid"], &report["partial"]), (&jvm.pid().into(), &false.into()));
        assert_eq!(reported(&report), allocations(&events), "JDK {}", jdk.version);
        assert_eq!(report["alloc"]["sites"][0]["stack"][0]["function"], "Store.printReceipts");
        assert_eq!(rows(&report["old_objects"]).len(), count("jdk.OldObjectSample"));
        assert_eq!(
            report["memory"]["rss"]["samples"].as_u64().unwrap_or(0),
            count("jdk.ResidentSetSize") as u64
        );
        let tracked = events.get("jdk.NativeMemoryUsage").into_iter().flatten();
        let peak = tracked
            .filter(|it| it["type"] == "Thread")
            .filter_map(|it| it["committed"].as_u64())
            .max();
        let threads =
            rows(&report["memory"]["native_memory"]).iter().find(|it| it["name"] == "Thread");
        assert_eq!(threads.and_then(|it| it["peak_bytes"].as_u64()), peak);

        let seconds = |pause: &Value| {
            pause["duration"]
                .as_str()
                .unwrap()
                .trim_matches(['P', 'T', 'S'])
                .parse::<f64>()
                .unwrap()
        };
        let total_ms: f64 = events["jdk.GCPhasePause"].iter().map(seconds).sum::<f64>() * 1e3;
        let summary = desk.json("tenure gc app.jfr")["summary"].take();
        assert_eq!(summary["count"], count("jdk.GCPhasePause"));
        assert!(
            (summary["total_ms"].as_f64().unwrap() - total_ms).abs() < 0.001,
            "{summary} {total_ms}"
        );
        assert_has(
            &summary["kinds"].to_string(),
            if flag == "Z" { "\"Mark Start\"" } else { "\"Full\"" },
        );
    }
}

#[test]
fn a_late_recording_names_the_leak_and_leaves_out_what_came_before() {
    let (Some(jdk), desk) = (Jdk::get(21), Desk::new("jfr-late")) else { return };
    let repository = format!("-XX:FlightRecorderOptions:repository={}/chunks", desk.0.display());
    let mut jvm =
        jdk.start("jfr/Store.java", &["-Xmx128m", "-XX:+UseG1GC", &repository], &["warm"]);
    let file = |name: &str| format!("filename={}/{name}", desk.0.display());
    jvm.jcmd(&["JFR.start", "name=late", "settings=profile"]);
    work(&mut jvm, "4000");
    jvm.jcmd(&["JFR.dump", "name=late", &file("early.jfr")]);
    work(&mut jvm, "8000");
    jvm.jcmd(&["JFR.dump", "name=late", "path-to-gc-roots=true", &file("app.jfr")]);
    desk.text(&format!("tenure dump {} --method jvm -o heap.hprof", jvm.pid()));
    drop(jvm);

    // The warm-up allocated 2 GB, and each round since allocates 24,400 bytes.
    let report = desk.json("tenure report app.jfr");
    let [bytes, earlier] =
        ["bytes", "earlier_bytes"].map(|key| report["alloc"][key].as_u64().unwrap());
    assert_eq!(bytes + earlier, allocations(&printed(&jdk, &desk, "app.jfr"))[2].1);
    assert!(
        (250_000_000..340_000_000).contains(&bytes) && earlier > 1_950_000_000,
        "{bytes} {earlier}"
    );
    let suspect = &report["suspects"][0];
    assert_eq!(
        (&suspect["owner"], &suspect["entries"]),
        (&"Store$Checkout.abandoned".into(), &12000.into())
    );
    assert_has(&desk.text("tenure app.jfr"), "Store → CHECKOUT: Checkout → abandoned: HashMap");

    let allocated =
        desk.json("tenure report heap.hprof --with app.jfr")["suspects"][0]["allocated"].take();
    assert_eq!(
        (&allocated["matched_by"], &allocated["sites"][0]["frame"]["function"]),
        (&"class".into(), &"Store$Cart.<init>".into())
    );
    assert_has(&desk.text("tenure report heap.hprof --with app.jfr"), "matched by class");
    assert_eq!(desk.json("tenure diff early.jfr app.jfr")["sites"][0]["class"], "byte[]");
    assert_has(
        &desk.text("tenure diff early.jfr app.jfr -o grown.html; cat grown.html"),
        "Store.printReceipts",
    );
    let collapsed = desk.text("tenure export app.jfr -o -");
    assert_eq!(
        collapsed
            .lines()
            .map(|it| it.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum::<u64>(),
        bytes
    );

    desk.text("gzip -k app.jfr; tar czf app.tgz app.jfr; head -c -3000 app.jfr >cut.jfr");
    for same in ["app.jfr.gz", "app.tgz"] {
        assert_eq!(desk.json(&format!("tenure report {same}")), report, "{same}");
    }
    // The JVM was killed, so the last chunk of its repository is unfinished.
    for source in ["chunks", "cut.jfr"] {
        let read = desk.json(&format!("tenure report {source}"));
        assert_eq!(
            (&read["partial"], &read["alloc"]["sites"][0]["class"]),
            (&true.into(), &"byte[]".into())
        );
        assert!(
            read["alloc"]["samples"].as_u64()
                >= report["alloc"]["samples"].as_u64().map(|it| it * 9 / 10)
        );
    }
    assert_has(
        &desk.fails(1, "head -c 100 app.jfr >short.jfr; tenure short.jfr"),
        "ends before the description",
    );
    assert_has(&desk.fails(1, "tenure histo app.jfr"), "it is a recording");
}

#[test]
fn async_profilers_recordings_are_read() {
    let (Some(jdk), desk) = (Jdk::get(17), Desk::new("jfr-async")) else { return };
    let Some(agent) = jdk.async_profiler() else { return };
    let agent = format!("-agentpath:{}=start,alloc=64k,nativemem=0,file=app.jfr", agent.display());
    stdout_of(jdk.java("jfr/Store.java", &["-Xmx96m", &agent], &["2000"]).current_dir(&desk.0));
    let (events, report) = (printed(&jdk, &desk, "app.jfr"), desk.json("tenure report app.jfr"));
    assert_eq!(reported(&report), allocations(&events));
    assert_eq!((&report["recording"]["java"], &report["partial"]), (&17.into(), &false.into()));
    let stack = &report["alloc"]["sites"][0]["stack"][0];
    assert_eq!(
        (&stack["function"], &stack["kind"]),
        (&"Store.printReceipts".into(), &"java".into())
    );
    let mallocs = events["profiler.Malloc"].iter().map(|it| it["size"].as_u64().unwrap());
    assert_eq!(report["native"]["allocated_bytes"], mallocs.sum::<u64>());
    assert_has(&report["native"]["leaks"][0]["stack"].to_string(), r#""kind":"jvm""#);
}

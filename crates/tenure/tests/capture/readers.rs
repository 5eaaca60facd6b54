//! Readers that we did not write open our dumps, and find what they find in the JVM's.

use tenure_testkit::{Jdk, cargo_tool, debian_package, fixture, stdout_of};

use crate::support::*;

const HEAP_LIBRARY: &str =
    "usr/share/visualvm/visualvm/modules/org-graalvm-visualvm-lib-jfluid-heap.jar";
const DUMPS: [&str; 4] = ["jcmd", "frozen", "redacted", "rewritten"];

fn dumps(desk: &Desk) -> Option<()> {
    let jvm = subject(&[])?;
    jvm.jcmd(&["GC.heap_dump", desk.path("jcmd").to_str().unwrap()]);
    desk.json(&format!("dump {} -o frozen --method freeze", jvm.pid()));
    desk.json(&format!("dump {} -o redacted --method freeze --redact", jvm.pid()));
    desk.json("dump jcmd -o rewritten --redact");
    Some(())
}

#[test]
fn visualvm_finds_values_roots_and_frames() {
    let desk = Desk::new();
    let jar = debian_package("visualvm").map(|files| files.join(HEAP_LIBRARY));
    let (Some(jar), Some(jdk), Some(())) = (jar, Jdk::get(21), dumps(&desk)) else {
        return;
    };
    let mut java = jdk.tool("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp"]).arg(jar).arg(fixture("capture/ReadDump.java"));
    let found = stdout_of(java.args(DUMPS.map(|name| desk.path(name))));
    let theirs = found.lines().next().unwrap();
    assert_says(theirs, &["cards=499500 ", "rooted=1000 list=1000 map=1000 buffer=12345", "main("]);
    let blanked = theirs.replace("cards=499500", "cards=0");
    assert_eq!(found.lines().collect::<Vec<_>>(), [theirs, theirs, &blanked, &blanked]);
}

#[test]
fn hprof_slurp_counts_the_same_instances() {
    let desk = Desk::new();
    let (Some(slurp), Some(())) =
        (cargo_tool("hprof-slurp", &["--debug", "--version=0.10.0"]), dumps(&desk))
    else {
        return;
    };
    for name in DUMPS {
        let table = stdout_of(desk.command(&slurp).args([name, "--top", "1000"]));
        let row = table.lines().find(|line| line.contains("Subject$Order ")).unwrap();
        assert_eq!(row.split('|').nth(2).unwrap().trim(), "1000", "{name}: {row}");
    }
}

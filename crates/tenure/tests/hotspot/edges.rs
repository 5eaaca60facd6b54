//! What the zoo does not show.

use std::process::Stdio;

use tenure_testkit::Jdk;

use crate::dump::{our_dump, tenure_dump};
use crate::outlines::stacks;
use crate::zoo::Zoo;

#[test]
fn a_collector_that_cannot_be_read_is_refused_by_the_missing_field() {
    let Some(zoo) = Zoo::start(11, "+UseZGC") else { return };
    let output = tenure_dump(&zoo.jvm, "freeze", "refused.hprof").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("does not export ZHeap::_page_table"));
    assert!(!zoo.jvm.folder().join("refused.hprof").exists());
}

#[test]
fn a_stack_goes_on_past_an_upcall() {
    let Some(jdk) = Jdk::get(25) else { return };
    let options = ["-Xmx32m", "--enable-native-access=ALL-UNNAMED"];
    let dump = our_dump(&jdk.start("hotspot/Upcall.java", &options, &[]), "freeze", &[]);
    let main = &stacks(&dump)["main"];
    assert!(main.iter().any(|frame| frame.starts_with("Upcall callback")), "{main:#?}");
    assert!(main.last().unwrap().ends_with("Upcall.java:25"), "{main:#?}");
    assert!(dump.roots.iter().any(|root| dump.class_name_of(root.object) == "Upcall$Held"));
    assert_eq!(dump.facts().partial, [""; 0]);
}

#[test]
#[ignore = "soak"]
fn an_array_past_the_limit_of_a_record_is_cut() {
    let Some(jdk) = Jdk::any() else { return };
    let jvm = jdk.start("hotspot/Giant.java", &["-Xmx4400m", "-XX:+UseG1GC"], &[]);
    let mut child = tenure_dump(&jvm, "freeze", "-")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let bytes = std::io::copy(&mut child.stdout.take().unwrap(), &mut std::io::sink()).unwrap();
    let output = child.wait_with_output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.contains("limit of 4 GiB: 1"), "{said}");
    assert!(bytes > u32::MAX.into());
}

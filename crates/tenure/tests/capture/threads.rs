//! Thread states, locks and deadlocks.

use serde_json::{Value, json};
use tenure_testkit::{Jdk, stdout_of};

use crate::served::Served;
use crate::support::*;

fn assert_deadlocked(result: &Value) {
    let thread = |name| result["threads"].as_array().unwrap().iter().find(|it| it["name"] == name);
    let (left, right) = (thread("left").unwrap(), thread("right").unwrap());
    assert_eq!((&left["state"], &right["state"]), (&json!("WAITING"), &json!("BLOCKED")));
    assert_says(&left["waiting_for"], &["ReentrantLock", right["id"].as_str().unwrap()]);
    assert_says(&right["waiting_for"], &["java.lang.StringBuilder", left["id"].as_str().unwrap()]);
    assert_says(&right["frames"][0], &["Subject.lambda$deadlock", "Subject.java"]);
    let [deadlock] = &result["deadlocks"].as_array().unwrap()[..] else { panic!("{result}") };
    let cycles = [json!(["left", "right"]), json!(["right", "left"])];
    assert!(cycles.contains(&deadlock["threads"]), "{deadlock}");
}

#[test]
fn stacks_only_finds_a_deadlock_and_takes_no_dump() {
    for jdk in Jdk::all() {
        let (desk, mut jvm) = (Desk::new(), subject_on(&jdk, &[]));
        order(&mut jvm, "deadlock");
        let arguments = format!("threads {} --stacks-only", jvm.pid());
        assert_deadlocked(&desk.json(&arguments));
        assert_says(stdout_of(&mut desk.tenure(&arguments)), &["Deadlock", "held by \"left\""]);
        assert_eq!(names_in(&desk.path("cache/tenure-dumps")), [""; 0]);
    }
}

#[test]
fn threads_has_states_for_every_method_and_for_a_core() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "deadlock");
    let named = |options| desk.tenure(&format!("threads {} --method jvm{options}", jvm.pid()));
    assert_says(failure_of(&mut named(" --stacks-only"), 2), &["--method freeze"]);
    let said = named("").output().unwrap().stderr;
    assert_says(String::from_utf8_lossy(&said), &["(method jvm", "also stood still"]);
    for method in ["jvm", "freeze"] {
        assert_deadlocked(&desk.json(&format!("threads {} --method {method}", jvm.pid())));
    }
    let Some(()) = desk.gcore(jvm.pid()) else { return };
    assert_deadlocked(&desk.json("threads core"));
    let threads = Served::start(&mut desk.tenure("serve core --port 0")).json("api/0/threads");
    let left =
        threads["threads"].as_array().unwrap().iter().find(|it| it["name"] == "left").unwrap();
    assert_eq!(left["state"], "WAITING");
    assert_deadlocked(&desk.json("threads core --stacks-only"));
}

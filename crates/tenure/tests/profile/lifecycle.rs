//! Every way in which a recording starts and ends.

use std::io::Write;
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use tenure_profile::Recording;
use tenure_testkit::{Jdk, Jvm, program, skip, stdout_of};

use crate::soak::on_every_jdk;
use crate::support::*;

const HUGE_ARRAY: f64 = (4 << 20) as f64;

fn arrays(stacks: &Stacks) -> f64 {
    (stacks.bytes(&["Workload.huge", "long[]"]) / HUGE_ARRAY).round()
}

/// The ten arrays of one job. At this interval none escapes the sampler.
fn record_job(desk: &Desk, target: &mut Target, pid: u32, file: &str) -> Recorder {
    let recorder = desk.attach(pid, &format!("-i 64k -o {file}"));
    target.run("gc small:4 huge:10");
    recorder
}

fn has_arrays(desk: &Desk, file: &str) -> bool {
    Recording::open(&desk.path(file))
        .is_ok_and(|it| it.huge_arrays(Default::default()..it.duration() * 2).len() >= 10)
}

#[test]
fn each_ending_keeps_what_was_recorded() {
    for jdk in [8, 25].into_iter().filter_map(Jdk::get) {
        let desk = Desk::new();
        let mut target = Target::start(&jdk, &[SMALL_HEAP]);
        let pid = target.pid();
        for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
            let recorder = record_job(&desk, &mut target, pid, "a.collapsed");
            recorder.signal(signal);
            recorder.finish();
            let stacks = Stacks::parse(&std::fs::read_to_string(desk.path("a.collapsed")).unwrap());
            assert_eq!(arrays(&stacks), 10.0, "{signal:?}");
        }

        // Killed, we leave a file without an end, and the agent stops: only its listener stays.
        let recorder = record_job(&desk, &mut target, pid, "killed.tenure");
        eventually("the samples are on disk", || has_arrays(&desk, "killed.tenure"));
        drop(recorder);
        assert_eq!(desk.report("killed.tenure")["partial"], true);
        eventually("the agent stops", || target.threads_named("tenure") == 1);

        stdout_of(&mut desk.tenure(&format!("record -d 0.1 -o timed.tenure {pid}")));
        assert_eq!(desk.report("timed.tenure")["partial"], false);

        let recorder = record_job(&desk, &mut target, pid, "exit.tenure");
        target.0.send("exit:0");
        recorder.finish();
        assert_eq!(arrays(&desk.stacks("exit.tenure")), 10.0);
        assert_eq!(desk.report("exit.tenure")["partial"], false);
        assert!(!std::path::Path::new(&tenure_recording::socket_path(pid)).exists());
    }
}

#[test]
fn the_death_of_the_jvm_leaves_a_partial_recording() {
    let Some(jdk) = Jdk::any() else { return };
    let (desk, mut target) = (Desk::new(), Target::start(&jdk, &[SMALL_HEAP]));
    let pid = target.pid();
    let recorder = record_job(&desk, &mut target, pid, "a.tenure");
    eventually("the samples are on disk", || has_arrays(&desk, "a.tenure"));
    target.0.child.kill().unwrap();
    assert!(recorder.finish().contains("the JVM died"));
    assert_eq!(arrays(&desk.stacks("a.tenure")), 10.0);
}

#[test]
fn a_program_that_dies_on_a_full_heap_leaves_a_whole_recording() {
    for jdk in Jdk::all() {
        let (desk, java) =
            (Desk::new(), jdk.java(WORKLOAD, &["-Xmx16m", "-XX:+UseG1GC"], &["leak:100"]));
        let output = desk.launch("-o a.tenure", &java).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", errors(&output));
        assert_eq!(desk.report("a.tenure")["partial"], false, "JDK {}", jdk.version);
    }
}

#[test]
fn an_exit_from_inside_the_jvm_keeps_its_status_and_the_recording() {
    on_every_jdk(|jdk| {
        let options = ["-Xmx16m", "-XX:+UseSerialGC", "-XX:+ExitOnOutOfMemoryError"];
        let (desk, java) = (Desk::new(), jdk.java(WORKLOAD, &options, &["leak:100"]));
        let output = desk.launch("-e alloc,jni -o a.tenure", &java).output().unwrap();
        assert_eq!(output.status.code(), Some(3), "{}", errors(&output));
        assert_eq!(desk.report("a.tenure")["recording"]["java"], jdk.version);
    });
}

#[test]
fn a_stalled_reader_costs_counted_samples_and_never_stalls_the_jvm() {
    let Some(jdk) = Jdk::get(21) else { return };
    let (desk, mut target) = (Desk::new(), Target::start(&jdk, &[SMALL_HEAP]));
    // A thread's first sample still comes after the default interval.
    let first = desk.attach(target.pid(), "-i 16k -o first.tenure");
    target.run("gc small:10");
    first.stop();
    let recorder = desk.attach(target.pid(), "-i 0 -o a.tenure");
    target.run("gc small:2");
    recorder.signal(Signal::STOP);
    target.run("small:16");
    recorder.signal(Signal::CONT);
    assert!(recorder.stop().contains("samples were dropped"));
    let alloc = &desk.report("a.tenure")["alloc"];
    let [kept, dropped] = ["samples", "dropped_samples"].map(|key| alloc[key].as_f64().unwrap());
    assert!(dropped > 100_000.0, "{dropped}");
    assert_near("all samples", kept + dropped, 17.0 * 32768.0, 0.07);
}

#[test]
fn a_launched_program_keeps_its_streams_and_its_status() {
    let Some(jdk) = Jdk::any() else { return };
    let desk = Desk::new();
    let java = jdk.java(WORKLOAD, &[SMALL_HEAP], &[]);
    let mut script = Command::new("sh");
    script.args(["-c", "exec \"$@\"", "sh"]).arg(java.get_program()).args(java.get_args());
    for program in [&java, &script] {
        let mut launch = desk.launch("--json -o a.tenure", program);
        let mut child = launch
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(b"huge:10\nexit:42\n").unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(42));
        let said = String::from_utf8(output.stdout).unwrap();
        assert!(said.starts_with("READY\nDONE") && said.lines().count() == 2, "{said}");
        assert!(arrays(&desk.stacks("a.tenure")) >= 9.0);
    }

    let mut launched = Jvm::spawn(&jdk, desk.launch("-o b.tenure", &java));
    launched.wait_for("READY");
    let _input = launched.child.stdin.take();
    kill_process(Pid::from_child(&launched.child), Signal::TERM).unwrap();
    assert_eq!(launched.child.wait().unwrap().code(), Some(143));
    assert_eq!(desk.report(launched.folder().join("b.tenure").to_str().unwrap())["partial"], false);
}

#[test]
fn agentpath_serves_a_jvm_that_forbids_attach() {
    for jdk in Jdk::all() {
        let desk = Desk::new();
        let agent = desk.agent();
        let mut target = Target::start(&jdk, &[SMALL_HEAP, "-XX:+DisableAttachMechanism", &agent]);
        let pid = target.pid();
        record_job(&desk, &mut target, pid, "a.tenure").stop();
        assert_eq!(arrays(&desk.stacks("a.tenure")), 10.0, "JDK {}", jdk.version);

        let Some(library) = desk.library(&jdk, "workload.c") else { return };
        let alone = format!("{agent}=file={},interval=8k", desk.path("alone.tenure").display());
        let options = [SMALL_HEAP, &alone, &library_option(&library)];
        stdout_of(&mut jdk.java(WORKLOAD, &options, &["gc", "mixed:5000"]));
        desk.stacks("alone.tenure")
            .expect(&jdk, &[&at("complain", "workload.c", "complain"), "jni_ThrowNew"]);
        std::fs::remove_file(library).unwrap();
        assert!(
            desk.report("alone.tenure")["warnings"]
                .to_string()
                .contains("libworkload.so is not here")
        );
    }
}

#[test]
fn rotated_files_stand_alone_and_carry_the_survivors() {
    let Some(jdk) = Jdk::any() else { return };
    let (desk, mut target) = (Desk::new(), Target::start(&jdk, &["-Xmx128m"]));
    let mut recorder =
        desk.attach(target.pid(), "--live -i 32k --rotate 1s --keep 2 -o app.tenure");
    target.run("gc small:8");
    let truth = target.run("leak:30");
    target.run("medium:20 gc");
    let files = || {
        let names = std::fs::read_dir(desk.path(""))
            .unwrap()
            .map(|file| file.unwrap().file_name().into_string().unwrap());
        names.filter(|name| name.starts_with("app-")).collect::<std::collections::BTreeSet<_>>()
    };
    let early = files();
    while !early.is_disjoint(&files()) {
        recorder.wait_for("Wrote");
    }
    recorder.stop();
    assert_eq!(files().len(), 2);
    for file in files() {
        assert_eq!(desk.report(&file)["partial"], false);
        let stacks = desk.stacks(&file);
        assert_near(
            &file,
            stacks.bytes(&["Workload.main", "..", "Workload.leak", "short[]"]),
            truth,
            0.2,
        );
        assert!(stacks.bytes(&["Workload.medium"]) < 100_000.0);
    }
}

#[test]
fn a_jvm_of_another_user_in_a_container_is_recorded() {
    let (Some(()), Some(unshare)) = (as_root(), program("unshare")) else { return };
    let namespaces = ["--mount", "--pid", "--net", "--kill-child", "--mount-proc"];
    if !Command::new(&unshare).args(namespaces).arg("true").status().unwrap().success() {
        return skip("right to make namespaces").unwrap_or_default();
    }
    for jdk in [8, 21].into_iter().filter_map(Jdk::get) {
        let desk = Desk::new();
        let Some(library) = desk.library(&jdk, "workload.c") else { return };
        // The JDK, the classes and the library have paths that exist only inside.
        let script = r#"exec 3<"$3" && mount -t tmpfs none /tmp && mkdir /tmp/jdk && cd /tmp &&
            mount --bind "$1" jdk && cp -r "$2" classes && cat <&3 >libw.so && chmod -R a+rX classes libw.so &&
            exec setpriv --reuid 65534 --regid 65534 --clear-groups jdk/bin/java -Xmx64m -cp classes -Dlibrary=/tmp/libw.so Workload"#;
        let mut command = Command::new(&unshare);
        command.args(namespaces).args(["sh", "-c", script, "sh"]).args([
            &jdk.home,
            &jdk.compile(WORKLOAD),
            &library,
        ]);
        let mut target = Target(Jvm::spawn(&jdk, command));
        target.0.wait_for("READY");
        let children =
            std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", target.pid())).unwrap();
        let recorder = desk.attach(children.trim().parse().unwrap(), "-i 8k -o a.tenure");
        target.run("gc mixed:10000");
        recorder.stop();
        desk.stacks("a.tenure")
            .expect(&jdk, &[&at("complain", "workload.c", "complain"), "jni_ThrowNew"]);
    }
}

#[test]
fn a_jvm_that_a_script_starts_after_its_end_still_runs() {
    let Some(jdk) = Jdk::any() else { return };
    let desk = Desk::new();
    let mut script = Command::new("sh");
    script.args(["-c", r#"printf %s "$JAVA_TOOL_OPTIONS""#]);
    let inherited =
        desk.launch("-o a.tenure", &script).env("TMPDIR", desk.path("")).output().unwrap().stdout;
    let inherited = String::from_utf8(inherited).unwrap();
    assert!(inherited.contains("-agentpath"), "{inherited}");
    stdout_of(jdk.tool("java").arg("-version").env("JAVA_TOOL_OPTIONS", inherited));
}

#[test]
fn a_request_for_a_thread_dump_goes_to_the_launched_jvm() {
    let Some(jdk) = Jdk::any() else { return };
    let desk = Desk::new();
    let mut launch = desk.launch("-o a.tenure", &jdk.java(WORKLOAD, &[SMALL_HEAP], &[]));
    launch.stdin(Stdio::piped());
    let mut tenure = Jvm::spawn(&jdk, launch);
    tenure.wait_for("READY");
    kill_process(Pid::from_child(&tenure.child), Signal::QUIT).unwrap();
    tenure.wait_for("Full thread dump");
    tenure.send("exit:42");
    assert_eq!(tenure.child.wait().unwrap().code(), Some(42));
}

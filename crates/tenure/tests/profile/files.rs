//! The exports, as other programs read them; and recordings that are cut or damaged.

use std::process::Command;

use tenure_profile::{Detail, Format, Recording};
use tenure_testkit::{Jdk, program, stdout_of};

use crate::support::*;

/// The name of a thread of the workload, as far as XML can hold it.
const HOSTILE: &str = "</script>;&";

fn recorded() -> Option<(Desk, f64)> {
    let (jdk, desk) = (Jdk::any()?, Desk::new());
    let java = jdk.java(WORKLOAD, &[SMALL_HEAP], &["small:50", "huge:5", "named:20"]);
    stdout_of(&mut desk.launch("-o a.tenure", &java));
    let bytes = desk.report("a.tenure")["alloc"]["bytes"].as_f64().unwrap();
    Some((desk, bytes))
}

#[test]
fn go_tool_pprof_reads_the_same_bytes_lines_and_threads() {
    let (Some((desk, bytes)), Some(go)) = (recorded(), program("go")) else { return };
    stdout_of(&mut desk.tenure("export a.tenure -o a.pb.gz"));
    let pprof = |options: &[&str]| {
        stdout_of(
            Command::new(&go)
                .args(["tool", "pprof", "-unit=B"])
                .args(options)
                .arg(desk.path("a.pb.gz")),
        )
    };
    let top = pprof(&["-top", "-lines"]);
    assert!(
        top.contains("Type: alloc_space") && top.contains(&format!("of {bytes}B total")),
        "{top}"
    );
    let inlined = at("Workload.inlined", "Workload.java", "inlined").replace(['(', ')'], "");
    let row = top.lines().find(|row| row.contains(&inlined)).unwrap_or_else(|| panic!("{top}"));
    assert!(
        row.contains(&format!(" {}B ", desk.stacks("a.tenure").bytes(&["Workload.inlined"]))),
        "{row}"
    );
    let tags = pprof(&["-tags"]);
    assert!(["main", "inside", "outside"].iter().all(|tag| tags.contains(tag)), "{tags}");
}

#[test]
fn names_stay_text_in_every_format() {
    let Some((desk, bytes)) = recorded() else { return };
    let stacks = desk.stacks("a.tenure --threads");
    assert_eq!(stacks.0.iter().map(|(_, bytes)| bytes).sum::<f64>(), bytes);
    assert!(stacks.bytes(&["</script>_&_[2J_😀", "java.lang.Thread.run"]) > 0.0);
    let text = stdout_of(&mut desk.tenure("report a.tenure"));
    assert!(text.contains(HOSTILE) && !text.contains('\x1b'), "{text}");

    stdout_of(&mut desk.tenure("export a.tenure --threads -o a.svg"));
    let Some(xmllint) = program("xmllint") else { return };
    let titles =
        stdout_of(Command::new(xmllint).args(["--xpath", "string(/)"]).arg(desk.path("a.svg")));
    assert!(titles.contains(HOSTILE) && titles.contains("Workload$Small"), "{titles}");
}

/// Plays the user, and leaves what the page then says in its title.
const USER: &str = r#"<script type="module">
  const get = (id) => document.getElementById(id), seen = [];
  const change = (id, values, event) => Object.assign(get(id), values).dispatchEvent(new Event(event));
  const point = (type, row) => {
    const { left, top } = get("graph").getBoundingClientRect();
    get("graph").dispatchEvent(new MouseEvent(type, { clientX: left + 5, clientY: top + row * 18 + 9 }));
    return get("status").textContent;
  };
  seen.push(point("mousemove", 1));
  change("search", { value: "workload$small" }, "input");
  seen.push(get("matched").value);
  change("reverse", { checked: true }, "change");
  seen.push(point("mousemove", 1), point("mousemove", 2));
  point("click", 1);
  seen.push(get("reset").disabled);
  change("measure", { value: "samples" }, "change");
  seen.push(get("matched").value);
  document.title = seen.join("|");
</script>"#;

#[test]
fn the_flame_graph_searches_reverses_and_zooms_in_a_browser() {
    let (Some((desk, bytes)), Some(chromium)) = (recorded(), program("chromium")) else { return };
    stdout_of(&mut desk.tenure("export a.tenure --threads -o a.html"));
    let page = std::fs::read_to_string(desk.path("a.html")).unwrap();
    std::fs::write(desk.path("a.html"), page + USER).unwrap();
    let mut browser = Command::new(chromium);
    browser.args(
        "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
            .split(' '),
    );
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    browser.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let dom = stdout_of(
        browser
            .arg(format!("--user-data-dir={}", desk.path("browser").display()))
            .arg(desk.path("a.html")),
    );
    let title = dom.split_once("<title>").unwrap().1.split_once("</title>").unwrap().0;
    let seen: Vec<_> = title.split('|').collect();

    let alloc = &desk.report("a.tenure")["alloc"];
    let share = |key: &str, whole: f64| {
        let percent = 100.0 * alloc["classes"][0][key].as_f64().unwrap() / whole;
        // JavaScript rounds a tie up, and Rust to even.
        format!("{:.2}% matched", (percent * 100.0).round() / 100.0)
    };
    assert!(seen[0].starts_with("main · thread"), "{title}");
    assert_eq!(seen[1], share("bytes", bytes));
    assert!(seen[2].starts_with("Workload$Small · object in a TLAB"), "{title}");
    assert!(seen[3].starts_with(&at("Workload.inlined", "Workload.java", "inlined")), "{title}");
    assert_eq!(seen[4..], ["false", &share("samples", alloc["samples"].as_f64().unwrap())]);
}

#[test]
fn a_report_goes_to_a_file_in_the_form_of_its_name() {
    let Some((desk, _)) = recorded() else { return };
    let saved = |name: &str| {
        stdout_of(&mut desk.tenure(&format!("report a.tenure -o {name}")));
        std::fs::read_to_string(desk.path(name)).unwrap()
    };
    assert_eq!(saved("a.json").parse::<serde_json::Value>().unwrap(), desk.report("a.tenure"));
    let (text, markdown) = (saved("a.txt"), saved("a.md"));
    assert!(text.contains("Workload$Small") && !text.contains('\x1b'), "{text}");
    assert!(markdown.lines().map(|line| line.strip_prefix("    ").unwrap()).eq(text.lines()));
    assert!(desk.fails("report a.tenure -o a.tenure", 2).contains("is an input"));
    assert!(desk.fails("histo a.tenure", 1).contains("it is a recording, which has no heap"));
}

#[test]
fn a_cut_or_damaged_recording_gives_what_it_has() {
    let Some((desk, bytes)) = recorded() else { return };
    let (whole, path) = (std::fs::read(desk.path("a.tenure")).unwrap(), desk.path("b.tenure"));
    let mut before = 0;
    for length in (200..whole.len()).step_by(37) {
        std::fs::write(&path, &whole[..length]).unwrap();
        let recording = Recording::open(&path).unwrap();
        assert!(recording.is_partial() && recording.total().bytes >= before);
        before = recording.total().bytes;
    }
    assert!(before as f64 > 0.9 * bytes);

    let mut random = fastrand::Rng::with_seed(1);
    let mut noticed = 0;
    for _ in 0..300 {
        let mut damaged = whole.clone();
        (0..3).for_each(|_| damaged[random.usize(..whole.len())] = random.u8(..));
        std::fs::write(&path, damaged).unwrap();
        let Ok(recording) = Recording::open(&path) else { continue };
        noticed += usize::from(recording.is_partial());
        assert_eq!(
            recording.top_sites().iter().map(|site| site.samples).sum::<u64>(),
            recording.total().samples
        );
        recording.profile(Detail::default()).write(Format::Svg, std::io::sink()).unwrap();
    }
    assert!(noticed > 100, "{noticed}");

    std::fs::write(&path, "JAVA PROFILE 1.0.2").unwrap();
    assert!(desk.fails("export b.tenure -o b.svg", 1).contains("inside its header"));
}

/// Stored recordings must open in every later release, so these bytes never change.
#[test]
fn a_recording_of_the_first_release_opens() {
    let records: [&[u8]; 10] = [
        b"\x89TENURE\r\n\n\x01",
        b"\x01\x0d\x00\x00\x07\x15\x02VM\x02G1\x80\x01\x00",
        b"\x06\x11\x01\x03a/B\x01m\x01\x06B.java\x01\x09",
        b"\x05\x0a\x02\x06/l/c.o\x00\x00\x07\x03\x03\x02\x10",
        b"\x09\x0b\x03\x01\x01f\x01\x03f.c\x01\x04",
        b"\x0a\x04\x04\x02\x01\x03",
        b"\x0b\x04\x05\x02[B\x0c\x05\x06\x01t\x01\x08",
        b"\x0d\x0a\x01\x05\x06\x05\x04\x18\x90\x01\x01\x01",
        b"\x10\x04\x06\x02\x00\x00",
        b"\x02\x01\x09",
    ];
    let desk = Desk::new();
    std::fs::write(desk.path("a.tenure"), records.concat()).unwrap();
    assert_eq!(
        stdout_of(&mut desk.tenure("export a.tenure -t -o -")),
        "t;a.B.m (B.java:9);f (f.c:4);byte[] 144\n"
    );
    let report = desk.report("a.tenure");
    assert_eq!((&report["partial"], &report["gc"]["pauses"]), (&false.into(), &1.into()));
}

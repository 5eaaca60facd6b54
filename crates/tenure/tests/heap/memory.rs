//! Every command stays within `--max-memory` and 64 MB, or refuses.

#![cfg(target_os = "linux")]

use std::process::{Command, Stdio};

use tenure_hprof::{Class, Id, IdSize, RootKind};
use tenure_testkit::program;
use tenure_testkit::tiny::{OBJECT, Tiny};

use crate::{Desk, text};

const BOUND_MIB: u64 = 16;

/// The peak resident MiB of a command, and its message if it failed.
fn measure(desk: &Desk, command: &Command) -> Option<(u64, Option<String>)> {
    let mut timed = Command::new(program("time")?);
    timed.args(["--quiet", "--format=%M", "--output"]).arg(desk.path("peak"));
    timed
        .arg(command.get_program())
        .args(command.get_args())
        .env("TENURE_CACHE_DIR", desk.path("cache"));
    let output = timed
        .args(["--max-memory", &format!("{BOUND_MIB}m")])
        .stdout(Stdio::null())
        .output()
        .unwrap();
    let kib: u64 = std::fs::read_to_string(desk.path("peak")).unwrap().trim().parse().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{output:?}");
    Some((kib >> 10, (!output.status.success()).then(|| String::from_utf8(output.stderr).unwrap())))
}

#[test]
fn a_long_chain_with_many_roots() {
    const LENGTH: u64 = 400_000;
    let (desk, mut heap, link) = (Desk::new(), Tiny::new(IdSize::Eight), Id(0x200));
    heap.class(Class { id: link, superclass: OBJECT, ..Class::default() }, "Link", &["next"], &[]);
    for id in (0..LENGTH).map(|place| Id(0x1000 + 48 * place)) {
        heap.instance(id, link, &[Id(id.0 + 48)]);
        heap.instance(Id(id.0 + 24), OBJECT, &[]);
        heap.root(RootKind::JniGlobal, Id(id.0 + 24));
    }
    heap.root(RootKind::JniGlobal, Id(0x1000));
    let (dump, tables) = (desk.file("heap", &heap.finish()), desk.path("tables"));
    let commands: [(&str, &[&str]); 5] = [
        ("report", &["--waste"]),
        ("why", &["Link"]),
        ("diff", &[text(&dump)]),
        ("query", &["--csv", "SELECT * FROM objects"]),
        ("export", &["-o", text(&tables)]),
    ];
    for (verb, arguments) in commands {
        let Some((peak, failure)) = measure(&desk, &desk.command(verb, &dump, arguments)) else {
            return;
        };
        assert!(peak <= BOUND_MIB + 61 && failure.is_none(), "{verb}: {peak} MiB, {failure:?}");
    }

    let endless =
        "WITH RECURSIVE r(t) AS (SELECT 'x' UNION ALL SELECT t || t FROM r) SELECT count(t) FROM r";
    let Some((peak, failure)) = measure(&desk, &desk.command("query", &dump, &[endless])) else {
        return;
    };
    assert!(
        peak <= BOUND_MIB + 61 && failure.as_ref().is_some_and(|it| it.contains("--max-memory")),
        "{peak} MiB, {failure:?}"
    );
}

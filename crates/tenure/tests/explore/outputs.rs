//! No command loses a file: not an input, not one named by mistake, and not an earlier result.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;
use tenure_hprof::{Id, IdSize, RootKind, Type};
use tenure_testkit::stdout_of;
use tenure_testkit::tiny::Tiny;

use crate::support::shop;

const INPUTS: [&str; 3] = ["after.hprof", "shop.tenure", "gc.log"];

/// A folder with copies of the shop's files.
struct Desk(TempDir);

impl Desk {
    fn new() -> Option<Desk> {
        let (shop, desk) = (shop()?, Desk(TempDir::new().unwrap()));
        for name in INPUTS {
            fs::copy(shop.folder.join(name), desk.path(name)).unwrap();
        }
        Some(desk)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// Runs `setup` and then tenure in a shell.
    fn shell(&self, setup: &str, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{setup} exec \"$0\" {arguments}")]);
        command.arg(env!("CARGO_BIN_EXE_tenure")).current_dir(&self.0);
        command.env("TENURE_CACHE_DIR", self.path("cache"));
        command
    }

    fn run(&self, arguments: &str) -> String {
        stdout_of(&mut self.shell("umask 022;", arguments))
    }

    #[track_caller]
    fn assert_refused(&self, arguments: &str, reason: &str) {
        let Output { status, stderr, .. } = self.shell("", arguments).output().unwrap();
        let said = String::from_utf8_lossy(&stderr);
        assert!(status.code() == Some(2) && said.contains(reason), "{arguments}: {said}");
    }

    /// The names in a folder, hidden ones too.
    fn names(&self, folder: &str) -> Vec<PathBuf> {
        let mut names: Vec<_> =
            fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
        names.sort();
        names
    }
}

#[test]
fn an_input_is_not_replaced_under_any_name() {
    let Some(desk) = Desk::new() else { return };
    for (command, input, flags) in [
        ("report", "after.hprof", ""),
        ("dump", "after.hprof", "--force"),
        ("export", "shop.tenure", ""),
        ("gc", "gc.log", ""),
    ] {
        let before = desk.read(input);
        fs::hard_link(desk.path(input), desk.path(&format!("{command}-hard.html"))).unwrap();
        symlink(input, desk.path(&format!("{command}-soft.html"))).unwrap();
        for arguments in [
            format!("{input} -o {command}-hard.html"),
            format!("{input} -o {command}-soft.html"),
            format!("- -o {command}-hard.html < {input}"),
            format!("{input} -o - >> {input}"),
        ] {
            desk.assert_refused(&format!("{command} {flags} {arguments}"), "is an input");
        }
        assert!(desk.read(input) == before, "{command}");
    }
}

#[test]
fn evidence_that_is_named_by_mistake_is_kept() {
    let Some(desk) = Desk::new() else { return };
    let own_pid = std::process::id();
    for (original, kind) in INPUTS.into_iter().zip(["a heap dump", "a recording", "a log"]) {
        fs::copy(desk.path(original), desk.path("x.html")).unwrap();
        for command in ["report after.hprof", "export shop.tenure", "gc gc.log", "agent"] {
            desk.assert_refused(&format!("{command} -o x.html"), kind);
        }
        desk.assert_refused("record -o x.html -- true", kind);
        assert!(desk.read("x.html") == desk.read(original));
    }
    desk.assert_refused("dump after.hprof -o gc.log --force", "a log");
    desk.assert_refused(&format!("rss {own_pid} --every 1 -o after.hprof"), "a heap dump");
}

/// A zstd dump with no zero among its first 512 bytes, as about one in seven has.
fn zstd_dump_without_a_zero() -> Vec<u8> {
    let compressed = |seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let text: Vec<_> = (0..50_000).map(|_| random.alphanumeric() as u8).collect();
        let mut heap = Tiny::new(IdSize::Eight);
        heap.segment.primitive_array(Id(0x1000), Type::Byte, &text);
        heap.root(RootKind::JniGlobal, Id(0x1000));
        let mut encoder = zstd::Encoder::new(Vec::new(), 3).unwrap();
        // As the zstd command does. Without a checksum, the frame's flags are a zero.
        encoder.include_checksum(true).unwrap();
        encoder.write_all(&heap.finish()).unwrap();
        encoder.finish().unwrap()
    };
    (0..1000).map(compressed).find(|file| !file[..512].contains(&0)).unwrap()
}

#[test]
fn a_zstd_dump_that_looks_like_text_is_a_dump() {
    let Some(desk) = Desk::new() else { return };
    fs::write(desk.path("dump"), zstd_dump_without_a_zero()).unwrap();
    desk.assert_refused("report dump -o dump", "is an input");
    desk.assert_refused("report after.hprof -o dump", "a heap dump");
    let served = shop().unwrap().serve(&[desk.path("dump").to_str().unwrap()]);
    assert_eq!(served.json("api/0/histo")["classes"][0]["name"], "byte[]");
}

#[test]
fn an_earlier_result_is_replaced_whole_or_not_at_all() {
    let Some(desk) = Desk::new() else { return };
    for (arguments, file, mode) in [
        ("report after.hprof -o a.txt", "a.txt", 0o600),
        ("report after.hprof -o a.json", "a.json", 0o600),
        ("report after.hprof -o a.md", "a.md", 0o644),
        ("report after.hprof -o a.html", "a.html", 0o644),
        ("report after.hprof -o a.html --values", "a.html", 0o600),
        ("report shop.tenure -o b.txt", "b.txt", 0o644),
        ("gc gc.log -o c.html", "c.html", 0o644),
        ("export shop.tenure -o d.svg", "d.svg", 0o644),
        ("export shop.tenure -o d.pb.gz", "d.pb.gz", 0o644),
        ("export shop.tenure -o d.collapsed", "d.collapsed", 0o644),
        ("export after.hprof -o .", "objects.parquet", 0o600),
        ("dump after.hprof -o e.hprof --force", "e.hprof", 0o600),
        ("agent -o f.so", "f.so", 0o644),
        ("man -o .", "tenure-report.1", 0o644),
    ] {
        desk.run(arguments);
        let (good, names) = (desk.read(file), desk.names(""));
        // With no room for a file, the first write fails, or else kills the command.
        for setup in ["ulimit -f 0; trap '' XFSZ;", "ulimit -f 0; ulimit -c 0;"] {
            assert!(!desk.shell(setup, arguments).output().unwrap().status.success());
            assert!(desk.read(file) == good && desk.names("") == names, "{setup} {arguments}");
        }
        let old = File::open(desk.path(file)).unwrap();
        desk.run(arguments);
        assert_eq!(std::os::unix::fs::MetadataExt::nlink(&old.metadata().unwrap()), 0);
        let actual = desk.path(file).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(actual, mode, "{arguments}");
    }
}

#[test]
fn an_earlier_recording_gets_a_number() {
    let Some(desk) = Desk::new() else { return };
    let Some(jdk) = tenure_testkit::Jdk::get(17) else { return };
    let java = jdk.tool("java").get_program().to_str().unwrap().to_owned();
    let first = desk.read("shop.tenure");
    desk.run(&format!("record -o shop.tenure -- {java} -version"));
    let second = desk.read("shop.tenure");
    desk.run("agent -o agent.so");
    let option = format!("-agentpath:{}=file=shop.tenure", desk.path("agent.so").display());
    stdout_of(jdk.tool("java").args([&option, "-version"]).current_dir(&desk.0));
    assert!(desk.read("shop.1.tenure") == first && desk.read("shop.2.tenure") == second);
    assert!(first != second);
    desk.run("report shop.tenure");
}

//! Kinds of files, and what an output may replace.

use std::fs;
use std::io::Write;
use std::path::Path;

use tempfile::TempDir;
use tenure_files::{Access, Content, Destination, Error, Kind};

const CORE: &[u8] = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x04\0\x3e\0";
const DUMP: &[u8] = b"JAVA PROFILE 1.0.2\0\0\0\0\x08";
const RECORDING: &[u8] = b"\x89TENURE\r\n\n\x01";
const LOGS: [&[u8]; 9] = [
    b"[0.004s][info][gc] Using G1\n",
    b"\x1b[32m[12ms] GC(0) Pause Young\n",
    b"0.512: [GC (Allocation Failure)  512K->400K(1024K), 0.0010 secs]\n",
    b"[GC 512K->400K(1024K), 0.0010 secs]\n",
    b"#\n# A fatal error has been detected by the Java Runtime Environment:\n#\n",
    b"1234:\n\nNative Memory Tracking:\n\nTotal: reserved=1KB\n",
    b"2031-01-02 03:04:05 started\njava.lang.Error\n\tat Main.main\n",
    b"\0\0\0\0[9.001s][info][gc] GC(7)\n",
    b"\xff\xfe[\x000\x00.\x00",
];
const REPORT: &[u8] = b"5 MiB in 9 objects are reachable\n0 B in 0 objects are not\n\
    Java 21, G1, dumped 2031-01-02T03:04:05Z\nHeaders of 12 bytes\n\n1. Main.lines\n     \"[GC 1K->0K\"\n";

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn kind_of(bytes: &[u8]) -> Kind {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("file"), bytes).unwrap();
    Kind::of(&folder.path().join("file")).unwrap()
}

#[test]
fn a_kind_is_seen_through_compression() {
    let logs = LOGS.map(|log| (log, Kind::Log));
    let others = [(DUMP, Kind::Dump), (CORE, Kind::Core), (RECORDING, Kind::Recording)];
    for (bytes, kind) in logs.into_iter().chain(others) {
        let packed = [bytes.to_vec(), gzip(bytes), zstd::encode_all(bytes, 1).unwrap()];
        assert_eq!(packed.map(|file| kind_of(&file)), [kind; 3], "{}", bytes.escape_ascii());
    }
    assert_eq!(kind_of(REPORT), Kind::Text);
    assert_eq!(kind_of(b"<!DOCTYPE html>\n[GC 1K->0K]\n"), Kind::Text);
    assert_eq!(kind_of(&gzip(DUMP)[..10]), Kind::Unknown);
}

#[test]
fn evidence_is_never_replaced_by_another_kind() {
    let folder = TempDir::new().unwrap();
    let path = &folder.path().join("file");
    let allows = |existing: &[u8], content| {
        fs::write(path, existing).unwrap();
        Destination::check(path, content, &[]).is_ok()
    };
    let forced = Content::Dump { force: true };
    for content in [Content::Text, Content::Pprof, Content::Parquet, Content::Series, forced] {
        assert!(LOGS.iter().chain([&CORE, &RECORDING]).all(|file| !allows(file, content)));
        assert_eq!(allows(DUMP, content), content == forced);
        assert!(allows(REPORT, content) && allows(b"", content));
    }
    assert!(!allows(REPORT, Content::Dump { force: false }));
}

#[test]
fn a_dump_that_appears_during_the_work_is_kept() {
    let folder = TempDir::new().unwrap();
    let path = &folder.path().join("file");
    let destination = Destination::check(path, Content::Text, &[]).unwrap();
    let written = destination.write(Access::Shared, |_| fs::write(path, DUMP));
    assert!(matches!(written, Err(Error::Protected { kind: Kind::Dump, .. })));
    assert_eq!(fs::read(path).unwrap(), DUMP);
}

#[test]
#[cfg(unix)]
fn a_link_stays_and_a_closed_file_stays_closed() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = TempDir::new().unwrap();
    let (link, file) = (&folder.path().join("link"), &folder.path().join("file"));
    symlink("file", link).unwrap();
    let write = |access, text: &str| {
        let destination = Destination::check(link, Content::Text, &[]).unwrap();
        destination.write(access, |out| out.write_all(text.as_bytes())).unwrap();
        assert!(link.is_symlink() && fs::read_to_string(file).unwrap() == text);
        file.metadata().unwrap().permissions().mode() & 0o777
    };
    write(Access::Shared, "first");
    assert_eq!((write(Access::Private, "second"), write(Access::Shared, "third")), (0o600, 0o600));
}

#[test]
fn only_abandoned_drafts_are_removed() {
    let folder = TempDir::new().unwrap();
    let old_draft = |name: &str| {
        let path = folder.path().join(format!(".tenure-{name}.unfinished"));
        let file = fs::File::create(&path).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        (path, file)
    };
    let ((abandoned, _), (in_use, lock)) = (old_draft("a"), old_draft("b"));
    lock.lock().unwrap();
    tenure_files::Draft::create_in(folder.path(), Access::Private).unwrap();
    assert_eq!([&abandoned, &in_use].map(|path| Path::exists(path)), [false, true]);
}

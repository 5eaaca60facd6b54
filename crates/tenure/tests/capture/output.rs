//! Files, streams and compression.

use std::fs::{self, File};
use std::io::{BufRead, Read};
use std::os::unix::fs::PermissionsExt;

use flate2::bufread::GzDecoder;

use crate::support::*;

#[test]
fn nothing_is_replaced_without_force_and_an_input_never() {
    let Some(jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    fs::write(desk.path("out"), "precious").unwrap();
    assert_says(desk.failure(&format!("dump {} -o out", jvm.pid())), &["exists", "--force"]);
    desk.failure("dump missing -o out --force");
    assert_eq!(fs::read_to_string(desk.path("out")).unwrap(), "precious");

    desk.json(&format!("dump {} -o out --force --method freeze", jvm.pid()));
    assert_eq!(desk.path("out").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_says(failure_of(&mut desk.tenure("dump out -o ./out --force"), 2), &["never changed"]);
    assert_says(desk.failure("dump out -o no/such/folder"), &["cannot write no/such/folder"]);
    assert_eq!((desk.count("out", "Order"), desk.files()), (1000, vec!["out".to_owned()]));
}

#[test]
fn a_stream_holds_the_dump_and_nothing_else() {
    let Some(jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    for method in ["jvm", "freeze"] {
        let mut command = desk.tenure(&format!("dump {} -o - --json --method {method}", jvm.pid()));
        let output = command.output().unwrap();
        let result: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
        assert_eq!(result["bytes"], output.stdout.len());
        fs::write(desk.path("piped"), output.stdout).unwrap();
        let mut copy = desk.tenure("dump - -o copy --force --json");
        let copied = tenure_testkit::json_of(copy.stdin(File::open(desk.path("piped")).unwrap()));
        assert_eq!((&copied["objects"], &copied["partial"]), (&result["objects"], &false.into()));
    }
}

#[test]
fn gzip_is_in_the_blocks_of_the_jvm() {
    let Some(mut jvm) = subject(&[]) else { return };
    let desk = Desk::new();
    order(&mut jvm, "ballast 300000");
    desk.json(&format!("dump {} -o plain --method freeze", jvm.pid()));
    desk.json("dump plain -o packed.gz");
    let packed = fs::read(desk.path("packed.gz")).unwrap();
    let (mut rest, mut inflated, mut starts) = (&packed[..], Vec::new(), Vec::new());
    while !rest.fill_buf().unwrap().is_empty() {
        starts.push(inflated.len());
        let mut member = GzDecoder::new(&mut rest);
        assert!(member.read_to_end(&mut inflated).unwrap() <= 1 << 20);
        assert_eq!(member.header().unwrap().comment().unwrap(), b"HPROF BLOCKSIZE=1048576");
    }
    assert!(inflated.len() > 8 << 20 && inflated == fs::read(desk.path("plain")).unwrap());
    let mut record = 31;
    while let Some(&[tag, _, _, _, _, length @ ..]) = inflated[record..].first_chunk::<9>() {
        assert!(tag != 0x1c || starts.contains(&record), "the segment at {record}");
        record += 9 + u32::from_be_bytes(length) as usize;
    }

    for method in ["jvm", "freeze"] {
        let result = desk.json(&format!("dump {} -o {method} --gz 2 --method {method}", jvm.pid()));
        assert!(result["bytes"].as_u64() < Some(inflated.len() as u64 / 2));
        assert_eq!(desk.count(method, "Ballast"), 300_000);
    }
}

//! Carried data as the format describes it, and as damage or a forger would leave it.

use serde_json::Value as Json;
use tempfile::TempDir;
use tenure_hprof::write::{Segment, Writer};
use tenure_hprof::{Class, Field, Id, IdSize, Root, RootKind, StaticField, Type, Value};
use tenure_recording::{Events, FrameId, JavaFrame, Record, Stack, StackId, Start};
use tenure_testkit::json_of;

use crate::list;

const OBJECT: Id = Id(0x100);
const REFERENCE: Id = Id(0x108);
const SAMPLE: Id = Id(0x110);
const PAGE: Id = Id(0x118);
const HELD: Id = Id(0x10000);
const SERIES: u64 = 77;

/// One array of 1000 bytes under a JNI global reference, with its sample and its ledger.
/// The names and numbers are spelled out, since stored dumps have them.
struct Forgery {
    package: &'static str,
    loader: Id,
    stacks: Vec<u8>,
    /// Added to the true length of `stacks`.
    more_length: u64,
    ledger: Vec<u8>,
    weight: u64,
}

impl Default for Forgery {
    fn default() -> Forgery {
        let mut stacks = Vec::new();
        tenure_recording::write_header(&mut stacks);
        let (class, method) = ("a/Cook".to_owned(), "stir".to_owned());
        let records: [Record; 4] = [
            Start { java: 21, interval: 100, live: true, ..Start::default() }.into(),
            Events { alloc: true, nativemem: false, jni: true }.into(),
            JavaFrame { id: FrameId(1), class, method, file: None, line: Some(7) }.into(),
            Stack { id: StackId(2), frames: vec![FrameId(1)] }.into(),
        ];
        records.iter().for_each(|record| record.write(&mut stacks));
        let (package, ledger) = ("tenure/carried/v1", vec![0x10, 1, 2]);
        Forgery { package, loader: Id::NULL, stacks, more_length: 0, ledger, weight: 1016 }
    }
}

fn long(bits: u64) -> Value {
    Value { ty: Type::Long, bits }
}

impl Forgery {
    fn dump(&self) -> Vec<u8> {
        let mut writer = Writer::new(Vec::new(), IdSize::Eight, 0).unwrap();
        let (mut segment, mut names) = (Segment::new(IdSize::Eight), 1);
        let mut class = |mut class: Class, name: &str, fields: &[&str], statics: &[(&str, u64)]| {
            let mut text = |text: &str| {
                names += 1;
                writer.string(Id(names), text.as_bytes()).unwrap();
                Id(names)
            };
            let ty = if class.id == REFERENCE { Type::Object } else { Type::Long };
            class.fields = fields.iter().map(|name| Field { name: text(name), ty }).collect();
            let field =
                |&(name, bits): &(&str, u64)| StaticField { name: text(name), value: long(bits) };
            class.statics = statics.iter().map(field).collect();
            let name = text(name);
            writer.load_class(class.id.0 as u32, class.id, name).unwrap();
            segment.class(&class);
        };
        let of = |id, superclass, loader| Class { id, superclass, loader, ..Class::default() };
        class(of(OBJECT, Id::NULL, Id::NULL), "java/lang/Object", &[], &[]);
        class(of(REFERENCE, OBJECT, Id::NULL), "java/lang/ref/Reference", &["referent"], &[]);
        let name = format!("{}/Sample", self.package);
        class(of(SAMPLE, REFERENCE, self.loader), &name, &["series", "stack", "weight"], &[]);
        let words: Vec<_> = (0..64).map(|word| format!("w{word}")).collect();
        let fields =
            ["series", "volume", "number"].into_iter().chain(words.iter().map(|it| &it[..]));
        let statics = [
            ("running", SERIES),
            ("stacks", (self.stacks.len() as u64 + self.more_length) << 1),
            ("ledger", (self.ledger.len() as u64) << 1 | 1),
        ];
        let name = format!("{}/Page", self.package);
        class(of(PAGE, OBJECT, self.loader), &name, &fields.collect::<Vec<_>>(), &statics);

        for (id, series) in [(0x1000, SERIES), (0x1040, SERIES - 1)] {
            let fields = [long(series), long(2), long(self.weight), Value::object(HELD)];
            segment.instance(Id(id), SAMPLE, &fields);
        }
        for (half, bytes) in [(0, &self.stacks), (3, &self.ledger)] {
            let mut bytes = bytes.clone();
            bytes.resize(512, 0);
            let words = bytes.as_chunks().0.iter().copied().map(u64::from_be_bytes);
            let fields: Vec<_> = [SERIES, half, 0].into_iter().chain(words).map(long).collect();
            segment.instance(Id(0x2000 + half * 0x400), PAGE, &fields);
        }
        segment.primitive_array(HELD, Type::Byte, &[0; 1000]);
        segment.root(&Root { handle: Id(0x80), ..Root::new(RootKind::JniGlobal, HELD) });
        writer.segment(&segment).unwrap();
        writer.finish().unwrap()
    }

    fn ask(&self, verb: &str, arguments: &[&str]) -> Json {
        let folder = TempDir::new().unwrap();
        std::fs::write(folder.path().join("dump"), self.dump()).unwrap();
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_tenure"));
        command.current_dir(&folder).args([verb, "dump"]).args(arguments);
        json_of(command.args(["--json", "--cache-dir", "cache"]))
    }

    fn show(&self) -> Json {
        self.ask("show", &["0x10000"])
    }
}

fn warns(shown: &Json) -> bool {
    shown["warnings"].to_string().contains("damaged or needs a newer tenure")
}

#[test]
fn version_1_is_read() {
    let shown = Forgery::default().show();
    let site = &shown["allocated"]["sites"][0];
    assert!(site["samples"] == 1 && site["bytes"] == shown["retained"], "{shown}");
    assert!(site["frame"]["function"] == "a.Cook.stir" && site["frame"]["line"] == 7);
    assert_eq!(shown["path"]["root"]["created_by"][0]["frame"], site["frame"]);
    assert!(shown["referrer_count"] == 0 && !warns(&shown));
    assert_eq!(Forgery::default().ask("report", &[])["summary"]["objects"], 1);
}

#[test]
fn a_later_version_is_hidden_with_a_warning() {
    let shown = Forgery { package: "tenure/carried/v2", ..Forgery::default() }.show();
    assert!(shown["allocated"].is_null() && shown["referrer_count"] == 0 && warns(&shown));
}

#[test]
fn a_programs_classes_of_the_same_names_are_its_own() {
    let forgery = Forgery { loader: HELD, ..Forgery::default() };
    let shown = forgery.show();
    assert!(shown["allocated"].is_null() && shown["referrer_count"] != 0, "{shown}");
    let histogram = forgery.ask("histo", &[]);
    let samples =
        list(&histogram["classes"]).iter().find(|it| it["name"] == "tenure.carried.v1.Sample");
    assert_eq!(samples.unwrap()["count"], 2);
}

#[test]
fn false_lengths_and_weights_are_bounded() {
    let shown = Forgery { more_length: 1 << 61, weight: u64::MAX, ..Forgery::default() }.show();
    assert!(warns(&shown) && shown["allocated"]["bytes"] == shown["retained"], "{shown}");
    let shown = Forgery { ledger: vec![0xff; 300], ..Forgery::default() }.show();
    assert!(list(&shown["path"]["root"]["created_by"]).is_empty());
}

#[test]
fn damaged_stacks_leave_the_sizes_alone() {
    let retained = Forgery::default().show()["retained"].clone();
    for place in 0..Forgery::default().stacks.len() {
        let mut forgery = Forgery::default();
        forgery.stacks[place] ^= 0xff;
        assert_eq!(forgery.show()["retained"], retained);
    }
}

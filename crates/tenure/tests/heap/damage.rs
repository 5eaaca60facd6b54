//! Compressed, cut and damaged files, and files that are no dump.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::Value;
use tenure_analysis::show::ShowQuestion;
use tenure_analysis::threads::ThreadsQuestion;
use tenure_analysis::why::WhyQuestion;
use tenure_analysis::{Inspector, Question, Window};
use tenure_diagnosis::ReportQuestion;
use tenure_heap::{Heap, Options};
use tenure_hprof::{Id, IdSize, RootKind, Type};
use tenure_testkit::json_of;
use tenure_testkit::tiny::{OBJECT, OBJECT_ARRAY, PAGE_SIZE, PAGES, Tiny, book, segments};

use crate::{Desk, list, number, row, vias};

fn gzip(bytes: &[u8], level: u32) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(level));
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn members(bytes: &[u8]) -> Vec<Vec<u8>> {
    bytes.chunks(3000).map(|block| gzip(block, 0)).collect()
}

/// The report on these bytes, and the pages that it found.
fn read(bytes: &[u8]) -> (Value, u64) {
    let desk = Desk::new();
    let report = desk.json("report", desk.file("heap", bytes), &[]);
    let pages = number(&report["summary"]["primitive_arrays"]);
    (report, pages)
}

fn assert_whole(bytes: &[u8]) {
    let (report, pages) = read(bytes);
    assert_eq!(
        (&report["partial"], pages, list(&report["warnings"]).len()),
        (&false.into(), PAGES, 0),
        "{report:#}"
    );
    let array_class = 16;
    assert_eq!(report["suspects"][0]["retained"], array_class + 16 + 4 * PAGES + PAGES * PAGE_SIZE);
}

fn assert_loss(report: &Value, words: &str) {
    assert_eq!(report["partial"], true);
    assert!(
        report["warnings"].to_string().contains(words),
        "no {words:?} in {}",
        report["warnings"]
    );
}

#[test]
fn compression_changes_nothing() {
    let dump = book("Book");
    assert_whole(&dump);
    assert_whole(&gzip(&dump, 6));
    assert_whole(&members(&dump).concat());
    assert_whole(&[members(&dump).concat(), vec![0; 500]].concat());
    assert_whole(&zstd::encode_all(&dump[..], 1).unwrap());
}

#[test]
fn standard_input_is_a_source() {
    let (desk, dump) = (Desk::new(), book("Book"));
    for bytes in [gzip(&dump, 1), zstd::encode_all(&dump[..], 1).unwrap(), dump] {
        let input = File::open(desk.file("input", &bytes)).unwrap();
        assert_eq!(
            json_of(desk.command("show", "-", &["Book.PAGES", "--json"]).stdin(input))["non_null"],
            PAGES
        );
    }
}

#[test]
fn a_gzip_stored_in_the_heap_is_no_member() {
    let mut heap = Tiny::new(IdSize::Eight);
    heap.segment.primitive_array(Id(0x1000), Type::Byte, &gzip(b"cached response", 6));
    heap.root(RootKind::JniGlobal, Id(0x1000));
    let (report, arrays) = read(&members(&heap.finish()).concat());
    assert_eq!((&report["partial"], arrays), (&false.into(), 1));
}

#[test]
fn a_cut_dump_without_roots_still_names_its_suspect() {
    let dump = book("Book");
    let cut = segments(&dump)[4] + 9 + 5 * 1018 + 100;
    let packed = members(&dump).concat();
    for (bytes, least_pages) in
        [(&dump[..cut], 35), (&packed[..packed.len() * 7 / 8], 30), (&gzip(&dump, 0)[..cut], 34)]
    {
        let (report, pages) = read(bytes);
        assert_loss(&report, "offset");
        assert!((least_pages..PAGES).contains(&pages), "{pages}");
        assert_eq!(vias(&report["suspects"][0]["path"]).last(), Some(&"PAGES"));
    }
    assert_loss(&read(&dump[..cut]).0, &format!("offset {}", cut - 100));
}

#[test]
fn a_segment_of_length_zero_is_walked() {
    let mut dump = book("Book");
    let at = segments(&dump)[2];
    dump[at + 5..at + 9].fill(0);
    assert_whole(&dump);
    let (report, pages) = read(&dump[..at + 9 + 3 * 1018]);
    assert_loss(&report, "no end record");
    assert_eq!(pages, 13);
}

#[test]
fn damage_loses_only_the_rest_of_its_segment() {
    let whole = book("Book");
    let at = segments(&whole)[2];
    let damaged = |offset: usize, bytes: &[u8]| {
        read(&[&whole[..offset], bytes, &whole[offset + bytes.len()..]].concat())
    };

    let (report, pages) = damaged(at + 9 + 4 * 1018, &[0x77]);
    assert_loss(&report, &format!("offset {}: unknown sub-record tag 0x77", at + 9 + 4 * 1018));
    assert_eq!(pages, PAGES - 6);
    let huge_length = damaged(at + 9 + 13, &[0xff; 4]);
    assert_eq!((&huge_length.0["partial"], huge_length.1), (&true.into(), PAGES - 10));
    let zeroed_header = damaged(at, &[0; 9]);
    assert_eq!((&zeroed_header.0["partial"], zeroed_header.1), (&true.into(), PAGES - 10));

    let mut packed = members(&whole);
    packed[5][100] ^= 1;
    let (report, pages) = read(&packed.concat());
    assert_loss(&report, "is corrupt");
    assert!((PAGES - 10..PAGES).contains(&pages));
}

#[test]
fn a_length_that_wrapped_at_4_gib_is_recovered() {
    const ARRAY: u32 = 0x7000_0000;
    let desk = Desk::new();
    let mut file = File::create(desk.path("old.hprof")).unwrap();
    file.write_all(b"JAVA PROFILE 1.0.1\0\0\0\0\x08\0\0\0\0\0\0\0\0\x0c\0\0\0\0").unwrap();
    file.write_all(&((3 * (18 + u64::from(ARRAY)) + 9) as u32).to_be_bytes()).unwrap();
    for id in 1..=3u64 {
        file.write_all(
            &[&[0x23][..], &(id << 32).to_be_bytes(), &[0; 4], &ARRAY.to_be_bytes(), &[8]].concat(),
        )
        .unwrap();
        file.seek(SeekFrom::Current(ARRAY.into())).unwrap();
    }
    file.write_all(&[&[0xff][..], &(3u64 << 32).to_be_bytes()].concat()).unwrap();
    let report = desk.json("report", desk.path("old.hprof"), &[]);
    assert_eq!(report["partial"], false, "{report:#}");
    assert_eq!(
        [&report["summary"]["objects"], &report["summary"]["reachable_bytes"]],
        [3, 16 + u64::from(ARRAY)]
    );
}

#[test]
fn the_parts_of_a_killed_dump_are_read_once() {
    let (desk, dump) = (Desk::new(), book("Book"));
    let at = segments(&dump);
    desk.file("heap.hprof.p1", &dump[at[1]..at[3]]);
    desk.file("heap.hprof.p2", &dump[at[3]..dump.len() - 9]);
    // Before the merge began, and in the middle of it.
    for main_end in [at[1], at[2] + 2000] {
        let report = desk.json("report", desk.file("heap.hprof", &dump[..main_end]), &[]);
        assert_loss(&report, "2 unmerged part files");
        assert_eq!(
            [&report["summary"]["objects"], &report["summary"]["reachable_objects"]],
            [PAGES + 1; 2]
        );
    }
}

#[test]
fn a_missing_class_is_a_loss_and_a_dangling_id_is_not() {
    let mut heap = Tiny::new(IdSize::Eight);
    heap.segment.object_array(Id(0x1000), OBJECT_ARRAY, &[Id(0x2000), Id(0x3000)]);
    heap.root(RootKind::JniGlobal, Id(0x1000));
    let (report, _) = read(&heap.finish());
    assert_eq!(
        (&report["partial"], number(&report["summary"]["dangling_references"])),
        (&false.into(), 2)
    );

    let (desk, mut heap) = (Desk::new(), Tiny::new(IdSize::Eight));
    heap.instance(Id(0x2000), Id(0x999), &[Id(0x3000)]);
    let histogram = desk.json("histo", desk.file("heap", &heap.finish()), &[]);
    assert_loss(&histogram, "has no record");
    desk.text("dump", desk.path("heap"), &["--redact", "-o", crate::text(&desk.path("copy"))]);
    assert_loss(&desk.json("histo", desk.path("copy"), &[]), "lost their references");
    assert_eq!(row(&histogram["classes"], "name", "unknown-class-0x999")["count"], 1);
}

/// A rooted array and a dead one, in a dump that `harm` may add to before it is finished.
fn with_garbage(harm: impl Fn(&mut Tiny)) -> Vec<u8> {
    let mut heap = Tiny::new(IdSize::Eight);
    heap.segment.primitive_array(Id(0x1000), Type::Byte, &[0; 8]);
    heap.segment.primitive_array(Id(0x2000), Type::Byte, &[0; 5000]);
    heap.root(RootKind::JniGlobal, Id(0x1000));
    harm(&mut heap);
    heap.finish()
}

#[test]
fn only_a_loss_of_references_makes_roots_of_garbage() {
    let whole = with_garbage(|_| {});
    let packed = gzip(&whole, 6);
    let mut bad_string = whole.clone();
    bad_string[segments(&whole)[0] - 33 + 5] = 0x7f;
    let harmless = [
        with_garbage(|heap| heap.segment.primitive_array(Id(0x1000), Type::Byte, &[0; 8])),
        with_garbage(|heap| heap.instance(Id(0x9000), Id(0x999), &[])),
        [&whole[..], b"command terminated with exit code 137\n"].concat(),
        packed[..packed.len() - 4].to_vec(),
        bad_string,
    ];
    let reachable = |report: &Value| number(&report["summary"]["reachable_objects"]);
    for (case, bytes) in harmless.iter().enumerate() {
        let desk = Desk::new();
        let (file, copy) = (desk.file("heap", bytes), desk.path("copy"));
        let report = desk.json("report", &file, &[]);
        assert_eq!((&report["partial"], reachable(&report)), (&true.into(), 1), "case {case}");
        if case != 1 {
            desk.text("dump", &file, &["--redact", "-o", crate::text(&copy)]);
            assert_eq!(reachable(&desk.json("report", &copy, &[])), 1, "copy of case {case}");
        }
    }
    assert_eq!(reachable(&read(&whole[..whole.len() - 9]).0), 2);
    let unknown_fields = with_garbage(|heap| heap.instance(Id(0x9000), Id(0x999), &[Id(0x2000)]));
    assert_eq!(reachable(&read(&unknown_fields).0), 3);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let (desk, dump) = (Desk::new(), book("Book"));
    let cases: [(&[u8], &str); 8] = [
        (b"", "empty"),
        (b"PK\x03\x04....", "Zip archive"),
        (b"\0\x12portable heap dump\0\0", "PHD"),
        (b"FLR\0\0\x02", "JFR"),
        (b"Full thread dump OpenJDK\r\n", "text"),
        (&gzip(b"FLR\0\0\x02", 1), "JFR"),
        (&dump[..25], "inside its header"),
        (&dump[..segments(&dump)[0]], "holds no heap"),
    ];
    for (bytes, words) in cases {
        let (status, message) = desk.failure("report", desk.file("input", bytes), &[]);
        assert!(status == 1 && message.contains(words), "{message}");
    }
}

#[test]
fn mutated_dumps_never_panic() {
    let Some(packed) = tenure_testkit::corpus("sun_jdk6_31_hprofagent_compressedOops.hprof.gz")
    else {
        return;
    };
    let mut whole = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(File::open(packed).unwrap()), &mut whole)
        .unwrap();
    let (desk, mut options, mut answered) = (Desk::new(), Options::default(), 0);
    options.folder = desk.path("");
    for seed in 0..40 {
        let (mut dump, mut random) = (whole.clone(), fastrand::Rng::with_seed(seed));
        for _ in 0..1 << (seed % 8) {
            // Bytes from nearby are often ids, which make cycles and wrong types.
            let to = random.usize(100..dump.len() - 4);
            let from = to - 4 * random.usize(1..25);
            dump.copy_within(from..from + 4, to);
            dump[random.usize(31..whole.len())] = random.u8(..);
        }
        let ask = |heap: &Heap| {
            let inspector = Inspector::new(heap, Default::default(), &|_, _, _| {});
            let (window, id) = (Window::first(5), |object| heap.id(object).to_string());
            ReportQuestion { waste: true }.answer(&inspector, window).unwrap();
            ThreadsQuestion {}.answer(&inspector, Window::first(100)).unwrap();
            tenure_analysis::diff::compare(&inspector, &inspector, 5, None);
            for target in heap.reachable().step_by(97).map(id) {
                let _ = ShowQuestion::about(target).answer(&inspector, window);
            }
            let _ = WhyQuestion::about("java.lang.String").answer(&inspector, window);
        };
        let heap = Heap::open(&desk.file("heap", &dump), &options, &|_, _, _| {});
        answered += usize::from(heap.and_then(|heap| heap.ask(&Default::default(), ask)).is_ok());
    }
    assert!(answered > 20, "{answered}");
}

/// A long segment is cut at guessed places, and an array that holds a dump of its own misleads the guess.
#[test]
fn a_long_segment_is_counted_right_even_with_records_inside_an_array() {
    const OBJECTS: u64 = 700_000;
    let add_objects = |heap: &mut Tiny, first: u64| {
        (first..first + OBJECTS).for_each(|it| heap.instance(Id(0x1000 + 16 * it), OBJECT, &[]));
    };
    for has_array in [false, true] {
        let (mut heap, mut inner) = (Tiny::new(IdSize::Eight), Tiny::new(IdSize::Eight));
        add_objects(if has_array { &mut inner } else { &mut heap }, OBJECTS);
        heap.segment.primitive_array(Id(0x800), Type::Byte, inner.segment.as_bytes());
        add_objects(&mut heap, 0);
        let desk = Desk::new();
        let counted = desk.json("histo", desk.file("heap", &heap.finish()), &[]);
        let expected = if has_array { OBJECTS } else { 2 * OBJECTS };
        assert_eq!(number(&counted["summary"]["objects"]), expected + 1);
        assert_eq!(counted["partial"], false);
    }
}

//! HPROF, from the bytes through the index to every analysis, and into a redacted copy.

use std::path::Path;
use std::{fs, io};

use tenure_analysis::histogram::{Grouping, HistogramQuestion};
use tenure_analysis::loaders::LoadersQuestion;
use tenure_analysis::picture::PictureQuestion;
use tenure_analysis::properties::PropertiesQuestion;
use tenure_analysis::roots::RootsQuestion;
use tenure_analysis::sets::{By, SetQuestion};
use tenure_analysis::show::ShowQuestion;
use tenure_analysis::threads::ThreadsQuestion;
use tenure_analysis::top::TopQuestion;
use tenure_analysis::why::WhyQuestion;
use tenure_analysis::{Inspector, Question, Settings, Window, diff, warnings};
use tenure_capture::{CoreDump, HprofFile, Job, Output};
use tenure_diagnosis::ReportQuestion;
use tenure_heap::{Cancel, Census, Error, Heap, Object, Options};
use tenure_recording::carried;
use tenure_testkit::corpus;

use crate::seeds::{self, Whole, gzip};
use crate::{Scratch, Target, json, no_progress};

const LIMIT: usize = 8;
const MAX_OBJECTS_SHOWN: usize = 24;
/// Four-byte ids, and Android's own records.
const OTHER_JVMS: [&str; 2] =
    ["sun_jdk6_18_x32.hprof.gz", "android19_leak_service_binder.hprof.gz"];

pub fn hprof() -> Option<Target> {
    let mut seeds = Whole::read(&dump_of_a_core()?).threads(24);
    for version in [8, 25] {
        seeds.extend(Whole::read(&seeds::heap_dump((version, "Serial"))?).statics_of("Museum"));
    }
    for path in OTHER_JVMS.into_iter().filter_map(corpus) {
        seeds.extend(Whole::read(&fs::read(path).ok()?).threads(2));
    }
    let plain = seeds[0].clone();
    let members = plain.chunks(1000).flat_map(|block| gzip(block, 0)).collect();
    seeds.extend([gzip(&plain, 6), members, zstd::encode_all(&plain[..], 1).ok()?]);
    Some(Target::new(seeds, check))
}

/// What the agent carries in a heap: its samples, their stacks, and the ledger.
pub fn carried() -> Option<Target> {
    let whole = Whole::read(&seeds::stored("heap.hprof.gz"));
    let classes = [carried::PAGE, carried::SAMPLE].map(|name| name.replace('.', "/"));
    let seed = whole.instances_of(&[(&classes[0], 8), (&classes[1], 12)]);
    let scratch = Scratch::new();
    let all = ask(&scratch.file("dump", &seed), &options(&scratch), answers);
    assert!(all.expect("a dump").concat().contains("App.work"), "the seed has lost its stacks");
    Some(Target::new(vec![seed], check))
}

/// Only our own dumps have a record of facts.
fn dump_of_a_core() -> Option<Vec<u8>> {
    let scratch = Scratch::new();
    let path = scratch.path().join("dump");
    let core = CoreDump::open(&seeds::core((25, "G1"))?, None, scratch.path()).expect("a core");
    let mut output = Output::file(&path, false).expect("room for a file");
    core.dump(&Job::new(&no_progress), &mut output).and_then(|_| output.finish()).expect("a core");
    fs::read(path).ok()
}

fn check(input: &[u8]) -> bool {
    let scratch = Scratch::new();
    let path = scratch.file("dump", input);
    redact(&path, scratch.path());
    let mut options = options(&scratch);
    options.like_mat = input.len().is_multiple_of(4);
    if let Ok(census) = Census::take(&path, &options, &no_progress) {
        json(&(
            HistogramQuestion::default().answer_from_census(&census, Window::ALL),
            warnings(&census, 0, None),
        ));
    }
    let answered = ask(&path, &options, |heap| {
        check_tree(heap);
        answers(heap)
    });
    answered.is_ok()
}

fn options(scratch: &Scratch) -> Options {
    Options { folder: scratch.path().to_owned(), ..Options::default() }
}

/// As a session does, it asks again with a new index if the one in the cache is damaged.
pub fn ask<T>(path: &Path, options: &Options, question: impl Fn(&Heap) -> T) -> Result<T, Error> {
    match Heap::open(path, options, &no_progress)?.ask(&Cancel::default(), &question) {
        Err(Error::DamagedIndex) => {
            Heap::rebuild(path, options, &no_progress)?.ask(&Cancel::default(), question)
        }
        answer => answer,
    }
}

fn redact(path: &Path, scratch: &Path) {
    let mut job = Job::new(&no_progress);
    job.redact = true;
    if let Ok(file) = HprofFile::open(path, scratch, &job) {
        let _ = file.dump(&job, &mut Output::stream(io::sink()));
    }
}

/// However wrong the dump, the sizes must add up.
fn check_tree(heap: &Heap) {
    for object in heap.reachable() {
        let below: u64 = heap.children(object).map(|child| heap.retained(child)).sum();
        assert_eq!(heap.retained(object), heap.shallow(object) + below);
    }
    let reach = heap.reach();
    assert_eq!(heap.retained(Object::ROOT), reach.reachable.bytes + reach.classes.bytes);
}

/// Asks everything that a command or the explorer can.
pub fn answers(heap: &Heap) -> Vec<String> {
    fn answer(inspector: &Inspector, question: impl Question) -> String {
        json(&question.answer(inspector, Window::first(LIMIT)).ok())
    }
    let inspector = &Inspector::new(heap, Settings::default(), &no_progress);
    let mut answers = vec![
        answer(inspector, ReportQuestion { waste: true }),
        answer(inspector, ThreadsQuestion {}),
        answer(inspector, TopQuestion { depth: 3, ..TopQuestion::default() }),
        answer(inspector, WhyQuestion::about("java.lang.String")),
        answer(inspector, PictureQuestion::default()),
        answer(inspector, RootsQuestion {}),
        answer(inspector, LoadersQuestion {}),
        answer(inspector, PropertiesQuestion {}),
        json(&diff::compare(inspector, inspector, LIMIT, None)),
    ];
    for group in [Grouping::Class, Grouping::Package, Grouping::Loader] {
        answers.push(answer(inspector, HistogramQuestion { group, ..Default::default() }));
    }
    for (target, by) in [
        ("top:all", By::Retained),
        ("roots:all | references", By::Referrers),
        ("collections:all", By::Fill),
        ("text:a", By::Owners),
        ("references:weak", By::Holder),
        ("java.lang.String", By::Value),
    ] {
        let question = SetQuestion { target: target.into(), by: Some(by), ..Default::default() };
        answers.push(answer(inspector, question));
    }
    for object in heap.reachable().step_by(heap.object_limit().div_ceil(MAX_OBJECTS_SHOWN)) {
        let target = || heap.id(object).to_string();
        answers.extend([
            answer(inspector, ShowQuestion { target: target(), filter: String::new() }),
            answer(inspector, TopQuestion { under: Some(target()), ..TopQuestion::default() }),
            answer(inspector, WhyQuestion::about(target())),
        ]);
    }
    answers
}

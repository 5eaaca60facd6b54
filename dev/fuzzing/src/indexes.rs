//! The indexes in the cache. An input is a list of injuries to a real one, and must change no answer.

use std::fs;
use std::path::{Path, PathBuf};

use tenure_heap::Options;
use tenure_symbols::{Module, Search};

use crate::seeds::{self, Whole};
use crate::{Scratch, Target, dumps, libraries};

const INJURY: usize = 4;

pub fn heap_index() -> Option<Target> {
    let (home, cache) = (Scratch::new(), Scratch::new());
    let slices = Whole::read(&seeds::heap_dump((25, "Serial"))?).statics_of("Museum");
    let dump = home.file("dump", slices.iter().max_by_key(|slice| slice.len())?);
    Some(indexed(cache, move |cache| {
        let _kept = &home;
        let options = Options { folder: cache.to_owned(), keep_index: true, ..Options::default() };
        dumps::ask(&dump, &options, dumps::answers).expect("a whole dump")
    }))
}

pub fn symbol_index() -> Option<Target> {
    let (home, cache) = (Scratch::new(), Scratch::new());
    let library = home.file("library", &libraries::build("-g")?);
    Some(indexed(cache, move |cache| {
        let _kept = &home;
        let search = Search { cache: Some(cache.to_owned()), ..Search::default() };
        let module = Module::open(&library, None, &search).expect("a whole library");
        let answers = libraries::answers(&module);
        module.save_index().expect("room for a file");
        answers
    }))
}

/// `ask` leaves one index in the folder that it is given, and uses one that it finds there.
fn indexed(cache: Scratch, ask: impl Fn(&Path) -> Vec<String> + Send + Sync + 'static) -> Target {
    let right = ask(cache.path());
    let files = fs::read_dir(cache.path()).expect("a folder").flatten();
    let [path]: [PathBuf; 1] =
        files.map(|file| file.path()).collect::<Vec<_>>().try_into().expect("one index");
    let index = fs::read(&path).expect("an index");
    // Columns are padded with zeros that nothing reads.
    let words = index.chunks(8).zip((0..).step_by(8));
    let used = words.filter(|(word, _)| word.iter().any(|&byte| byte != 0));
    let used: Vec<usize> = used.flat_map(|(word, at)| at..at + word.len()).collect();
    Target::new(seeds::noise((0..12).map(|count| count * INJURY)), move |input| {
        fs::write(&path, injured(index.clone(), &used, input)).expect("room for a file");
        assert_eq!(ask(cache.path()), right);
        true
    })
}

fn injured(mut file: Vec<u8>, used: &[usize], injuries: &[u8]) -> Vec<u8> {
    for &[kind, value, high, low] in injuries.as_chunks::<INJURY>().0 {
        let at = used[usize::from(u16::from_be_bytes([high, low])) * used.len() / (1 << 16)];
        let end = file.len().min(at + 1 + 16 * usize::from(value));
        match kind % 16 {
            _ if at >= end => {}
            0 => file.truncate(at),
            1 => drop(file.drain(at..end)),
            2 => file.insert(at, value),
            3 => file[at..end].fill(0),
            _ => file[at] = value,
        }
    }
    file
}

//! The index is reused, but never when it is stale or damaged.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tenure_testkit::tiny::{PAGES, book};

use crate::{Desk, list};

fn indexes(desk: &Desk) -> Vec<PathBuf> {
    list(&desk.json("cache", "list", &[])["entries"])
        .iter()
        // The Windows build is tested from here too.
        .map(|entry| entry["path"].as_str().unwrap().replace('\\', "/").into())
        .collect()
}

#[test]
fn any_damage_to_the_index_is_mended() {
    let desk = Desk::new();
    let dump = desk.file("heap.hprof", &book("Book"));
    let expected = desk.json("show", &dump, &["Book.PAGES"]);
    let [index] = &indexes(&desk)[..] else { panic!("one index") };
    let whole = fs::read(index).unwrap();
    // Every column starts a page.
    for offset in (0..whole.len()).step_by(4096).map(|page| page + 6).chain([whole.len() - 20]) {
        let mut damaged = whole.clone();
        damaged[offset..offset + 10].iter_mut().for_each(|byte| *byte ^= 0x55);
        fs::write(index, damaged).unwrap();
        assert_eq!(desk.json("show", &dump, &["Book.PAGES"]), expected, "{offset}");
    }
    fs::write(index, &whole[..whole.len() / 2]).unwrap();
    assert_eq!(desk.json("show", &dump, &["Book.PAGES"]), expected);
}

#[test]
fn a_replaced_dump_of_the_same_size_and_time_is_indexed_again() {
    let desk = Desk::new();
    let dump = desk.file("heap.hprof", &book("Book"));
    let time = dump.metadata().unwrap().modified().unwrap();
    desk.json("top", &dump, &[]);
    fs::File::open(desk.file("heap.hprof", &book("Tome"))).unwrap().set_modified(time).unwrap();
    assert_eq!(desk.json("show", &dump, &["Tome.PAGES"])["length"], PAGES);
}

#[test]
#[cfg(unix)]
fn the_cache_is_private_reused_bounded_and_optional() {
    use std::os::unix::fs::MetadataExt;
    let desk = Desk::new();
    let (first, second) =
        (desk.file("first.hprof", &book("Book")), desk.file("second.hprof", &book("Tome")));
    desk.json("report", &first, &["--no-cache"]);
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 2);

    desk.json("report", &first, &[]);
    let index = fs::File::open(&indexes(&desk)[0]).unwrap();
    assert_eq!(index.metadata().unwrap().mode() & 0o777, 0o600);
    desk.json("top", &first, &[]);
    assert_eq!(index.metadata().unwrap().nlink(), 1, "it was replaced");

    tenure_testkit::stdout_of(desk.command("top", &second, &[]).env("TENURE_CACHE_LIMIT", "1k"));
    assert!(matches!(&indexes(&desk)[..], [newest] if newest.to_string_lossy().contains("second")));
    desk.json("cache", "clear", &[]);
    assert!(indexes(&desk).is_empty());
}

#[test]
fn dumps_expire_after_a_day_and_indexes_do_not() {
    let desk = Desk::new();
    desk.json("top", desk.file("heap.hprof", &book("Book")), &[]);
    let index = indexes(&desk).remove(0);
    let dumps = index.parent().unwrap().with_file_name("tenure-dumps");
    fs::create_dir_all(&dumps).unwrap();
    let (young, old) = (dumps.join("pid1.hprof"), dumps.join("pid2.hprof"));
    for (path, hours) in [(&young, 23), (&old, 25), (&index, 26)] {
        let file = fs::File::options().create(true).append(true).open(path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(hours * 3600)).unwrap();
    }
    assert_eq!(indexes(&desk), [young, index]);
    assert!(!old.exists());
    assert_eq!(list(&desk.json("cache", "list", &["--limit", "1"])["entries"]).len(), 1);
}

#[test]
fn a_dump_is_kept_past_the_limit_and_while_it_is_used_and_goes_with_a_word() {
    let desk = Desk::new();
    let dumps = desk.path("cache/tenure-dumps");
    fs::create_dir_all(&dumps).unwrap();
    let kept = |name: &str, hours: u64| {
        let path = dumps.join(name);
        fs::write(&path, book("Book")).unwrap();
        let time = SystemTime::now() - Duration::from_secs(hours * 3600);
        fs::File::options().append(true).open(&path).unwrap().set_modified(time).unwrap();
        path
    };
    let (new, baseline, used) = (kept("pid1-c", 0), kept("pid1-b", 5), kept("pid1-a", 30));
    let (unused, new_core, old_core) = (kept("pid2", 30), kept("core-1", 1), kept("core-2", 2));
    let said = |verb, source: &PathBuf| {
        let output = desk.command(verb, source, &[]).env("TENURE_CACHE_LIMIT", "1").output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    let first = said("top", &used);
    assert!(["pid2", "core-2"].iter().all(|name| first.contains(name)), "{first}");
    assert_eq!(said("top", &new), "");
    let present = [new, baseline, used, new_core, unused, old_core].map(|path| path.exists());
    assert_eq!(present, [true, true, true, true, false, false]);
}

#[test]
fn the_inflated_copy_of_a_dump_expires_after_a_day() {
    let desk = Desk::new();
    let dump = desk.file("heap.hprof.zst", &zstd::encode_all(&book("Book")[..], 1).unwrap());
    desk.json("top", &dump, &[]);
    let kept = indexes(&desk);
    assert_eq!(kept.len(), 2);
    for path in kept {
        let file = fs::File::options().append(true).open(path).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(25 * 3600)).unwrap();
    }
    assert!(indexes(&desk).is_empty());
}

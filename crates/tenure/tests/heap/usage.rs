//! Mistakes on the command line, and text from the heap on the terminal.

use tenure_testkit::tiny::book;

use crate::{Desk, text};

#[test]
fn mistakes_name_their_cure() {
    let desk = Desk::new();
    let dump = desk.file("heap.hprof", &book("shop/Book"));
    for (verb, arguments, status, words) in [
        ("show", &["shop.Boo"][..], 1, "did you mean shop.Book"),
        ("show", &["shop.Book.PAGE"], 1, "did you mean shop.Book.PAGES?"),
        ("why", &["0x12345"], 1, "no object 0x12345"),
        ("histo", &["--dump-index", "2"], 1, "it has 1"),
        ("histo", &["--layout", "header=13"], 2, "header must be one of"),
        ("report", &["-o", text(&dump)], 2, "is an input"),
    ] {
        let failure = desk.failure(verb, &dump, arguments);
        assert!(failure.0 == status && failure.1.contains(words), "{failure:?}");
    }
    #[cfg(target_os = "linux")]
    assert_eq!(desk.failure("show", std::process::id().to_string(), &["0x1000"]).0, 2);
}

#[test]
fn the_layout_can_be_overridden() {
    let desk = Desk::new();
    let dump = desk.file("heap.hprof", &book("Book"));
    assert_eq!(desk.json("show", &dump, &["Book.PAGES"])["shallow"], 16 + 40 * 4);
    assert_eq!(
        desk.json("show", &dump, &["Book.PAGES", "--layout", "header=16,reference=8"])["shallow"],
        24 + 40 * 8
    );
}

#[test]
fn names_from_the_heap_cannot_steer_the_terminal() {
    let desk = Desk::new();
    let dump = desk.file("my heap.hprof", &book("Evil\x1b]0;title\x07\r"));
    for (verb, arguments) in
        [("report", &["--waste"][..]), ("top", &[]), ("why", &["0x1000"]), ("show", &["0x200"])]
    {
        let output = tenure_testkit::stdout_of(
            desk.command(verb, &dump, arguments).env("CLICOLOR_FORCE", "1"),
        );
        assert!(
            output.contains("Evil\\u{1b}]0;title") && !output.contains(['\x07', '\r']),
            "{output}"
        );
    }
    assert!(
        desk.text("report", &dump, &[])
            .contains(&format!("tenure show '{}' 0x1000", dump.display()))
    );
}

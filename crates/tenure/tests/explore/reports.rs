use tenure_testkit::stdout_of;

use crate::support::{MARKUP, SECRET, Shop, shop};

fn report(shop: &Shop, file: &str, flags: &[&str]) -> String {
    stdout_of(shop.tenure(&["report", "after.hprof", "-o", file]).args(flags));
    std::fs::read_to_string(shop.folder.join(file)).unwrap()
}

#[test]
fn no_values_leaves_out_what_the_heap_holds() {
    let Some(shop) = shop() else { return };
    for format in ["html", "md", "json"] {
        let whole = report(shop, &format!("whole.{format}"), &["--waste"]);
        let bare = report(shop, &format!("bare.{format}"), &["--waste", "--no-values"]);
        assert!(whole.contains(SECRET) && whole.contains("EUR"), "{format}");
        assert!(!bare.contains(SECRET) && !bare.contains("EUR"), "{format}");
        assert!(bare.contains("Shop.sessions"), "{format}");
    }
}

#[test]
fn markdown_keeps_the_heaps_text_in_code_blocks() {
    let Some(shop) = shop() else { return };
    let markdown = report(shop, "report.md", &[]);
    let outside: String = markdown.split("\n```").step_by(2).collect();
    assert!(markdown.contains(MARKUP) && !markdown.contains('\u{1b}'));
    assert!(outside.lines().all(|line| line.is_empty() || line.starts_with('#')), "{outside}");
    assert!(!outside.contains('<'));
}

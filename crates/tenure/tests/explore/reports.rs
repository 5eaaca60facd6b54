use tenure_testkit::stdout_of;

use crate::support::{MARKUP, SECRET, Shop, shop};

fn report(shop: &Shop, file: &str, flags: &[&str]) -> String {
    stdout_of(shop.tenure(&["report", "after.hprof", "-o", file]).args(flags));
    std::fs::read_to_string(shop.folder.join(file)).unwrap()
}

#[test]
fn a_report_for_a_ticket_has_values_only_on_request() {
    let Some(shop) = shop() else { return };
    for format in ["html", "md", "json"] {
        let whole = report(shop, &format!("whole.{format}"), &["--waste", "--values"]);
        let bare = report(shop, &format!("bare.{format}"), &["--waste", "--no-values"]);
        let usual = report(shop, &format!("usual.{format}"), &["--waste"]);
        assert!(usual == if format == "json" { &*whole } else { &*bare }, "{format}");
        assert!(whole.contains(SECRET) && whole.contains("EUR"), "{format}");
        assert!(!bare.contains(SECRET) && !bare.contains("EUR"), "{format}");
        assert!(bare.contains("Shop.sessions"), "{format}");
    }
}

#[test]
fn markdown_keeps_the_heaps_text_in_code_blocks() {
    let Some(shop) = shop() else { return };
    let markdown = report(shop, "report.md", &["--values"]);
    let outside: String = markdown.split("\n```").step_by(2).collect();
    assert!(markdown.contains(MARKUP) && !markdown.contains('\u{1b}'));
    assert!(outside.lines().all(|line| line.is_empty() || line.starts_with('#')), "{outside}");
    assert!(!outside.contains('<'));
}

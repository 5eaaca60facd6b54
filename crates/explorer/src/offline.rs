//! The report as one page that needs no server: the explorer with its answers built in.

use serde_json::{Value, json};
use tenure_analysis::Inspector;
use tenure_analysis::browse::{ClassView, Window};
use tenure_analysis::report::Report;
use tenure_heap::Object;

use crate::json::{each, for_browser};
use crate::overview::{Overview, Picture};
use crate::{About, Wording, assets};

const CLASSES: usize = 300;
const OBJECTS: usize = 100;
const THREADS: usize = 50;
/// With the script and the styles, the page stays under 2 MB.
const MOST_BYTES: usize = 1_800_000;
const LONGEST_LIST: usize = 2048;
const LONGEST_TEXT: usize = 1024;
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; \
                      img-src data:";

/// What the page shows beside the report itself.
pub struct Offline {
    answers: Value,
    has_values: bool,
}

impl Offline {
    pub fn gather(inspector: &Inspector) -> Offline {
        let states = &inspector.heap.census().facts.threads;
        let threads = inspector.threads(states, THREADS);
        let dominated = inspector.dominated(Object::ROOT, Window::first(OBJECTS));
        let answers = json!({
            "classes": inspector.class_rows(&ClassView::default(), Window::first(CLASSES)),
            "picture": Picture::of(inspector, Object::ROOT),
            "dominated": dominated,
            "threads": { "total": threads.total, "offset": 0, "rows": threads.threads },
        });
        Offline { answers, has_values: inspector.shows_values() }
    }

    /// `report` is from the inspector that `gather` was given.
    pub fn page(&self, about: &About, report: &Report, wording: Wording) -> String {
        let mut answers = self.answers.clone();
        answers["overview"] = json!(Overview::of(report, wording));
        answers["waste"] = json!(report.waste);
        let mut data = for_browser(json!({
            "file": about, "has_values": self.has_values, "shortened": false, "answers": answers,
        }));
        let data = fitted(&mut data);
        let style = format!(
            "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n<style>{}</style>",
            assets::STYLE
        );
        let scripts = format!(
            "<script id=\"data\" type=\"application/json\">{data}</script>\n\
             <script type=\"module\">{}</script>",
            assets::script()
        );
        // The data goes in last, so that nothing in it is taken for a marker.
        assets::PAGE.replacen(r#"<link rel="stylesheet" href="style.css">"#, &style, 1).replacen(
            r#"<script type="module" src="script.js"></script>"#,
            &scripts,
            1,
        )
    }
}

/// Shortens the longest lists and texts until the whole fits.
fn fitted(data: &mut Value) -> String {
    let (mut list, mut text) = (LONGEST_LIST, LONGEST_TEXT);
    loop {
        // Without `<`, no name can end the element that holds the data.
        let encoded = data.to_string().replace('<', "\\u003c");
        if encoded.len() <= MOST_BYTES || list == 1 {
            return encoded;
        }
        data["shortened"] = true.into();
        each(&mut data["answers"], &mut |value| match value {
            Value::Array(items) => items.truncate(list),
            Value::String(words) => {
                if let Some((end, _)) = words.char_indices().nth(text) {
                    words.replace_range(end.., "…");
                }
            }
            _ => {}
        });
        (list, text) = (list / 2, (text / 2).max(200));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_heap_fits() {
        let frame = json!({ "function": "<".repeat(3000), "locals": ["x".repeat(80), "y"] });
        let threads = vec![json!({ "frames": vec![frame; 60] }); 10];
        let mut data = json!({ "shortened": false, "answers": { "threads": threads } });
        let encoded = fitted(&mut data);
        assert!(encoded.len() + assets::script().len() + assets::STYLE.len() < 1_990_000);
        assert!(!encoded.contains('<') && data["shortened"] == true);
        assert_eq!(data["answers"]["threads"].as_array().map(Vec::len), Some(10));
    }
}

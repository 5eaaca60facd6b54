//! The report as one page that needs no server: the explorer with its answers built in.

use std::ffi::OsString;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenure_analysis::Window;
use tenure_analysis::histogram::HistogramQuestion;
use tenure_analysis::picture::PictureQuestion;
use tenure_analysis::threads::ThreadsQuestion;
use tenure_analysis::top::TopQuestion;
use tenure_session::Answer;
use tenure_session::files::file_name;
use tenure_session::heap::{Dump, HeapDiff, HeapReport};

use crate::json::{each, for_browser};
use crate::{FileKind, ServedFile, assets};

const CLASSES: usize = 300;
const OBJECTS: usize = 100;
const THREADS: usize = 50;
/// With the script and the styles, the page stays under 2 MB.
const MAX_BYTES: usize = 1_740_000;
const MAX_LIST_LENGTH: usize = 2048;
const MAX_TEXT_LENGTH: usize = 1024;
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; \
                      img-src data:";

/// `report` is of `dump`, and `name` is what the page calls that.
pub fn offline_page(name: &str, dump: &Dump, report: &Answer<HeapReport>) -> Result<String> {
    let answers = json!({
        "report": report.result.report,
        "waste": report.result.report.waste,
        "histo": dump.ask(&HistogramQuestion::default(), Window::first(CLASSES))?.result,
        "picture": dump.ask(&PictureQuestion::default(), Window::default())?.result,
        "top": dump.ask(&TopQuestion::default(), Window::first(OBJECTS))?.result,
        "threads": dump.ask(&ThreadsQuestion {}, Window::first(THREADS))?.result,
    });
    let file = ServedFile::new(name, FileKind::Heap, &report.caveats);
    Ok(page(&file, dump.shows_values(), answers))
}

/// `sources` are those of the heaps that were compared, in order.
pub fn offline_diff(sources: &[OsString], diff: &Answer<HeapDiff>, has_values: bool) -> String {
    let names: Vec<_> = sources.iter().map(|source| file_name(source)).collect();
    let file = ServedFile::new(&names.join(" → "), FileKind::Comparison, &diff.caveats);
    page(&file, has_values, json!({ "diff": diff.result }))
}

fn page(file: &ServedFile, has_values: bool, answers: Value) -> String {
    let data = fitted(&mut for_browser(json!({
        "file": file, "has_values": has_values, "shortened": false, "answers": answers,
    })));
    let style = format!(
        "<meta http-equiv=\"Content-Security-Policy\" content=\"{POLICY}\">\n<style>{}</style>",
        assets::STYLE
    );
    let scripts = format!(
        "<script id=\"data\" type=\"application/json\">{data}</script>\n\
         <script type=\"importmap\">{}</script>\n<script type=\"module\">import \"main.js\";</script>",
        import_map()
    );
    // The data goes in last, so that nothing in it is taken for a marker.
    let page = assets::PAGE.replacen(r#"<link rel="stylesheet" href="style.css">"#, &style, 1);
    page.replacen(r#"<script type="module" src="main.js"></script>"#, &scripts, 1)
}

/// Each module as a `data:` URL. Nothing is relative to such a URL, so imports go by bare paths.
fn import_map() -> Value {
    let module = |&(path, text): &(&str, &str)| {
        let folder = path.rfind('/').map_or("", |end| &path[..=end]);
        let text =
            text.replace("from \"../", "from \"").replace("from \"./", &format!("from \"{folder}"));
        (
            path.to_owned(),
            format!("data:text/javascript;base64,{}", BASE64_STANDARD.encode(text)).into(),
        )
    };
    json!({ "imports": assets::MODULES.iter().map(module).collect::<serde_json::Map<_, _>>() })
}

/// Shortens the longest lists and texts until the whole fits.
fn fitted(data: &mut Value) -> String {
    let (mut list, mut text) = (MAX_LIST_LENGTH, MAX_TEXT_LENGTH);
    loop {
        // Without `<`, no name can end the element that holds the data.
        let encoded = data.to_string().replace('<', "\\u003c");
        if encoded.len() <= MAX_BYTES || list == 1 {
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
        assert!(encoded.len() + import_map().to_string().len() + assets::STYLE.len() < 1_990_000);
        assert!(!encoded.contains('<') && data["shortened"] == true);
        assert_eq!(data["answers"]["threads"].as_array().map(Vec::len), Some(10));
    }
}

//! What the pages that are written here have in common.

use tenure_words::printable;

const STYLE: &str = include_str!("../web/page.css");
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";

/// A whole page with nothing to fetch. `body` and `scripts` are markup.
pub fn document(title: &str, body: &str, scripts: &str) -> String {
    let title = escape(title);
    format!(
        "<!doctype html>\n<html lang=en><meta charset=utf-8>\n\
         <meta http-equiv=Content-Security-Policy content=\"{POLICY}\">\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <title>{title}</title>\n<style>\n{STYLE}</style>\n<main><h1>{title}</h1>{body}</main>\n{scripts}</html>\n"
    )
}

pub fn warnings(caveats: &crate::Caveats) -> String {
    caveats.warnings.iter().map(|text| format!("<p class=warning>{}</p>", escape(text))).collect()
}

pub fn finding(headline: &str, details: &[String]) -> String {
    let details: Vec<_> = details.iter().map(|detail| escape(detail)).collect();
    format!("<div class=shift><b>{}</b><p>{}</p></div>\n", escape(headline), details.join("\n"))
}

/// For an element's text, and not for an attribute.
pub fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A heading that starts with `>` is that of a column of numbers.
pub fn table<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> String {
    let row = |tag: &str, cells: [String; N]| {
        let cells = cells.iter().zip(headings).map(|(cell, heading)| {
            let class = if heading.starts_with('>') { " class=number" } else { "" };
            format!("<{tag}{class}>{}</{tag}>", escape(cell))
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let head = (headings != [""; N]).then(|| row("th", headings.map(|h| h.replace('>', ""))));
    let rows: String =
        head.into_iter().chain(rows.into_iter().map(|cells| row("td", cells))).collect();
    format!("<table>{rows}</table>")
}

//! The parts of a result that tenure judges, estimates or words, and so may improve.

use serde_json::Value;

/// Each is the end of a path of keys. Every other value is a fact of the stored file.
const JUDGEMENTS: [&str; 26] = [
    // Wording and advice.
    "/warnings",
    "/next",
    "/layout_from",
    // What is blamed, and what counts as waste.
    "/suspects",
    "/holders",
    "/waste",
    // Which paths, branches and locals are shown, and how they are merged.
    "/path",
    "/paths",
    "/more_paths",
    "/examined",
    "/target/id",
    "/children",
    "/locals",
    // What is inferred from samples.
    "/older_share",
    "/margin",
    "/approximate",
    "/allocated/sites/frame",
    "/allocated/sites/bytes",
    "/allocated/bytes",
    // Trends in a log.
    "/shifts",
    "/live_shifts",
    "/live/first_bytes",
    "/live/last_bytes",
    "/live/bytes_per_s",
    "/live/upper_bound",
    "/unknown_lines",
];

pub fn without_judgements(mut result: Value) -> Value {
    remove(&mut result, "");
    result
}

fn remove(value: &mut Value, path: &str) {
    match value {
        Value::Object(object) => object.retain(|key, value| {
            let path = format!("{path}/{key}");
            remove(value, &path);
            !JUDGEMENTS.iter().any(|end| path.ends_with(end))
        }),
        Value::Array(rows) => rows.iter_mut().for_each(|row| remove(row, path)),
        _ => {}
    }
}

#[test]
fn facts_stay_and_judgements_go() {
    use serde_json::json;
    let result =
        json!({"suspects": [1], "bytes": 2, "rows": [{"allocated": {"bytes": 3, "samples": 4}}]});
    assert_eq!(
        without_judgements(result),
        json!({"bytes": 2, "rows": [{"allocated": {"samples": 4}}]})
    );
}

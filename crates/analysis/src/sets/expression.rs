//! The text of a set: a start, and steps after `|`, as in `suspect:1 | retained | class byte[]`.

use tenure_heap::Class;

use crate::TargetError;

/// How sets are written, for every face's help.
pub const REFERENCE: &str = "\
A set starts with one of:
  0x7f3c81a0, a.Class, a.Class@0xLOADER, Class.field.field    an object, instances, or what a field holds
  suspect:N   waste:KIND   roots:all   roots:KIND   collections:all   top:all
  references:soft, weak, final or phantom    text:WORDS    sql:SELECT id FROM …

The kinds of waste: duplicate_strings, duplicate_arrays, duplicate_objects, empty_collections,
sparse_collections, boxed_numbers, direct_buffers. The usual kinds of roots: thread_object, java_frame,
jni_global, jni_local, sticky_class, monitor_used.

Steps follow, each after a |:
  retained   children   referrers   references   dominators   owners   field a.b   copies
  class a.Class   where a.b=VALUE   size N-M   fill N-M%   holder a.Class.field
  containing WORDS   below SIZE   weakly-held

Put an argument that has a | in double quotes, as in JSON.";

/// The whole text up to the last step, and that step's word and argument. `None` if there is no step.
pub(super) fn split_last(text: &str) -> Option<(&str, &str, &str)> {
    // SQL has `||`, so a query without quotes runs to the end.
    if text.strip_prefix("sql:").is_some_and(|query| !query.trim_start().starts_with('"')) {
        return None;
    }
    let (mut is_quoted, mut is_escaped, mut last) = (false, false, None);
    for (place, character) in text.char_indices() {
        match character {
            _ if std::mem::take(&mut is_escaped) => {}
            '\\' => is_escaped = is_quoted,
            '"' => is_quoted = !is_quoted,
            '|' if !is_quoted => last = Some(place),
            _ => {}
        }
    }
    let (before, step) = (text[..last?].trim(), text[last? + 1..].trim());
    let (word, argument) = step.split_once(char::is_whitespace).unwrap_or((step, ""));
    Some((before, word, argument))
}

pub(super) fn unquoted(argument: &str) -> Result<String, TargetError> {
    match argument.trim() {
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted).map_err(|error| {
            TargetError::BadSet(format!("{quoted} is no string as in JSON: {error}"))
        }),
        plain => Ok(plain.to_owned()),
    }
}

pub(crate) fn quoted(argument: &str) -> String {
    let is_plain = argument.trim() == argument
        && !argument.contains(|c: char| matches!(c, '|' | '"') || c.is_control());
    if is_plain { argument.to_owned() } else { serde_json::Value::from(argument).to_string() }
}

/// The set after one more step.
pub(crate) fn then(set: &str, word: &str, argument: &str) -> String {
    let set = match set.trim().strip_prefix("sql:") {
        Some(query) if split_last(set).is_none() && !query.trim_start().starts_with('"') => {
            format!("sql:{}", serde_json::Value::from(query))
        }
        _ => set.trim().to_owned(),
    };
    format!("{set} | {word} {}", quoted(argument)).trim_end().to_owned()
}

/// The name of this class alone, whoever else defines one like it.
pub(crate) fn exact_name(class: &Class) -> String {
    format!("{}@{}", class.name, class.loader)
}

#[test]
fn any_argument_comes_back_as_it_was() {
    for argument in ["a.B", "a | b", "say \"x\" \\", " padded ", "two\nlines", ""] {
        let set = then("sql:SELECT 'a' || \"b\"", "containing", argument);
        let (before, word, written) = split_last(&set).unwrap();
        assert_eq!((word, unquoted(written).unwrap().as_str()), ("containing", argument));
        assert_eq!(
            (split_last(before), unquoted(&before[4..]).unwrap().as_str()),
            (None, "SELECT 'a' || \"b\"")
        );
    }
}

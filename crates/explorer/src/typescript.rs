//! Generates the front end's types from the JSON Schema of the answers.

use std::fs;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;
use tenure_analysis::{
    histogram, instances, loaders, picture, properties, roots, sets, show, threads, top, waste, why,
};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/web/answers.d.ts");

/// By route.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Answers {
    files: Vec<crate::ServedFile>,
    progress: Option<crate::server::Stage>,
    report: tenure_diagnosis::Report,
    histo: histogram::Histogram,
    instances: instances::Instances,
    picture: picture::Picture,
    top: top::Top,
    show: show::Shown,
    why: why::Why,
    threads: threads::Threads,
    waste: waste::Waste,
    objects: sets::ObjectSet,
    loaders: loaders::Loaders,
    roots: roots::Roots,
    properties: properties::Properties,
    diff: tenure_session::heap::HeapDiff,
    sql: tenure_session::Answer<tenure_query::Rows>,
    recording: tenure_session::recording::RecordingReport,
}

#[test]
fn the_types_of_the_front_end_are_current() {
    let mut generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    generator.subschema_for::<Answers>();
    let mut definitions: Vec<_> = generator.take_definitions(true).into_iter().collect();
    definitions.sort_by(|one, other| one.0.cmp(&other.0));
    let lines = definitions.iter().map(|(name, it)| format!("  type {name} = {};\n", type_of(it)));
    let text = format!(
        "// Generated from the Rust types by a test in src/typescript.rs.\n\ndeclare namespace Api {{\n{}}}\n",
        lines.collect::<String>()
    );
    if fs::read_to_string(FILE).ok().as_ref() != Some(&text) {
        fs::write(FILE, text).unwrap();
        panic!("{FILE} was out of date, and has been written again; commit it");
    }
}

fn type_of(schema: &Value) -> String {
    let union = |members: &[Value], type_of: &dyn Fn(&Value) -> String| {
        members.iter().map(type_of).collect::<Vec<_>>().join(" | ")
    };
    if let Some(reference) = schema["$ref"].as_str() {
        reference.trim_start_matches("#/$defs/").to_owned()
    } else if let Some(members) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
        union(members, &type_of)
    } else if let Some(values) = schema["enum"].as_array() {
        union(values, &Value::to_string)
    } else if let Some(value) = schema.get("const") {
        value.to_string()
    } else if let Some(names) = schema["type"].as_array() {
        union(names, &|name| named_type(name, schema))
    } else {
        named_type(&schema["type"], schema)
    }
}

fn named_type(name: &Value, schema: &Value) -> String {
    match name.as_str().unwrap_or_else(|| panic!("no type in {schema}")) {
        "integer" => "number".to_owned(),
        "array" => format!("Array<{}>", type_of(&schema["items"])),
        "object" => {
            let fields = schema["properties"].as_object().unwrap().iter().map(|(key, field)| {
                let is_required =
                    schema["required"].as_array().is_some_and(|it| it.iter().any(|it| it == key));
                // A key is left out in place of being null.
                match is_required {
                    true => format!("{key}: {}", type_of(field)),
                    false => format!("{key}?: {}", type_of(field).trim_end_matches(" | null")),
                }
            });
            format!("{{ {} }}", fields.collect::<Vec<_>>().join("; "))
        }
        plain => plain.to_owned(),
    }
}

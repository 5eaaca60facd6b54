//! The front end, embedded as it is written, so that building needs no Node.

macro_rules! modules {
    ($($name:literal),*) => {
        &[$((concat!($name, ".js"), include_str!(concat!("../web/", $name, ".js")))),*]
    };
}

pub const PAGE: &str = include_str!("../web/index.html");
pub const STYLE: &str = include_str!("../web/style.css");
pub const FRAMED_STYLE: &str = include_str!("../web/framed.css");
pub const FRAMED_SCRIPT: &str = include_str!("../web/framed.js");

/// The path and the text of each ES module.
pub const MODULES: &[(&str, &str)] = modules![
    "dom",
    "format",
    "route",
    "api",
    "pager",
    "table",
    "parts",
    "stacks",
    "frame",
    "keys",
    "place",
    "search",
    "tooltips",
    "views/overview",
    "views/classes",
    "views/dominators",
    "views/object",
    "views/objects",
    "views/loaders",
    "views/roots",
    "views/properties",
    "views/threads",
    "views/waste",
    "views/baseline",
    "views/diff",
    "views/sql",
    "views/recording",
    "views/old-objects",
    "views/memory",
    "views/native",
    "main"
];

//! The front end, embedded as it is written, so that building needs no Node.

macro_rules! modules {
    ($($name:literal),*) => {
        &[$((concat!($name, ".js"), include_str!(concat!("../web/", $name, ".js")))),*]
    };
}

pub const PAGE: &str = include_str!("../web/index.html");
pub const STYLE: &str = include_str!("../web/style.css");
pub const FRAMED_STYLE: &str = include_str!("../web/framed.css");

/// The path and the text of each ES module.
pub const MODULES: &[(&str, &str)] = modules![
    "dom",
    "format",
    "route",
    "api",
    "table",
    "parts",
    "stacks",
    "keys",
    "views/overview",
    "views/classes",
    "views/dominators",
    "views/object",
    "views/threads",
    "views/waste",
    "views/diff",
    "views/sql",
    "views/recording",
    "views/native",
    "main"
];

//! The front end, embedded. Its modules are joined here, so that building needs no Node.

macro_rules! modules {
    ($($name:literal),*) => { [$(include_str!(concat!("../web/", $name, ".js"))),*] };
}

pub const PAGE: &str = include_str!("../web/index.html");
pub const STYLE: &str = include_str!("../web/style.css");
pub const FRAMED_STYLE: &str = include_str!("../web/framed.css");

/// Each comes after those whose constants it reads while loading.
const MODULES: [&str; 19] = modules![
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

/// One script with one scope: an import must fit a line, and top-level names must be unique.
pub fn script() -> String {
    let lines = MODULES.iter().flat_map(|module| module.lines());
    let kept = lines.filter(|line| !line.starts_with("import "));
    kept.flat_map(|line| [line.strip_prefix("export ").unwrap_or(line), "\n"]).collect()
}

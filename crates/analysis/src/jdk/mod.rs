//! What we know about the JDK's own classes.

pub(crate) mod buffers;

use tenure_heap::{Class, ClassKind, Id};

use crate::collections::is_library_part;
use crate::values::is_string;

/// The part that an object plays when we say who holds what.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An array, a collection, its nodes, a string or a reference: it holds things for its own holder.
    Plumbing,
    Class,
    Loader,
    Thread,
    Data,
}

impl Role {
    pub(crate) fn of(class: &Class, inherited: Role, is_collection: bool) -> Role {
        let name = class.name.as_str();
        match name {
            "java.lang.Class" => Role::Class,
            "java.lang.ClassLoader" => Role::Loader,
            "java.lang.Thread" => Role::Thread,
            _ if matches!(inherited, Role::Loader | Role::Thread) => inherited,
            _ if class.kind != ClassKind::Instance => Role::Plumbing,
            _ if is_string(name) => Role::Plumbing,
            _ if is_library_part(name) => Role::Plumbing,
            _ if class.loader != Id::NULL => Role::Data,
            _ if is_collection || is_node(name) => Role::Plumbing,
            _ => Role::Data,
        }
    }
}

/// As [`Role::Plumbing`], as far as a class's name tells it.
pub fn is_plumbing_name(class: &str) -> bool {
    class.ends_with("[]")
        || class.starts_with("java.util.")
        || is_string(class)
        || is_node(class)
        || is_library_part(class)
}

fn is_node(name: &str) -> bool {
    let prefixes = [
        "java.lang.ref.",
        "java.lang.ThreadLocal$ThreadLocalMap",
        "java.util.concurrent.atomic.AtomicReference",
    ];
    let suffixes = ["Node", "Entry", "$TreeBin", "$Segment", "Index"];
    prefixes.iter().any(|prefix| name.starts_with(prefix))
        || (name.starts_with("java.util.")
            && name.contains('$')
            && suffixes.iter().any(|suffix| name.ends_with(suffix)))
}

/// The JDK's own loaders live as long as the JVM, or hold one generated class each.
pub fn is_builtin_loader(name: &str) -> bool {
    ["jdk.internal.", "sun.misc.Launcher", "sun.reflect."]
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

/// A class's name without the parts that differ from run to run, as those of lambdas and proxies do.
pub(crate) fn stable_name(name: &str) -> String {
    let element = name.trim_end_matches("[]");
    let stable = match element.find("$$Lambda") {
        Some(start) => &element[..start + "$$Lambda".len()],
        None => element.split_once("/0x").map_or(element, |(before, _)| before),
    };
    let unnumbered = stable.trim_end_matches(|c: char| c.is_ascii_digit());
    let is_generated = unnumbered.ends_with("$Proxy")
        || (unnumbered.contains("reflect.Generated") && unnumbered.ends_with("Accessor"));
    format!("{}{}", if is_generated { unnumbered } else { stable }, &name[element.len()..])
}

#[cfg(test)]
mod tests {
    #[test]
    fn generated_names_lose_their_numbers() {
        for (name, stable) in [
            ("a.Main$$Lambda$17/0x0000000800c01", "a.Main$$Lambda"),
            ("a.Main$$Lambda/0x00007f01[]", "a.Main$$Lambda[]"),
            ("a.Main$$Lambda$3", "a.Main$$Lambda"),
            ("java.lang.invoke.LambdaForm$MH/0x7f", "java.lang.invoke.LambdaForm$MH"),
            ("com.sun.proxy.$Proxy12", "com.sun.proxy.$Proxy"),
            ("a.Main$1", "a.Main$1"),
        ] {
            assert_eq!(super::stable_name(name), stable);
        }
    }
}

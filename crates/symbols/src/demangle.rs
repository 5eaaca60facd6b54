//! C++ and Rust names as their source spells them.

use std::borrow::Cow;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// HotSpot's closure and access templates nest deeper than the library's default allows.
const NESTING_LIMIT: u32 = 256;

/// A name that is not mangled comes back as it is.
pub fn demangle(name: &str) -> Cow<'_, str> {
    with_options(name, DemangleOptions::new())
}

/// Without the parameters and the return type.
pub fn demangle_short(name: &str) -> Cow<'_, str> {
    with_options(name, DemangleOptions::new().no_params().no_return_type())
}

/// The C++ demangler alone would also take `i` for the type `int`.
pub(crate) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
}

fn with_options(name: &str, options: DemangleOptions) -> Cow<'_, str> {
    let cpp = || {
        let parsing = ParseOptions::default().recursion_limit(NESTING_LIMIT);
        let symbol = Symbol::new_with_options(name, &parsing).ok()?;
        symbol.demangle_with_options(&options.recursion_limit(NESTING_LIMIT)).ok()
    };
    let plain = is_mangled(name).then(|| rust(name).or_else(cpp)).flatten();
    plain.map_or(Cow::Borrowed(name), Cow::Owned)
}

/// Rust's older scheme is also valid C++; its hash (`17h…E`) tells it apart.
fn rust(name: &str) -> Option<String> {
    (name.starts_with("_R") || name.contains("17h")).then_some(())?;
    Some(format!("{:#}", rustc_demangle::try_demangle(name).ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_has_its_own_spelling() {
        assert_eq!(demangle("_ZN5Arena4growEmi"), "Arena::grow(unsigned long, int)");
        assert_eq!(demangle_short("_ZN5Arena4growEmi"), "Arena::grow");
        assert_eq!(demangle("_ZN4core3fmt5write17h0123456789abcdefE"), "core::fmt::write");
        assert_eq!(demangle("_RNvCs1234_7mycrate4main"), "mycrate::main");
        for plain in ["i", "main", "_Z", "_Rubbish"] {
            assert_eq!(demangle(plain), plain);
        }
    }
}

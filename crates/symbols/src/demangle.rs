//! C++ and Rust names as their source spells them.

use std::borrow::Cow;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// HotSpot's closure and access templates nest deeper than the library's default allows.
const NESTING_LIMIT: u32 = 256;

/// Which names are demangled, and how deep they may nest.
#[derive(Clone, Copy)]
pub struct Demangler {
    pub cpp: bool,
    pub rust: bool,
    /// Doubles the limit. Without any, a forged name would overflow the stack.
    pub nests_deeper: bool,
}

impl Demangler {
    pub const ANY: Demangler = Demangler { cpp: true, rust: true, nests_deeper: false };

    /// A name that is not mangled comes back as it is.
    pub fn demangle(self, name: &str) -> Cow<'_, str> {
        self.with_options(name, DemangleOptions::new())
    }

    fn with_options(self, name: &str, options: DemangleOptions) -> Cow<'_, str> {
        let limit = NESTING_LIMIT << u32::from(self.nests_deeper);
        let cpp = || {
            let parsing = ParseOptions::default().recursion_limit(limit);
            let symbol = Symbol::new_with_options(name, &parsing).ok()?;
            symbol.demangle_with_options(&options.recursion_limit(limit)).ok()
        };
        let plain = || self.rust.then(|| rust(name)).flatten().or_else(|| self.cpp.then(cpp)?);
        is_mangled(name).then(plain).flatten().map_or(Cow::Borrowed(name), Cow::Owned)
    }
}

pub fn demangle(name: &str) -> Cow<'_, str> {
    Demangler::ANY.demangle(name)
}

/// Without the parameters and the return type.
pub fn demangle_short(name: &str) -> Cow<'_, str> {
    Demangler::ANY.with_options(name, DemangleOptions::new().no_params().no_return_type())
}

/// The C++ demangler alone would also take `i` for the type `int`.
pub(crate) fn is_mangled(name: &str) -> bool {
    name.starts_with("_Z") || name.starts_with("_R")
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

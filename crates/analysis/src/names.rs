//! What the name of a class, a field or a method tells, and its short form.

/// Whether the JVM generated the class for a lambda.
pub fn is_lambda(class: &str) -> bool {
    class.contains("$$Lambda")
}

/// Whether a compiler made the field up, as it does for what an inner class or a lambda captures.
///
/// Scala's private fields have `$$` before the name that the programmer gave them.
pub fn is_synthetic_field(field: &str) -> bool {
    field.contains('$') && !field.contains("$$")
}

/// The package, which is empty for the default one.
pub fn package(class: &str) -> &str {
    class.rsplit_once('.').map_or("", |(package, _)| package)
}

/// A class as a programmer calls it: without its package, and without the class around it unless
/// it is anonymous.
pub fn simple(class: &str) -> String {
    let name = class.rsplit('.').next().unwrap_or(class);
    let (element, brackets) = name.split_at(name.trim_end_matches("[]").len());
    if let Some((host, _)) = element.split_once("$$Lambda") {
        return format!("{}::lambda{brackets}", simple(host));
    }
    // A proxy has `$$` after the class that it stands for, and a Scala object ends in `$`.
    let declared = element.split("$$").next().filter(|it| !it.is_empty()).unwrap_or(element);
    let declared = declared.split("/0x").next().unwrap_or(declared).trim_end_matches('$');
    let is_named = |place: &usize| declared[place + 1..].starts_with(char::is_uppercase);
    let nested = declared.rmatch_indices('$').map(|(place, _)| place).find(is_named);
    format!("{}{brackets}", &declared[nested.map_or(0, |place| place + 1)..])
}

/// `com.example.Outer$Cache.entries` becomes `Cache.entries`, and so for a method. The body of a
/// lambda goes by the method that it stands in.
pub fn simple_member(member: &str) -> String {
    let Some((class, name)) = member.rsplit_once('.') else { return member.to_owned() };
    let in_method = name.strip_prefix("lambda$").and_then(|rest| rest.split('$').next());
    let name = in_method.unwrap_or_else(|| name.rsplit("$$").next().unwrap_or(name));
    format!("{}.{name}", simple(class))
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_shortened_as_a_programmer_would() {
        for (class, simple) in [
            ("a.b.Outer$Inner[]", "Inner[]"),
            ("a.Outer$Inner$1", "Inner$1"),
            ("a.Main$$Lambda$17/0x0000000800c01", "Main::lambda"),
            ("a.Shop$$SpringCGLIB$$0", "Shop"),
            ("scala.collection.immutable.$colon$colon", "$colon$colon"),
            ("a.Registry$", "Registry"),
            ("byte[]", "byte[]"),
        ] {
            assert_eq!(super::simple(class), simple);
        }
        assert_eq!(super::simple_member("a.App$Mailer.lambda$send$0"), "Mailer.send");
    }
}

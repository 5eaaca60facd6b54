//! The options that a JVM was started with, where all of them can be seen.

use tenure_process::Jvm;

use crate::target::live::counters::Counters;

/// A text counter is cut at `-XX:PerfMaxStringConstLength`, which has this default.
const MAX_COUNTER_TEXT: usize = 1024;
/// These name a file of more options, which may have changed since the JVM read it.
const OPTION_FILES: [&str; 3] = ["@", "-XX:Flags=", "-XX:VMOptionsFile="];

/// In the order in which the JVM applies them.
pub struct Options(Vec<String>);

impl Options {
    /// The JVM lists what it took from files and from the environment too.
    pub fn of_counters(counters: &Counters) -> Option<Options> {
        let whole = |name| counters.text(name).filter(|text| text.len() < MAX_COUNTER_TEXT);
        let (flags, arguments) = (whole("java.rt.vmFlags")?, whole("java.rt.vmArgs")?);
        let flags = flags.split_whitespace().map(|flag| format!("-XX:{flag}"));
        Some(Options(flags.chain(words(&arguments)).collect()))
    }

    pub fn of_process(jvm: &Jvm) -> Option<Options> {
        if !jvm.has_launcher() {
            return None;
        }
        let variable = |name| jvm.environment_variable(name).ok().map(Option::unwrap_or_default);
        let mut all: Vec<_> = words(&variable("JAVA_TOOL_OPTIONS")?).collect();
        all.extend(words(&variable("JDK_JAVA_OPTIONS")?));
        all.extend(jvm.command_line().iter().map(|word| word.to_string_lossy().into_owned()));
        all.extend(words(&variable("_JAVA_OPTIONS")?));
        let names_file = |word: &String| OPTION_FILES.iter().any(|start| word.starts_with(start));
        (!all.iter().any(names_file)).then_some(Options(all))
    }

    pub fn is_on(&self, flag: &str) -> bool {
        let setting = |option: &String| match option.strip_suffix(flag) {
            Some("-XX:+") => Some(true),
            Some("-XX:-") => Some(false),
            _ => (flag == "ReduceSignalUsage" && option == "-Xrs").then_some(true),
        };
        self.0.iter().rev().find_map(setting).unwrap_or(false)
    }

    pub fn value(&self, flag: &str) -> Option<&str> {
        let prefix = format!("-XX:{flag}=");
        self.0.iter().rev().find_map(|option| option.strip_prefix(&prefix))
    }

    pub fn stack_bytes(&self) -> Option<u64> {
        let short = self.0.iter().rev().find_map(|option| option.strip_prefix("-Xss"));
        let in_kibibytes = || size(self.value("ThreadStackSize")?)?.checked_mul(1024);
        short.and_then(size).max(in_kibibytes())
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().map(|word| word.replace(['"', '\''], ""))
}

/// Such as `512k`.
fn size(text: &str) -> Option<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let power =
        ["", "k", "m", "g"].iter().position(|it| text[digits.len()..].eq_ignore_ascii_case(it))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_counts() {
        let text = "-Xrs -XX:+A '-XX:-A' -XX:-B \"-XX:+B\" -XX:+NotC -Xss1g -Xss16M -XX:D=kill";
        let options = Options(words(text).collect());
        let flags = ["A", "B", "C", "ReduceSignalUsage"];
        assert_eq!(flags.map(|flag| options.is_on(flag)), [false, true, false, true]);
        assert_eq!((options.stack_bytes(), options.value("D")), (Some(16 << 20), Some("kill")));
    }
}

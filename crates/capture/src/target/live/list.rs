//! The JVMs on this host.

use std::path::Path;

use tenure_process::{Jvm, Pid, mappings};

use super::counters::Counters;
use super::running::Glance;

/// The launcher's options whose value is the next word.
const OPTIONS_WITH_VALUE: [&str; 16] = [
    "-cp",
    "-classpath",
    "--class-path",
    "-p",
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--limit-modules",
    "--add-exports",
    "--add-opens",
    "--add-reads",
    "--patch-module",
    "--enable-native-access",
    "--source",
    "--describe-module",
    "-d",
];

#[derive(Clone, Debug)]
pub struct Listed {
    pub pid: u32,
    /// The pid inside its container, when that differs.
    pub inner_pid: Option<u32>,
    pub user: u32,
    /// The main class, jar or module. Arguments can hold secrets, and are left out.
    pub main: String,
    pub version: Option<String>,
    pub collector: Option<String>,
    pub heap_used: Option<u64>,
}

/// Every JVM that this user may look at. None is signalled or stopped.
pub fn list() -> Vec<Listed> {
    let mut jvms: Vec<_> = Pid::all().into_iter().filter_map(describe).collect();
    jvms.sort_by_key(|jvm| jvm.pid);
    jvms
}

/// The pid and the main class of each of them. No JVM's memory is read.
pub fn main_classes() -> Vec<(u32, String)> {
    let main = |pid: Pid| {
        let jvm = Jvm::find(pid).ok()?;
        Some((pid.0, main_class(&jvm, &Counters::of(&jvm, &mappings(pid).ok()?))))
    };
    Pid::all().into_iter().filter_map(main).collect()
}

fn main_class(jvm: &Jvm, counters: &Counters) -> String {
    let words: Vec<_> = jvm.command_line().iter().map(|it| it.to_string_lossy().into()).collect();
    main_of(&words, counters.text("sun.rt.javaCommand"))
}

fn describe(pid: Pid) -> Option<Listed> {
    let jvm = Jvm::find(pid).ok()?;
    let counters = Counters::of(&jvm, &mappings(pid).ok()?);
    let glance = Glance::at(pid);
    let counted_collector = || counters.collector().map(str::to_owned);
    Some(Listed {
        pid: pid.0,
        inner_pid: Some(jvm.inner_pid()).filter(|&inner| inner != pid.0),
        user: jvm.owner().0,
        main: main_class(&jvm, &counters),
        version: (counters.text("java.property.java.version"))
            .or_else(|| Some(glance.as_ref()?.version.clone())),
        collector: glance.as_ref().map(|it| it.collector.clone()).or_else(counted_collector),
        heap_used: glance.and_then(|glance| glance.heap_used),
    })
}

/// The JVM's own `command` has lost the quoting, and the command line may hide the name in a file.
fn main_of(words: &[String], command: Option<String>) -> String {
    let program = words.first().and_then(|word| Path::new(word).file_name()?.to_str());
    let from_words = words.iter().zip(words.iter().skip(1)).find_map(|(before, word)| {
        let is_operand = !word.starts_with('-') && !OPTIONS_WITH_VALUE.contains(&before.as_str());
        word.strip_prefix("--module=").or(is_operand.then_some(word))
    });
    let from_words = from_words.filter(|_| program == Some("java"));
    let from_command = command.as_deref().and_then(|command| command.split_whitespace().next());
    let agreed =
        from_words.filter(|&word| from_command.is_none_or(|start| word.starts_with(start)));
    agreed.or(from_command).or(program).unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::main_of;

    #[test]
    fn main_has_no_arguments() {
        for (words, command, main) in [
            ("/bin/java|-Xmx1g|-cp|lib|a.Main|secret", None, "a.Main"),
            ("java|-jar|my app.jar|secret", Some("my app.jar secret"), "my app.jar"),
            ("java|-p|mods|--module=app/a.Main|secret", None, "app/a.Main"),
            ("java|@options|secret", Some("a.Main secret"), "a.Main"),
            ("java|@options|secret", None, "@options"),
            ("/opt/launcher|secret", Some(""), "launcher"),
        ] {
            let words: Vec<_> = words.split('|').map(str::to_owned).collect();
            assert_eq!(main_of(&words, command.map(str::to_owned)), main);
        }
    }
}

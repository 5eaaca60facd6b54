//! Shell completions and manual pages.

use std::fs;
use std::process::Command;

use tenure_testkit::{program, stdout_of};

use crate::built;

#[test]
fn bash_completes_commands_and_options() {
    let Some(bash) = program("bash") else { return };
    let script = r#"eval "$("$0" completions bash)"
        complete_last() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _tenure tenure "${!#}"; echo "${COMPREPLY[@]}"; }
        complete_last tenure his; complete_last tenure dump --red"#;
    assert_eq!(
        stdout_of(Command::new(bash).args(["-c", script]).arg(built())),
        "histo\n--redact\n"
    );
}

#[test]
fn every_command_has_a_manual_page() {
    let folder = tempfile::tempdir().unwrap();
    stdout_of(Command::new(built()).args(["man", "-o"]).arg(folder.path()));
    let help = stdout_of(Command::new(built()).arg("--help"));
    let rows = help.lines().skip_while(|line| *line != "Commands:").take_while(|it| !it.is_empty());
    let names = rows.filter_map(|row| row.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| !["", "help"].contains(name)).collect();
    assert!(names.len() > 15, "{help}");
    for name in names {
        let page = fs::read_to_string(folder.path().join(format!("tenure-{name}.1"))).unwrap();
        assert!(page.contains(".SH SYNOPSIS"), "{page}");
    }
}

//! Removes a named draft when its command ends, by Ctrl-C and by SIGKILL too.
//!
//! It is needed only where there are no nameless files, as on NFS and on macOS.

use std::path::Path;
use std::process::{Child, Command, Stdio};

/// A shell that waits for the end of its input, which comes when we drop it or die.
pub(crate) struct Remover(Child);

impl Remover {
    /// `None` where there is no shell.
    pub fn start(path: &Path) -> Option<Remover> {
        cfg!(unix).then_some(())?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"read -r line; exec rm -f -- "$0""#]).arg(path);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // Ctrl-C goes to the terminal's process group, and must not end the shell with us.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        shell.spawn().ok().map(Remover)
    }
}

impl Drop for Remover {
    fn drop(&mut self) {
        // Waiting closes the shell's input first.
        let _ = self.0.wait();
    }
}

#[test]
#[cfg(unix)]
fn the_file_goes_when_the_pipe_closes() {
    let folder = tempfile::TempDir::new().unwrap();
    let [draft, other] = ["a * $b", "a"].map(|name| folder.path().join(name));
    [&draft, &other].iter().for_each(|path| std::fs::write(path, "").unwrap());
    drop(Remover::start(&draft).unwrap());
    assert!(!draft.exists() && other.exists());
}

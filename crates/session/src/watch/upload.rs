//! Hands finished files to the user's program, one after another, while the watch goes on.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use crate::User;

/// Splits `--on-dump` into words as a shell would. Nothing in it is expanded or run by one.
pub fn uploader(text: &str) -> Result<Vec<String>, &'static str> {
    if Path::new(text).is_file() {
        return Ok(vec![text.to_owned()]);
    }
    shlex::split(text)
        .filter(|words| !words.is_empty())
        .ok_or("expected a program and its arguments, with each quote closed")
}

/// Dropping it waits for the files that are still to be handed on.
pub struct Uploads {
    queue: Option<(mpsc::Sender<PathBuf>, JoinHandle<()>)>,
    unfinished: Arc<AtomicUsize>,
}

impl Uploads {
    pub fn start(user: &'static dyn User, command: Option<Vec<String>>) -> Uploads {
        let unfinished = Arc::new(AtomicUsize::new(0));
        let queue = command.map(|words| {
            let ((sender, files), unfinished) = (mpsc::channel::<PathBuf>(), unfinished.clone());
            let work = move || {
                for file in files {
                    if let Err(failure) = run(&words, &file) {
                        user.warn(&format!("--on-dump failed for {}: {failure}", file.display()));
                    }
                    unfinished.fetch_sub(1, Ordering::SeqCst);
                }
            };
            (sender, std::thread::spawn(work))
        });
        Uploads { queue, unfinished }
    }

    pub fn add(&self, file: &Path) {
        if let Some((sender, _)) = &self.queue {
            self.unfinished.fetch_add(1, Ordering::SeqCst);
            let _ = sender.send(file.to_owned());
        }
    }

    pub fn are_done(&self) -> bool {
        self.unfinished.load(Ordering::SeqCst) == 0
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.queue.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

fn run(words: &[String], file: &Path) -> std::io::Result<()> {
    // An absolute path cannot be taken for an option. Our standard output may be a stream of JSON.
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .arg(std::path::absolute(file)?)
        .stdin(Stdio::null())
        .stdout(std::io::stderr());
    let status = command.status()?;
    if status.success() { Ok(()) } else { Err(std::io::Error::other(status.to_string())) }
}

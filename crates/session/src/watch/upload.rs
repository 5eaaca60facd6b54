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

/// An empty file beside a dump of which there may be no other copy. A later watch sees it too.
pub fn failed_upload_mark(dump: &Path) -> PathBuf {
    let mut name = dump.as_os_str().to_owned();
    name.push(".upload-failed");
    name.into()
}

enum Upload {
    Dump(PathBuf),
    Finished(PathBuf),
    /// It is still being written, so the program gets a copy of the same name, which it may move.
    CopyOf(PathBuf),
}

/// Dropping it waits for the files that are still to be handed on.
pub struct Uploads {
    queue: Option<(mpsc::Sender<Upload>, JoinHandle<()>)>,
    unfinished: Arc<AtomicUsize>,
}

impl Uploads {
    pub fn start(user: &'static dyn User, command: Option<Vec<String>>) -> Uploads {
        let unfinished = Arc::new(AtomicUsize::new(0));
        let queue = command.map(|words| {
            let ((sender, files), unfinished) = (mpsc::channel(), unfinished.clone());
            let work = move || {
                for upload in files {
                    let (file, outcome) = match &upload {
                        Upload::Dump(file) | Upload::Finished(file) => (file, run(&words, file)),
                        Upload::CopyOf(file) => (file, run_on_copy(&words, file)),
                    };
                    if let Err(failure) = outcome {
                        user.warn(&format!("--on-dump failed for {}: {failure}", file.display()));
                        if let Upload::Dump(dump) = &upload {
                            let _ = std::fs::File::create(failed_upload_mark(dump));
                        }
                    }
                    unfinished.fetch_sub(1, Ordering::SeqCst);
                }
            };
            (sender, std::thread::spawn(work))
        });
        Uploads { queue, unfinished }
    }

    pub fn add(&self, file: &Path) {
        self.send(Upload::Finished(file.to_owned()));
    }

    pub fn add_dump(&self, file: &Path) {
        self.send(Upload::Dump(file.to_owned()));
    }

    pub fn add_copy(&self, file: &Path) {
        self.send(Upload::CopyOf(file.to_owned()));
    }

    fn send(&self, upload: Upload) {
        if let Some((sender, _)) = &self.queue {
            self.unfinished.fetch_add(1, Ordering::SeqCst);
            let _ = sender.send(upload);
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

fn run_on_copy(words: &[String], file: &Path) -> std::io::Result<()> {
    let folder = tempfile::tempdir_in(file.parent().unwrap_or(file))?;
    let copy = folder.path().join(file.file_name().unwrap_or_default());
    std::fs::copy(file, &copy)?;
    run(words, &copy)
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

//! Keeps the samples and the JNI ledger in the Java heap, so that any heap dump carries them.

use tenure_recording::Settings;

use crate::jvm::Jni;
use crate::session::Session;

pub struct Join;

impl Join {
    pub fn new(_settings: &Settings) -> Join {
        Join
    }

    /// The periodic work of the recording's thread.
    pub fn tend(&self, _session: &Session, _jni: Jni, _after_pause: bool) {}

    pub fn publish_and_wait(&self) {}

    pub fn release(&self, _jni: Jni) {}
}

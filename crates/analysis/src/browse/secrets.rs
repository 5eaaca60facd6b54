//! Takes what the program's users may have typed out of a result.

use crate::Brief;
use crate::report::Report;
use crate::suspects::Suspect;
use crate::threads::{Thread, Threads};

/// Removes the values of strings, boxes and enums, and the names of threads.
/// Class, field and method names, sizes, counts and ids stay.
pub trait HideValues {
    fn hide_values(&mut self);
}

impl HideValues for Brief {
    fn hide_values(&mut self) {
        self.value = None;
    }
}

impl HideValues for Thread {
    fn hide_values(&mut self) {
        self.name = self.id.to_string();
        self.waiting_for = None;
        let framed = self.frames.iter_mut().flat_map(|frame| &mut frame.locals);
        framed.chain(&mut self.locals).for_each(Brief::hide_values);
    }
}

impl HideValues for Threads {
    fn hide_values(&mut self) {
        self.threads.iter_mut().for_each(Thread::hide_values);
    }
}

impl HideValues for Suspect {
    fn hide_values(&mut self) {
        self.samples.clear();
        self.path.root.thread = None;
        self.shared.iter_mut().chain(&mut self.collection).for_each(Brief::hide_values);
    }
}

impl HideValues for Report {
    fn hide_values(&mut self) {
        self.crash.iter_mut().for_each(|crash| crash.thread = None);
        self.out_of_memory.iter_mut().for_each(Thread::hide_values);
        self.suspects.iter_mut().for_each(Suspect::hide_values);
        self.largest_objects.iter_mut().for_each(Brief::hide_values);
        self.waste.iter_mut().for_each(|waste| waste.repeated_strings.clear());
    }
}

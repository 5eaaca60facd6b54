//! How many objects a heap has, from a few pages of it.

use crate::Heap;

const SAMPLES: u64 = 128;
const SAMPLE_BYTES: u64 = 1024;
/// Multiples of it spread the samples without falling in step with a pattern.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;

impl Heap<'_> {
    /// A rough figure, garbage included. It can be asked while the JVM runs.
    pub fn estimated_objects(&self) -> u64 {
        let (mut cursor, total) = (self.cursor(), self.spaces.bytes());
        let mut found = 0;
        for sample in 0..SAMPLES {
            let mut offset = ((sample as f64 * GOLDEN_RATIO).fract() * total as f64) as u64 / 8 * 8;
            let start = self.spaces.iter().find_map(|space| {
                match offset.checked_sub(space.end.since(space.start)) {
                    Some(rest) => {
                        offset = rest;
                        None
                    }
                    None => Some(space.start + offset),
                }
            });
            let places = start
                .into_iter()
                .flat_map(|start| (0..SAMPLE_BYTES).step_by(8).map(move |it| start + it));
            found += places.filter(|&at| cursor.is_plausible(at)).count() as u64;
        }
        (found as f64 * total as f64 / (SAMPLES * SAMPLE_BYTES) as f64) as u64
    }
}

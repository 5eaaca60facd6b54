//! The sets that were found last, so that the next page or step starts from them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use tenure_heap::Object;

use crate::TargetError;

const MAX_SETS: usize = 8;

type Found = (String, Arc<Vec<Object>>);

/// The most recently used come first.
#[derive(Clone, Default)]
pub(crate) struct Remembered(Arc<Mutex<VecDeque<Found>>>);

impl Remembered {
    /// The lock is not held during `find`, which may ask for other sets.
    pub fn find_once(
        &self,
        text: &str,
        find: impl FnOnce() -> Result<Vec<Object>, TargetError>,
    ) -> Result<Arc<Vec<Object>>, TargetError> {
        let sets = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let known = sets().iter().find(|(known, _)| known == text).map(|(_, it)| it.clone());
        let objects = known.map_or_else(|| find().map(Arc::new), Ok)?;
        let mut sets = sets();
        sets.retain(|(known, _)| known != text);
        sets.push_front((text.to_owned(), objects.clone()));
        sets.truncate(MAX_SETS);
        Ok(objects)
    }
}

//! Visits the roots of the heap, at a safepoint.

//! The object graph of a heap dump, its dominators, and their index on disk.

//! Answers to questions about a heap, as plain values.

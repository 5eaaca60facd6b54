//! Stacks with weights, and their export formats.

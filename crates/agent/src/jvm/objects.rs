//! Makes objects and arrays in the Java heap.

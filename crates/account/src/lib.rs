//! One account of a JVM's resident memory, and its performance counters.

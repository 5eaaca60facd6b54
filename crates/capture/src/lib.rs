//! Gets a heap dump out of a JVM or a core, and guards the target.

//! Forks the JVM at a safepoint.

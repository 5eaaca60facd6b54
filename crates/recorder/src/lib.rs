//! Carries the agent, loads it into a JVM and collects what it records.

//! Parsers for the JVM's text logs.

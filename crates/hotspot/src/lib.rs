//! Classes, objects, roots and stacks from a JVM's memory.

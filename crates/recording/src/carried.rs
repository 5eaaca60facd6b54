//! How samples and the JNI ledger are laid out in the Java heap, for a dump to carry them.

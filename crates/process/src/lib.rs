//! Memory, mappings and threads of a live process or a core, and the attach protocol.

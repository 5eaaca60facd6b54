//! The format that the agent writes and the command line reads.

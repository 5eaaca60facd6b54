//! HotSpot's exported layout tables and frame stepping, over any memory.

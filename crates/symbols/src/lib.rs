//! Native address to function, file and line.

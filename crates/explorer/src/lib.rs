//! The explorer's server and pages, and the shareable report.

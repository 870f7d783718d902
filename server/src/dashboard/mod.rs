//! The dashboard's files, served from the binary or packed into a one-file report.

pub(crate) mod assets;
pub(crate) mod report;

//! What a run leaves behind: its result folder, and the report that people read.

pub mod report;
pub mod results;

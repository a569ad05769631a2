//! What every layer needs, and what knows nothing of tables.

pub mod error;
pub mod files;
pub mod interval;
pub mod memory;
pub mod progress;
pub mod text;
pub mod time;

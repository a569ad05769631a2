//! The commands that are built on runs, or that prepare them.

pub mod advise;
pub mod bench;
pub mod calibrate;
pub mod init;
pub mod inspect;
pub mod sweep;

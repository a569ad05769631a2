//! Tests of the `clustersim` command, as a user runs it.
//!
//! Each subject is a module of this one test binary, so that it is linked only once.

mod devices;
mod limits;
mod result_folder;
mod scenarios;
mod support;
mod terminal;

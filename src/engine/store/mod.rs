//! Where rows live: in a backend's pages while they are in use, and packed in RAM or on disk while
//! there is no room for them there.
//!
//! The rest of the program holds [`Rows`], which refer to stored rows through [`Lease`]s. A lease knows
//! where its rows are now: in a [`Slot`] of a backend's [`Arena`], in the [`SpillStore`], or in both.

mod arena;
mod packing;
mod rows;
mod spill;

pub use arena::{Arena, Slot};
pub use packing::{pack, unpack};
pub use rows::{Copies, Lease, Place, Rows, Span};
pub use spill::{SpillStore, map_memory};

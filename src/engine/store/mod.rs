//! Where rows live: in a backend's pages while they are in use, and packed in RAM or on disk while
//! there is no room for them there.

mod arena;
mod packing;
mod rows;
mod shelf;

pub use arena::{Arena, Slot};
pub use packing::{pack, unpack};
pub use rows::{Homes, Lease, Place, Rows, Span};
pub use shelf::{Shelf, map};

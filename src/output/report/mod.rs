//! How a run is shown: in the terminal, as a page and as Markdown.
//!
//! `document` lays the report out as blocks of plain text, tables and charts, which `html`,
//! `markdown` and `terminal` render. The other modules each write one part of it.

mod advice;
mod assumptions;
pub(crate) mod charts;
mod comparison;
mod decision;
mod device;
mod document;
mod grid;
mod headline;
mod html;
mod inputs;
mod layouts;
mod markdown;
mod sensitivity;
mod terminal;
mod verdict;

//! Lays out a program's uniforms and look-up tables in the one buffer that all kernels share.
//!
//! The buffer is counted in 32-bit words. The uniforms come first, at two words each, and the
//! tables follow end to end. `shaders/program.wgsl` reads it.

use std::collections::HashMap;

use super::context::WORD_BYTES;
use super::wgsl::Width;
use crate::expr::program::{Interval, Program, Table};

/// Tables are uploaded this many entries at a time, so that a large one is never narrowed whole.
const CHUNK_ENTRIES: usize = 1 << 20;

/// Where one table starts in the buffer, and how wide its entries are.
#[derive(Clone, Copy)]
pub struct TablePlace {
    pub first_word: usize,
    pub width: Width,
}

/// Where everything lies in the buffer.
pub struct TableLayout {
    /// How many uniforms there is room for.
    pub uniforms: usize,
    places: HashMap<Table, TablePlace>,
    words: usize,
}

impl TableLayout {
    pub fn new(program: &Program) -> Self {
        // A binding cannot be empty, so there is always room for one uniform.
        let uniforms = program.uniforms().max(1);

        let mut words = uniforms * Width::Wide.words();
        let mut places = HashMap::new();
        for (table, values) in program.tables() {
            let width = Width::of_range(Interval::of(values));
            places.insert(
                table,
                TablePlace {
                    first_word: words,
                    width,
                },
            );
            words += values.len() * width.words();
        }
        Self {
            uniforms,
            places,
            words,
        }
    }

    pub fn place(&self, table: Table) -> TablePlace {
        self.places[&table]
    }

    /// The size of the whole buffer.
    pub fn bytes(&self) -> u64 {
        WORD_BYTES * self.words as u64
    }

    /// Encodes all of the program's tables, a chunk at a time. `write` is given the position of
    /// each chunk's first word, and its words.
    pub fn write_chunks(&self, program: &Program, mut write: impl FnMut(usize, &[u32])) {
        for (table, values) in program.tables() {
            let TablePlace {
                mut first_word,
                width,
            } = self.place(table);
            for chunk in values.chunks(CHUNK_ENTRIES) {
                match width {
                    Width::Narrow => {
                        let narrowed: Vec<u32> = chunk.iter().map(|&value| value as u32).collect();
                        write(first_word, &narrowed);
                    }
                    Width::Wide => write(first_word, bytemuck::cast_slice(chunk)),
                }
                first_word += chunk.len() * width.words();
            }
        }
    }
}

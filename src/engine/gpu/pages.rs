//! The buffers that hold stored rows on the device, and copies between them and the host.

use std::collections::HashMap;

use wgpu::Buffer;

use super::context::{Context, Region};
use crate::Result;
use crate::engine::store::{Arena, Place, Slot, Span};

/// The backend's pages. A page is one buffer of rows, and a slot is the part of a page that one
/// piece takes. The arena decides where each slot lies, and this gives its pages their memory.
pub struct Pages {
    pub arena: Arena,
    /// The buffer of each open page, by the page's number in the arena.
    buffers: HashMap<usize, Buffer>,
    row_bytes: u64,
}

impl Pages {
    /// Starts with no pages. Each will hold `page_rows` rows, unless one slot needs more.
    pub fn new(page_rows: u64, row_bytes: u64) -> Self {
        Self {
            arena: Arena::new(page_rows),
            buffers: HashMap::new(),
            row_bytes,
        }
    }

    /// The buffer of an open page.
    pub fn buffer(&self, page: usize) -> Buffer {
        self.buffers[&page].clone()
    }

    /// The buffer to bind as the source of rows: their page, or a placeholder if they are fresh and
    /// so have none.
    pub fn source(&self, context: &Context, page: Option<usize>) -> Buffer {
        match page {
            Some(page) => self.buffer(page),
            None => context.placeholder("no source"),
        }
    }

    /// Takes a slot for each of these numbers of rows, and opens any new pages that they lie in.
    pub fn lend(&mut self, context: &Context, sizes: impl Iterator<Item = u64>) -> Vec<Slot> {
        let slots: Vec<Slot> = sizes.map(|size| self.arena.lend(size)).collect();
        for slot in &slots {
            let open = || context.zeroed_buffer(self.arena.size_of(slot.page) * self.row_bytes);
            self.buffers.entry(slot.page).or_insert_with(open);
        }
        slots
    }

    /// Frees a page's memory at once, without waiting for other handles to its buffer to be
    /// dropped.
    pub fn close(&mut self, page: usize) {
        if let Some(buffer) = self.buffers.remove(&page) {
            buffer.destroy();
        }
    }

    /// Copies stored spans to the host, and shows `take` the bytes of each.
    pub fn read(
        &self,
        context: &Context,
        spans: &[Span],
        take: impl FnOnce(Vec<&[u8]>),
    ) -> Result<()> {
        let region = |span: &Span| {
            let Place { page, range } = span.place();
            let bytes = range.start * self.row_bytes..range.end * self.row_bytes;
            Region {
                buffer: self.source(context, page),
                bytes,
            }
        };
        let regions: Vec<Region> = spans.iter().map(region).collect();

        let read_back = context.submit(context.encoder(), &regions);
        context.wait()?;
        read_back.read(take)
    }

    /// Takes a slot for each of these numbers of rows, and copies into it the bytes that `fill`
    /// writes for it on the host.
    pub fn write(
        &mut self,
        context: &Context,
        sizes: &[u64],
        fill: impl FnOnce(Vec<&mut [u8]>),
    ) -> Result<Vec<Slot>> {
        let lengths: Vec<usize> = sizes
            .iter()
            .map(|&rows| (rows * self.row_bytes) as usize)
            .collect();

        // The space is allocated as words, so that 64-bit lanes are aligned.
        let total_bytes: usize = lengths.iter().sum();
        let mut words = vec![0u64; total_bytes.div_ceil(size_of::<u64>())];
        fill(split_by_lengths(
            bytemuck::cast_slice_mut(&mut words),
            &lengths,
        ));

        let slots = self.lend(context, sizes.iter().copied());
        let filled = split_by_lengths(bytemuck::cast_slice_mut(&mut words), &lengths);
        for (slot, bytes) in slots.iter().zip(filled) {
            context.write(
                &self.buffers[&slot.page],
                slot.range.start * self.row_bytes,
                bytes,
            );
        }

        // wgpu holds a staging copy of every write until the next wait.
        context.submit(context.encoder(), &[]);
        context.wait()?;
        Ok(slots)
    }
}

/// Cuts consecutive parts of these lengths from the start of `bytes`.
fn split_by_lengths<'a>(mut bytes: &'a mut [u8], lengths: &[usize]) -> Vec<&'a mut [u8]> {
    let mut parts = Vec::with_capacity(lengths.len());
    for &length in lengths {
        let (part, rest) = bytes.split_at_mut(length);
        parts.push(part);
        bytes = rest;
    }
    parts
}

//! The buffers that hold stored rows on the device, and copies between them and the host.

use std::collections::HashMap;

use wgpu::Buffer;

use super::context::Context;
use super::read_back::Region;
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
    pub fn buffer(&self, page: usize) -> &Buffer {
        &self.buffers[&page]
    }

    /// Takes a slot for each of these numbers of rows, all in one page.
    pub fn lend_together(&mut self, context: &Context, sizes: &[u64]) -> Result<Vec<Slot>> {
        let slots = self.arena.lend_together(sizes);
        self.back(context, slots)
    }

    /// Gives memory to any pages that were opened for these slots. If the card refuses it, the slots are
    /// given back, and the pages that have none are closed again.
    fn back(&mut self, context: &Context, slots: Vec<Slot>) -> Result<Vec<Slot>> {
        let mut new_pages = self.arena.pages();
        new_pages.retain(|page| !self.buffers.contains_key(page));

        for (index, &page) in new_pages.iter().enumerate() {
            match context.zeroed_buffer(self.arena.size_of(page) * self.row_bytes) {
                Ok(buffer) => _ = self.buffers.insert(page, buffer),
                Err(refusal) => {
                    drop(slots);
                    for &unbacked in &new_pages[index..] {
                        self.arena.close(unbacked);
                    }
                    return Err(refusal);
                }
            }
        }
        Ok(slots)
    }

    /// Frees a page's memory at once, without waiting for other handles to its buffer to be
    /// dropped.
    pub fn close(&mut self, context: &Context, page: usize) {
        context.forget_bind_groups();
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
                buffer: self.buffer(page.expect("the rows are stored")).clone(),
                bytes,
            }
        };
        let regions: Vec<Region> = spans.iter().map(region).collect();

        let read_back = context.submit(context.encoder(), &regions);
        context.wait()?;
        context.read(read_back, take)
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

        let slots = sizes.iter().map(|&size| self.arena.lend(size)).collect();
        let slots = self.back(context, slots)?;
        let filled = split_by_lengths(bytemuck::cast_slice_mut(&mut words), &lengths);
        let mut encoder = context.encoder();
        for (slot, bytes) in slots.iter().zip(filled) {
            let offset = slot.range.start * self.row_bytes;
            context.copy_in(&mut encoder, self.buffer(slot.page), offset, bytes)?;
        }

        // The host's copies can be used again only after a wait.
        let read_back = context.submit(encoder, &[]);
        context.wait()?;
        context.read(read_back, |_: Vec<&[u8]>| ())?;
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

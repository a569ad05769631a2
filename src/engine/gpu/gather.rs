//! Runs `shaders/rows_gather.wgsl`, which lines up the rows of a batch of jobs for the sort.

use std::collections::{BTreeMap, HashMap};

use wgpu::{Buffer, CommandEncoder};

use super::context::{Context, DispatchSize};
use super::kernel::{Kernel, shaders};
use super::pages::Pages;
use super::stretch::{Stretch, stretches};
use crate::engine::Job;
use crate::engine::store::Place;

/// Copies stored rows, and generates fresh ones, into one buffer.
#[derive(Default)]
pub struct Gatherer {
    /// The kernels compiled so far, by whether they read stored rows.
    kernels: HashMap<bool, Kernel>,
}

impl Gatherer {
    /// Records the dispatches that put the rows of `jobs` end to end in `gathered`. Each dispatch
    /// reads from one page. Returns how many times in all they read or write a row.
    pub fn encode(
        &mut self,
        context: &Context,
        encoder: &mut CommandEncoder,
        pages: &Pages,
        jobs: &[Job],
        gathered: &Buffer,
    ) -> u64 {
        let mut by_page = BTreeMap::<Option<usize>, Vec<Stretch>>::new();
        let mut rows_written = 0;
        let mut rows_read = 0;
        for span in jobs.iter().flat_map(|job| job.rows.spans()) {
            let Place { page, range } = span.place();
            by_page
                .entry(page)
                .or_default()
                .extend(stretches(range, rows_written));
            rows_written += span.len();
            if page.is_some() {
                rows_read += span.len();
            }
        }

        for (page, stretches) in by_page {
            let source = pages.source(context, page);
            let kernel = self.kernel(context, page.is_some());
            for chunk in stretches.chunks(context.max_workgroups as usize) {
                let buffers = [&context.upload(chunk), &source, gathered];
                let size = DispatchSize::Workgroups(chunk.len() as u64);
                context.dispatch(encoder, kernel, &buffers, size);
            }
        }
        rows_read + rows_written
    }

    /// The kernel for stored rows or for fresh ones, compiled if this is its first use.
    fn kernel(&mut self, context: &Context, is_stored: bool) -> &Kernel {
        self.kernels.entry(is_stored).or_insert_with(|| {
            let source = format!("const STORED = {is_stored};\n{}", shaders!("rows_gather"));
            context.compiler.compile("rows_gather", &source)
        })
    }
}

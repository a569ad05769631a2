//! Runs the overlap-depth sweep of `shaders/depth_*.wgsl`.

use super::context::{Context, Size};
use super::kernel::{Kernel, shaders};
use super::tuning::{FAN_OUT, WORKGROUP};
use crate::Result;
use crate::engine::{Ends, Overlap};

pub struct Sweeper {
    mark: Kernel,
    reduce: Kernel,
    query: Kernel,
}

impl Sweeper {
    pub fn new(gpu: &Context) -> Self {
        Self {
            mark: gpu
                .compiler
                .kernel("depth_mark", shaders!("depth_tree", "depth_mark")),
            reduce: gpu
                .compiler
                .kernel("depth_reduce", shaders!("depth_tree", "depth_reduce")),
            query: gpu
                .compiler
                .kernel("depth_query", shaders!("depth_tree", "depth_query")),
        }
    }

    /// `page_rows` is the most intervals that one buffer takes.
    pub fn run(&self, gpu: &Context, intervals: &[Ends], page_rows: usize) -> Result<Vec<Overlap>> {
        let ends = 2 * intervals.len() as u64;
        let above = |&length: &u64| (length > 1).then(|| length.div_ceil(FAN_OUT));
        let levels: Vec<u64> = std::iter::successors(above(&ends), above).collect();
        let (openings, summaries) = (
            gpu.buffer(4 * ends.div_ceil(32)),
            gpu.buffer(8 * levels.iter().sum::<u64>()),
        );
        let pages: Vec<_> = intervals
            .chunks(page_rows)
            .map(|page| (gpu.upload(page), page.len() as u64))
            .collect();

        let mut encoder = gpu.encoder();
        let mut run = |kernel, threads: u64, own: &[&wgpu::Buffer]| {
            let buffers = [&[&openings, &summaries], own].concat();
            gpu.dispatch(
                &mut encoder,
                kernel,
                &buffers,
                Size::Workgroups(threads.div_ceil(WORKGROUP)),
            );
        };
        for (page, length) in &pages {
            run(&self.mark, *length, &[page]);
        }
        for (height, &length) in (0..).zip(&levels) {
            run(&self.reduce, length, &[&gpu.upload(&[ends as u32, height])]);
        }
        let (ends, mut results) = (gpu.upload(&[ends as u32]), Vec::new());
        for (page, length) in &pages {
            let overlaps = gpu.buffer(page.size());
            run(&self.query, *length, &[page, &ends, &overlaps]);
            results.push((overlaps, 0..page.size()));
        }
        let ticket = gpu.submit(encoder, &results);
        gpu.wait()?;
        ticket.open(|pages: Vec<&[Overlap]>| pages.concat())
    }
}

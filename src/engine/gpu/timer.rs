//! Times each dispatch with the GPU's own timestamps, and a plain copy to hold them against.

use std::cell::RefCell;

use indexmap::IndexMap;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use super::context::{Context, Size, Ticket};
use super::kernel::shaders;
use super::tuning::WORKGROUP;
use crate::Result;
use crate::engine::Profile;

const COPY: &str = "copy";

pub struct Timer {
    stamps: wgpu::QuerySet,
    seconds_per_tick: f64,
    /// The kernel and the two stamps of each dispatch since the last wait.
    pending: RefCell<Vec<(&'static str, Buffer)>>,
    seconds: RefCell<IndexMap<String, f64>>,
}

impl Timer {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let stamps = device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2,
        });
        let seconds_per_tick = f64::from(queue.get_timestamp_period()) * 1e-9;
        Self {
            stamps,
            seconds_per_tick,
            pending: RefCell::default(),
            seconds: RefCell::default(),
        }
    }

    pub fn writes(&self) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.stamps,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    /// Keeps the stamps of the pass that has just been recorded.
    pub fn note(&self, gpu: &Context, encoder: &mut CommandEncoder, kernel: &'static str) {
        let kept = gpu.create(16, BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC);
        encoder.resolve_query_set(&self.stamps, 0..2, &kept, 0);
        self.pending.borrow_mut().push((kernel, kept));
    }

    pub fn request(&self, gpu: &Context) -> Ticket {
        let pending = self.pending.borrow();
        let wanted: Vec<_> = pending
            .iter()
            .map(|(_, kept)| (kept.clone(), 0..16))
            .collect();
        gpu.submit(gpu.encoder(), &wanted)
    }

    pub fn collect(&self, ticket: &Ticket) -> Result<()> {
        ticket.open(|stamps: Vec<&[u64]>| {
            for ((kernel, _), stamps) in self.pending.take().into_iter().zip(stamps) {
                *self
                    .seconds
                    .borrow_mut()
                    .entry(kernel.to_owned())
                    .or_default() +=
                    stamps[1].saturating_sub(stamps[0]) as f64 * self.seconds_per_tick;
            }
        })
    }

    /// The best of a few copies of `bytes`, as bytes read and written a second.
    pub fn copy_rate(&self, gpu: &Context, bytes: u64) -> Result<f64> {
        let workgroups = (bytes / 16 / WORKGROUP).max(1);
        let (kernel, bytes) = (
            gpu.compiler.kernel(COPY, shaders!("copy")),
            16 * WORKGROUP * workgroups,
        );
        let buffers = [&gpu.buffer(bytes), &gpu.buffer(bytes)];
        (0..5).try_fold(0.0, |best, _| {
            let mut encoder = gpu.encoder();
            gpu.dispatch(
                &mut encoder,
                &kernel,
                &buffers,
                Size::Workgroups(workgroups),
            );
            gpu.submit(encoder, &[]);
            gpu.wait()?;
            let seconds = self
                .seconds
                .borrow_mut()
                .shift_remove(COPY)
                .unwrap_or_default();
            Ok(f64::max(best, 2.0 * bytes as f64 / seconds.max(1e-9)))
        })
    }

    pub fn profile(&self, copy_rate: f64, bytes_moved: u64) -> Profile {
        let mut kernel_seconds = self.seconds.borrow().clone();
        kernel_seconds.sort_by(|_, a, _, b| b.total_cmp(a));
        let moves_rows =
            |name: &str| name.starts_with("sort") || ["rows_gather", "rows_store"].contains(&name);
        let seconds: f64 = kernel_seconds
            .iter()
            .filter(|(name, _)| moves_rows(name))
            .map(|(_, seconds)| seconds)
            .sum();
        let share_of_copy_rate = bytes_moved as f64 / seconds.max(1e-9) / copy_rate;
        Profile {
            kernel_seconds,
            copy_rate,
            share_of_copy_rate,
        }
    }
}

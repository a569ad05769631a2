//! Times each dispatch with the GPU's timestamps, and times a plain copy to compare them with.

use std::cell::RefCell;

use indexmap::IndexMap;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use super::compiler::shaders;
use super::context::{Context, Counts, Dispatch, create_buffer};
use super::read_back::{ReadBack, Region};
use super::tuning::WORKGROUP;
use crate::Result;
use crate::engine::Profile;

/// A dispatch has a timestamp for its start and one for its end.
const STAMPS_PER_DISPATCH: u32 = 2;
/// Times are raised to this before they divide anything.
const MIN_SECONDS: f64 = 1e-9;

/// The name of the kernel in `shaders/copy.wgsl`.
const COPY_KERNEL: &str = "copy";
/// The bytes that each of its threads copies.
const COPY_BYTES_PER_THREAD: u64 = 16;
/// How often it is run to find its best rate.
const COPY_TRIALS: usize = 5;

/// A dispatch whose timestamps are still on the device.
struct UnreadDispatch {
    kernel: &'static str,
    timestamps: Buffer,
}

/// Finds the time that the device spends in each dispatch.
pub struct Timer {
    /// Where the device writes the timestamps of the dispatch that it is running.
    query_set: wgpu::QuerySet,
    seconds_per_tick: f64,
    /// The dispatches recorded since the last wait.
    unread: RefCell<Vec<UnreadDispatch>>,
}

impl Timer {
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let query_set = device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: STAMPS_PER_DISPATCH,
        });
        let nanoseconds_per_tick = f64::from(queue.get_timestamp_period());
        Self {
            query_set,
            seconds_per_tick: nanoseconds_per_tick * 1e-9,
            unread: RefCell::default(),
        }
    }

    /// The setting that makes a compute pass write its timestamps.
    pub fn timestamp_writes(&self) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.query_set,
            beginning_of_pass_write_index: Some(0),
            end_of_pass_write_index: Some(1),
        }
    }

    /// Records a copy of the timestamps of the pass just recorded, which the next would overwrite.
    pub fn save_timestamps(
        &self,
        context: &Context,
        encoder: &mut CommandEncoder,
        kernel: &'static str,
    ) {
        let bytes = u64::from(STAMPS_PER_DISPATCH) * size_of::<u64>() as u64;
        let usage = BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC;
        let timestamps = create_buffer(&context.device, bytes, usage);
        encoder.resolve_query_set(&self.query_set, 0..STAMPS_PER_DISPATCH, &timestamps, 0);
        self.unread
            .borrow_mut()
            .push(UnreadDispatch { kernel, timestamps });
    }

    /// Starts to copy all unread timestamps to the host, for [`Self::add_timings`].
    pub fn request_timestamps(&self, context: &Context) -> ReadBack {
        let unread = self.unread.borrow();
        let regions: Vec<Region> = unread
            .iter()
            .map(|dispatch| Region::whole(dispatch.timestamps.clone()))
            .collect();
        context.submit(context.encoder(), &regions)
    }

    /// Adds the time of each unread dispatch to its kernel's total, once the timestamps have
    /// arrived.
    pub fn add_timings(&self, timestamps: Vec<&[u64]>, totals: &mut IndexMap<String, f64>) {
        for (dispatch, stamps) in self.unread.take().into_iter().zip(timestamps) {
            let ticks = stamps[1].saturating_sub(stamps[0]);
            let total = totals.entry(dispatch.kernel.to_owned()).or_default();
            *total += ticks as f64 * self.seconds_per_tick;
        }
    }
}

/// Copies about `bytes` a few times, and gives the best rate in bytes read and written a second. The
/// context must have a timer, and have done nothing else.
pub fn copy_rate(context: &Context, bytes: u64) -> Result<f64> {
    let workgroup_bytes = COPY_BYTES_PER_THREAD * WORKGROUP;
    let workgroups = (bytes / workgroup_bytes).max(1);
    let copied_bytes = workgroups * workgroup_bytes;
    let kernel = context.compiler.compile(COPY_KERNEL, shaders!("copy"));
    let source = context.zeroed_buffer(copied_bytes)?;
    let destination = context.zeroed_buffer(copied_bytes)?;

    let mut best_rate: f64 = 0.0;
    for _ in 0..COPY_TRIALS {
        let mut encoder = context.encoder();
        let copy = Dispatch::with_buffers(context, &kernel, &[&source, &destination], workgroups);
        context.dispatch_all(&mut encoder, [copy]);
        context.submit(encoder, &[]);
        context.wait()?;

        // The counts are taken away, so that the copy is no part of the profile.
        let seconds = context.counts.take().kernel_seconds[COPY_KERNEL];
        best_rate = best_rate.max(2.0 * copied_bytes as f64 / seconds.max(MIN_SECONDS));
    }
    Ok(best_rate)
}

/// The times so far, beside the rate of a plain copy.
pub fn profile(counts: &Counts, copy_rate: f64) -> Profile {
    let mut kernel_seconds = counts.kernel_seconds.clone();
    kernel_seconds.sort_by(|_, a, _, b| b.total_cmp(a));

    let row_seconds: f64 = kernel_seconds
        .iter()
        .filter(|(kernel, _)| touches_rows(kernel))
        .map(|(_, seconds)| seconds)
        .sum();
    let row_rate = counts.bytes_moved as f64 / row_seconds.max(MIN_SECONDS);
    Profile {
        kernel_seconds,
        copy_rate,
        share_of_copy_rate: row_rate / copy_rate,
    }
}

/// Whether the kernel of this name gathers, sorts or measures rows.
fn touches_rows(kernel: &str) -> bool {
    kernel.starts_with("sort") || kernel.starts_with("rows")
}

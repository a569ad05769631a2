//! Copies parts of the device's buffers to the host, through buffers that are used again and again.

use std::ops::Range;

use bytemuck::Pod;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

use super::context::create_buffer;
use super::failures::device_lost;
use crate::Result;

/// Each region starts at a multiple of this, so that it can be read as 64-bit values.
const ALIGNMENT: usize = 8;
/// The least size of a staging buffer, which serves any small round.
const MIN_STAGING_BYTES: u64 = 1 << 16;
/// A larger staging buffer than this is not kept.
const MAX_KEPT_BYTES: u64 = 1 << 24;

/// Some bytes of a buffer on the device.
#[derive(Clone)]
pub struct Region {
    pub buffer: Buffer,
    pub bytes: Range<u64>,
}

impl Region {
    /// All of `buffer`.
    pub fn whole(buffer: Buffer) -> Self {
        Self {
            bytes: 0..buffer.size(),
            buffer,
        }
    }
}

/// Copies of some regions that are on their way to the host.
pub struct ReadBack {
    /// The buffer that the host can map.
    staging: Buffer,
    /// Where each region lies in it.
    places: Vec<Range<usize>>,
    mapped_bytes: u64,
}

/// The staging buffers that are not in use.
#[derive(Default)]
pub struct StagingPool {
    spare: Vec<Buffer>,
}

impl StagingPool {
    /// Records a copy of `regions` to the host.
    pub fn request(
        &mut self,
        device: &wgpu::Device,
        encoder: &mut CommandEncoder,
        regions: &[Region],
    ) -> ReadBack {
        let mut places = Vec::new();
        let mut end: usize = 0;
        for region in regions {
            let start = end.next_multiple_of(ALIGNMENT);
            end = start + (region.bytes.end - region.bytes.start) as usize;
            places.push(start..end);
        }

        // The staging buffer is mapped even if nothing is wanted, and a mapping cannot be empty.
        let mapped_bytes = end.max(ALIGNMENT) as u64;
        let staging = self.take(device, mapped_bytes);
        for (region, place) in regions.iter().zip(&places) {
            if !place.is_empty() {
                encoder.copy_buffer_to_buffer(
                    &region.buffer,
                    region.bytes.start,
                    &staging,
                    place.start as u64,
                    place.len() as u64,
                );
            }
        }

        // If the mapping fails, reading it does too, so the callback has nothing to do.
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, ..mapped_bytes, |_| {});
        ReadBack {
            staging,
            places,
            mapped_bytes,
        }
    }

    /// Gives a staging buffer of at least `bytes`. A spare one that is too small is dropped, so the
    /// pool never has more than were in use at once.
    fn take(&mut self, device: &wgpu::Device, bytes: u64) -> Buffer {
        let spare = self.spare.pop().filter(|buffer| buffer.size() >= bytes);
        spare.unwrap_or_else(|| {
            let roomy = bytes.next_power_of_two();
            let size = roomy.clamp(MIN_STAGING_BYTES, MAX_KEPT_BYTES).max(bytes);
            create_buffer(
                device,
                size,
                BufferUsages::MAP_READ | BufferUsages::COPY_DST,
            )
        })
    }

    /// Shows `take` the contents of each region of a read-back that has arrived.
    pub fn read<Item: Pod, T>(
        &mut self,
        read_back: ReadBack,
        take: impl FnOnce(Vec<&[Item]>) -> T,
    ) -> Result<T> {
        let ReadBack {
            staging,
            places,
            mapped_bytes,
        } = read_back;
        let bytes = staging
            .get_mapped_range(..mapped_bytes)
            .map_err(|_| device_lost())?;
        let regions = places
            .into_iter()
            .map(|place| bytemuck::cast_slice(&bytes[place]));
        let taken = take(regions.collect());

        drop(bytes);
        staging.unmap();
        if staging.size() <= MAX_KEPT_BYTES {
            self.spare.push(staging);
        }
        Ok(taken)
    }
}

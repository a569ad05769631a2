//! Compresses stored rows, for spilling and for checkpoints.
//!
//! A row is one or more integers, called lanes. Rows are packed in blocks of 256, and a block one lane
//! after another. A lane is written as its least value, in 8 bytes, and then the amounts by which the
//! rows exceed that. Those go 32 bits at a time, low bits first: a byte says how many of the 32 are in
//! use, and that many bits follow for each row.

use bitpacking::{BitPacker, BitPacker8x};

use crate::engine::RowFormat;
use crate::expr::program::lanes::{Lane, extremes, vectorised};

const BLOCK_ROWS: usize = BitPacker8x::BLOCK_LEN;
/// The bit packer takes values of this many bits, so a wide lane goes in two parts.
const PART_BITS: usize = 32;
/// Whole blocks that do not compress at all grow by less than one byte in this many.
const BYTES_PER_OVERHEAD_BYTE: usize = 64;

/// Packs `rows`, which are the bytes that a backend stores for rows of this `format`.
pub fn pack(rows: &[u8], format: RowFormat) -> Vec<u8> {
    let mut packed = Vec::with_capacity(rows.len() + rows.len() / BYTES_PER_OVERHEAD_BYTE);
    pack_into(&mut packed, rows, format);
    packed
}

vectorised! {
    /// Appends what [`pack`] gives to `packed`.
    fn pack_into(packed: &mut Vec<u8>, rows: &[u8], format: RowFormat) {
        match format {
            RowFormat::Narrow => pack_lanes::<u32>(packed, bytemuck::cast_slice(rows), 1),
            // A constant number of lanes lets the compiler copy whole vectors.
            RowFormat::Wide(1) => pack_lanes::<i64>(packed, bytemuck::cast_slice(rows), 1),
            RowFormat::Wide(lanes) => pack_lanes::<i64>(packed, bytemuck::cast_slice(rows), lanes),
        }
    }
}

vectorised! {
    /// Undoes [`pack`]. The packed bytes do not say how many rows they hold, so `rows` must have the
    /// length that was packed.
    pub fn unpack(packed: &[u8], format: RowFormat, rows: &mut [u8]) {
        match format {
            RowFormat::Narrow => unpack_lanes::<u32>(packed, bytemuck::cast_slice_mut(rows), 1),
            RowFormat::Wide(1) => unpack_lanes::<i64>(packed, bytemuck::cast_slice_mut(rows), 1),
            RowFormat::Wide(lanes) => {
                unpack_lanes::<i64>(packed, bytemuck::cast_slice_mut(rows), lanes)
            }
        }
    }
}

/// Packs rows that lie end to end, with `lanes` values each, onto the end of `packed`.
#[inline(always)]
fn pack_lanes<T: Lane>(packed: &mut Vec<u8>, rows: &[T], lanes: usize) {
    let packer = BitPacker8x::new();
    let mut buffer = [0; BLOCK_ROWS * size_of::<u32>()];

    for block in rows.chunks(BLOCK_ROWS * lanes) {
        for lane in 0..lanes {
            // A short block is filled up with its first row, which widens no range.
            let mut values = [block[lane]; BLOCK_ROWS];
            for (value, row) in values.iter_mut().zip(block.chunks_exact(lanes)) {
                *value = row[lane];
            }

            let (least, _) = extremes(&values);
            packed.extend(least.to_le_bytes());

            for shift in (0..8 * size_of::<T>() as u32).step_by(PART_BITS) {
                let parts = values.map(|value| value.steps_above(T::wrap(least), shift));
                let bits = packer.num_bits(&parts);
                let length = packer.compress(&parts, &mut buffer, bits);
                packed.push(bits);
                packed.extend_from_slice(&buffer[..length]);
            }
        }
    }
}

/// Undoes [`pack_lanes`], until `rows` is full.
#[inline(always)]
fn unpack_lanes<T: Lane>(mut packed: &[u8], rows: &mut [T], lanes: usize) {
    let packer = BitPacker8x::new();
    let mut parts = [0; BLOCK_ROWS];

    for block in rows.chunks_mut(BLOCK_ROWS * lanes) {
        for lane in 0..lanes {
            let (least, rest) = packed
                .split_first_chunk()
                .expect("a lane starts with its least");
            let mut values = [i64::from_le_bytes(*least); BLOCK_ROWS];
            packed = rest;

            for shift in (0..8 * size_of::<T>()).step_by(PART_BITS) {
                let bits = packed[0];
                let length = packer.decompress(&packed[1..], &mut parts, bits);
                packed = &packed[1 + length..];

                for (value, &part) in values.iter_mut().zip(&parts) {
                    *value = value.wrapping_add(i64::from(part) << shift);
                }
            }

            for (row, &value) in block.chunks_exact_mut(lanes).zip(&values) {
                row[lane] = T::wrap(value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FORMATS: &[RowFormat] = &[RowFormat::Narrow, RowFormat::Wide(1), RowFormat::Wide(4)];

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn rows_come_back_as_they_were(
            format in prop::sample::select(FORMATS),
            noise in prop::collection::vec(any::<[i64; 4]>(), 1..600),
            base in any::<i64>(),
            shift in 0..64,
        ) {
            // The values lie around any base, and differ in any number of bits.
            let near_base = |noise: &i64| base.wrapping_add(noise >> shift);
            let rows: Vec<i64> = noise.iter().flatten().map(near_base).collect();

            let packed = pack(bytemuck::cast_slice(&rows), format);
            let mut unpacked = vec![0i64; rows.len()];
            unpack(&packed, format, bytemuck::cast_slice_mut(&mut unpacked));
            prop_assert_eq!(unpacked, rows);
        }
    }

    #[test]
    fn ids_take_only_the_bits_in_which_neighbours_differ() {
        let ids: Vec<i64> = (0..25_600)
            .map(|index| 9_000_000_000 + 16 * index)
            .collect();
        let packed = pack(bytemuck::cast_slice(&ids), RowFormat::Wide(1));

        // Each of the 100 blocks has its least value, two widths, and twelve bits an id.
        assert_eq!(packed.len(), 100 * (10 + 384));
    }
}

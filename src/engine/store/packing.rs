//! Packs rows a block at a time: each lane as its least value, and the bits by which the rest exceed it.

use bitpacking::{BitPacker, BitPacker8x};

use crate::engine::RowFormat;
use crate::expr::program::lanes::{Lane, extremes, vectorised};

const BLOCK: usize = BitPacker8x::BLOCK_LEN;

/// `rows` are as a backend stores them.
pub fn pack(rows: &[u8], format: RowFormat) -> Vec<u8> {
    let mut packed = Vec::with_capacity(rows.len() + rows.len() / 64);
    pack_into(&mut packed, rows, format);
    packed
}

vectorised! {
fn pack_into(packed: &mut Vec<u8>, rows: &[u8], format: RowFormat) {
    match format {
        RowFormat::Narrow => pack_lanes::<u32>(packed, bytemuck::cast_slice(rows), 1),
        RowFormat::Wide(1) => pack_lanes::<i64>(packed, bytemuck::cast_slice(rows), 1),
        RowFormat::Wide(lanes) => pack_lanes::<i64>(packed, bytemuck::cast_slice(rows), lanes),
    }
}
}

vectorised! {
pub fn unpack(packed: &[u8], format: RowFormat, rows: &mut [u8]) {
    match format {
        RowFormat::Narrow => unpack_lanes::<u32>(packed, bytemuck::cast_slice_mut(rows), 1),
        RowFormat::Wide(1) => unpack_lanes::<i64>(packed, bytemuck::cast_slice_mut(rows), 1),
        RowFormat::Wide(lanes) => unpack_lanes::<i64>(packed, bytemuck::cast_slice_mut(rows), lanes),
    }
}
}

#[inline(always)]
fn pack_lanes<T: Lane>(packed: &mut Vec<u8>, rows: &[T], lanes: usize) {
    let (packer, mut bytes) = (BitPacker8x::new(), [0; 4 * BLOCK]);
    for block in rows.chunks(BLOCK * lanes) {
        for lane in 0..lanes {
            let mut values = [block[lane]; BLOCK];
            values
                .iter_mut()
                .zip(block.chunks_exact(lanes))
                .for_each(|(to, row)| *to = row[lane]);
            let (least, _) = extremes(&values);
            packed.extend(least.to_le_bytes());
            // The packer takes 32 bits, so a wide lane goes in two halves.
            for shift in (0..8 * size_of::<T>() as u32).step_by(32) {
                let half = values.map(|value| value.steps_above(T::wrap(least), shift));
                let bits = packer.num_bits(&half);
                let length = packer.compress(&half, &mut bytes, bits);
                packed.push(bits);
                packed.extend_from_slice(&bytes[..length]);
            }
        }
    }
}

#[inline(always)]
fn unpack_lanes<T: Lane>(mut packed: &[u8], rows: &mut [T], lanes: usize) {
    let (packer, mut half) = (BitPacker8x::new(), [0; BLOCK]);
    for block in rows.chunks_mut(BLOCK * lanes) {
        for lane in 0..lanes {
            let (least, rest) = packed
                .split_first_chunk()
                .expect("a lane starts with its least");
            let mut values = [i64::from_le_bytes(*least); BLOCK];
            packed = rest;
            for shift in (0..8 * size_of::<T>()).step_by(32) {
                packed = &packed[1 + packer.decompress(&packed[1..], &mut half, packed[0])..];
                for (value, &half) in values.iter_mut().zip(&half) {
                    *value = value.wrapping_add(i64::from(half) << shift);
                }
            }
            let rows = block.chunks_exact_mut(lanes);
            rows.zip(values)
                .for_each(|(row, value)| row[lane] = T::wrap(value));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn rows_come_back_as_they_were(
            format in prop::sample::select(&[RowFormat::Narrow, RowFormat::Wide(1), RowFormat::Wide(4)][..]),
            (values, base, shift) in (prop::collection::vec(any::<[i64; 4]>(), 1..600), any::<i64>(), 0..64),
        ) {
            let rows: Vec<i64> = values.iter().flatten().map(|value| base.wrapping_add(value >> shift)).collect();
            let mut back = vec![0i64; rows.len()];
            unpack(&pack(bytemuck::cast_slice(&rows), format), format, bytemuck::cast_slice_mut(&mut back));
            prop_assert_eq!(back, rows);
        }
    }

    #[test]
    fn ids_take_only_the_bits_in_which_neighbours_differ() {
        let ids: Vec<i64> = (0..25_600).map(|at| 9_000_000_000 + 16 * at).collect();
        // Each block has its least, two widths, and twelve bits an id.
        assert_eq!(
            pack(bytemuck::cast_slice(&ids), RowFormat::Wide(1)).len(),
            100 * (10 + 384)
        );
    }
}

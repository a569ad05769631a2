// What the stages of a sort share.
//
// The sort deals rows into pieces, and leaves the rows within each piece in any order. A batch of
// jobs lies end to end in one buffer, and these terms describe it:
//   cut      A position at which a piece ends.
//   segment  A run of rows that still has a cut inside it. At first, each job is one.
//   tile     Up to TILE_ROWS rows of a segment, for one workgroup to count or scatter.
//   word     One of the 64-bit values that make up a row's key.
//   digit    A map from a segment's keys to a few thousand bins, which keeps their order.
//
// Each level plans a digit for every segment, counts its rows by bin, scans the counts into
// positions and scatters the rows there. The bins that straddle a cut are the next level's
// segments. Nothing waits on another workgroup or on the host.
//
// src/engine/gpu/sort.rs generates these:
//   KEY_WORDS    The length of a key.
//   key_of(row)  Gives every word of a row's key.
//   bin_of(row)  Gives a row's bin before `scaled`, by calling place_* on each word in turn.

// The segments or the tiles that a stage is to work through, with a workgroup for each.
struct Queue {
    // The size of that dispatch, which the GPU reads from here.
    dispatch: vec3u,
    length: u32,
    items: array<Work>,
}

// A segment, or a tile of one.
struct Work {
    start: u32,
    rows: u32,
    // Where the segment starts, which is also how it is known.
    segment: u32,
    padding: u32,
}

// The part of a digit that comes from one word of the key.
struct Field {
    // The least and the greatest value that the word had in the sample.
    low: i64,
    high: i64,
    // How many low bits are dropped from a value's distance above `low`, to give its step.
    shift: u32,
    // How many bins the later fields divide each step into.
    span: u32,
}

// A row's bin is a number in mixed radix, with a place for each field.
struct Digit {
    fields: array<Field, KEY_WORDS>,
    // How many of the fields are in use, from the first on.
    used: u32,
    bins: u32,
    // The cuts inside the segment are those from `first_cut` up to, but not including, `end_cut`.
    first_cut: u32,
    end_cut: u32,
    // If the fields' bins are merged on a log scale, the bits that tell apart those of one
    // doubling. Otherwise it is zero.
    log_bits: u32,
}

// This bit is set in a bin's route if the bin straddles a cut.
const STRADDLES = 0x80000000u;

// A log scale covers OCTAVES doublings, from two to the power of LOG_FLOOR up.
const OCTAVES = 16u;
const LOG_FLOOR = 14u;

// The digit of the segment that this thread is working on.
var<private> digit: Digit;

// The bin that is used for one that the fields gave. It differs only on a log scale, where it is
// made like a float: from the position of the top bit, and the `log_bits` bits below that.
fn scaled(bin: u32) -> u32 {
    if digit.log_bits == 0u {
        return bin;
    }
    let value = bin + (1u << LOG_FLOOR);
    let top_bit = firstLeadingBit(value);
    return ((top_bit - LOG_FLOOR - 1u) << digit.log_bits) + (value >> (top_bit - digit.log_bits));
}

// Where the digit of the segment that starts at `segment` is kept. Only segments of more than
// WORKGROUP rows have a digit, and they do not overlap, so no two get the same index.
fn digit_index(segment: u32) -> u32 {
    return segment / WORKGROUP;
}

// Where the counts and the routes of that segment's bins start. It has at most one bin for every
// ROWS_PER_BIN rows, so they end before those of the next segment.
fn first_bin(segment: u32) -> u32 {
    return segment / ROWS_PER_BIN;
}

// Adds one word's part to `bin`, and returns whether the value lies outside the sampled range. Such
// a value joins the nearest bin, and the later words of its key do not matter.
fn place_wide(value: i64, field: Field, bin: ptr<function, u32>) -> bool {
    let steps = u64(min(max(value, field.low), field.high) - field.low) >> field.shift;
    *bin += u32(steps) * field.span + select(0u, field.span - 1u, value > field.high);
    return value < field.low || value > field.high;
}

// Does the same in 32-bit arithmetic, for a word that always fits it.
fn place_narrow(value: u32, field: Field, bin: ptr<function, u32>) -> bool {
    let low = u32(field.low);
    let high = u32(field.high);
    let steps = (min(max(value, low), high) - low) >> field.shift;
    *bin += steps * field.span + select(0u, field.span - 1u, value > high);
    return value < low || value > high;
}

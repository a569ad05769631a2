// A digit maps the keys of a segment, which is some rows to sort, to a few thousand bins in the
// same order. A key is a list of 64-bit values, its words. sort_plan.wgsl makes the digit.
//
// src/engine/gpu/sort.rs generates these:
//   KEY_WORDS    The length of a key.
//   key_of(row)  Gives every word of a row's key.
//   bin_of(row)  Gives a row's bin before `scaled`, by calling place_* on each word in turn.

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
    // If the fields' bins are merged on a log scale, the bits that tell apart those of one
    // doubling. Otherwise it is zero.
    log_bits: u32,
}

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

// How far `high` lies above `low`. A signed subtraction could overflow, which HLSL leaves undefined.
fn rise(low: i64, high: i64) -> u64 {
    return u64(high) - u64(low);
}

// Adds one word's part to `bin`, and returns whether the value lies outside the sampled range. Such
// a value joins the nearest bin, and the later words of its key do not matter.
fn place_wide(value: i64, field: Field, bin: ptr<function, u32>) -> bool {
    let steps = rise(field.low, min(max(value, field.low), field.high)) >> field.shift;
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

// A digit maps the keys of a segment, which is some rows to sort, to a few thousand bins in the
// same order. A key is a list of 64-bit values, its words. sort_plan.wgsl makes the digit.
//
// src/engine/gpu/sort.rs generates these:
//   KEY_WORDS           The length of a key.
//   key_of(row)         Gives every word of a row's key.
//   first_step_of(row)  Gives the step of the key's first word alone.
//   bin_of(row)         Gives a row's bin before `scaled`, by calling place_* on each word in turn.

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

// The bins of a handful of rows. Its branches go the same way in every thread.
fn bins_of(rows: Handful) -> vec4u {
    var bins = vec4u();
    if digit.used == 1u {
        for (var held = 0u; held < HANDFUL; held++) {
            bins[held] = first_step_of(rows[held]);
        }
    } else {
        for (var held = 0u; held < HANDFUL; held++) {
            bins[held] = bin_of(rows[held]);
        }
    }
    return scaled(bins);
}

// The bins that are used for those that the fields gave. They differ only on a log scale, where each
// is made like a float: from the position of the top bit, and the `log_bits` bits below that.
fn scaled(bins: vec4u) -> vec4u {
    if digit.log_bits == 0u {
        return bins;
    }
    let values = bins + (1u << LOG_FLOOR);
    let top_bits = firstLeadingBit(values);
    let octaves = top_bits - LOG_FLOOR - 1u;
    return (octaves << vec4u(digit.log_bits)) + (values >> (top_bits - digit.log_bits));
}

// How far `high` lies above `low`. A signed subtraction could overflow, which HLSL leaves undefined.
fn rise(low: i64, high: i64) -> u64 {
    return u64(high) - u64(low);
}

// A value's step in a field. One outside the sampled range takes the nearest.
fn step_wide(value: i64, field: Field) -> u32 {
    return u32(rise(field.low, min(max(value, field.low), field.high)) >> field.shift);
}

// The same in 32-bit arithmetic, for a word that always fits it.
fn step_narrow(value: u32, field: Field) -> u32 {
    let low = u32(field.low);
    return (min(max(value, low), u32(field.high)) - low) >> field.shift;
}

// A bin, as far as the words so far decide it.
struct Placing {
    bin: u32,
    // Whether one of them lay outside its sampled range. The row then joins the nearest bin, and its
    // later words do not matter.
    is_settled: bool,
}

// Adds one word's part to a placing.
fn place_wide(so_far: Placing, value: i64, field: Field) -> Placing {
    let is_below = value < field.low;
    let is_above = value > field.high;
    return place(so_far, step_wide(value, field), field.span, is_below, is_above);
}

fn place_narrow(so_far: Placing, value: u32, field: Field) -> Placing {
    let is_below = value < u32(field.low);
    let is_above = value > u32(field.high);
    return place(so_far, step_narrow(value, field), field.span, is_below, is_above);
}

fn place(so_far: Placing, steps: u32, span: u32, is_below: bool, is_above: bool) -> Placing {
    let part = steps * span + select(0u, span - 1u, is_above);
    let bin = so_far.bin + select(part, 0u, so_far.is_settled);
    return Placing(bin, so_far.is_settled | is_below | is_above);
}

// What the stages of a sort share.
//
// A segment is a stretch of the batch that still has a cut in it. Each level plans a digit for
// every segment, counts its rows by bin, scans the counts and scatters the rows. The bins that
// straddle a cut are the next level's segments. Nothing waits on another workgroup or on the host.
//
// Generated: KEY_WORDS; key_of(row); and bin_of(row), which calls place_* on each word in turn.

// A queue's first three words are the size of the dispatch that works through it.
struct Queue {
    dispatch: vec3u,
    length: u32,
    items: array<Work>,
}

// A segment, or a tile of the segment that begins at `segment`.
struct Work {
    start: u32,
    rows: u32,
    segment: u32,
    padding: u32,
}

struct Field {
    low: i64,
    high: i64,
    shift: u32,
    // The bins that the later fields divide each of this one's into.
    span: u32,
}

struct Digit {
    fields: array<Field, KEY_WORDS>,
    used: u32,
    bins: u32,
    first_cut: u32,
    end_cut: u32,
    // If the fields' bins are merged on a log scale, the bits that tell apart those of one doubling.
    log_bits: u32,
}

// Set in a bin's route when it straddles a cut.
const STRADDLES = 0x80000000u;

// A log scale covers this many doublings, from two to the power of this up.
const OCTAVES = 16u;
const LOG_FLOOR = 14u;

var<private> digit: Digit;

fn scaled(bin: u32) -> u32 {
    if digit.log_bits == 0u {
        return bin;
    }
    let value = bin + (1u << LOG_FLOOR);
    let top = firstLeadingBit(value);
    return ((top - LOG_FLOOR - 1u) << digit.log_bits) + (value >> (top - digit.log_bits));
}

// Segments do not overlap and are long, so their position gives each a place of its own.
fn digit_slot(segment: u32) -> u32 {
    return segment / WORKGROUP;
}

fn first_bin(segment: u32) -> u32 {
    return segment / ROWS_PER_BIN;
}

// A value outside the sampled range joins the nearest bin, and its later words do not matter.
fn place_wide(value: i64, field: Field, bin: ptr<function, u32>) -> bool {
    let steps = u64(min(max(value, field.low), field.high) - field.low) >> field.shift;
    *bin += u32(steps) * field.span + select(0u, field.span - 1u, value > field.high);
    return value < field.low || value > field.high;
}

fn place_narrow(value: u32, field: Field, bin: ptr<function, u32>) -> bool {
    let low = u32(field.low);
    let high = u32(field.high);
    let steps = (min(max(value, low), high) - low) >> field.shift;
    *bin += steps * field.span + select(0u, field.span - 1u, value > high);
    return value < low || value > high;
}

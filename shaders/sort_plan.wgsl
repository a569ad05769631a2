// The first stage of a sort's level, with a workgroup for each segment. It follows sort_digit.wgsl,
// which defines the terms, and sort_queue.wgsl.
//
// A short segment, of at most a row for each thread, is finished here: each row is ranked against
// all the others and written to its place. For a long one each thread samples a row. Thread 0 plans
// a digit from that sample, and the segment is queued as tiles. The two cases share one path,
// because every thread must reach the same barriers.

@group(0) @binding(4) var<storage, read> unsorted: array<Row>;
@group(0) @binding(5) var<storage, read_write> sorted: array<Row>;
@group(0) @binding(6) var<storage, read_write> digits: array<Digit>;
// The rows in each bin, which this stage clears for the next to count.
@group(0) @binding(7) var<storage, read_write> counts: array<u32>;

// A log scale is used only if there is room for this many bins in each doubling.
const MIN_BINS_PER_OCTAVE = 16u;
// A sample is crowded if most of it lies in the lowest of this many equal parts of its range.
const CROWDING_PARTS = 16lu;

// For each thread's row, the word of its key that is being looked at.
var<workgroup> values: array<i64, WORKGROUP>;
// For each thread's row in a short segment, its rank by the words before that one.
var<workgroup> ranks: array<u32, WORKGROUP>;
// What thread 0 tells the others: where the segment's tiles go in the queue, and its number of
// bins.
var<workgroup> first_tile: u32;
var<workgroup> bins_in_use: u32;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    keep_tables_bound();

    if group_index(thread) >= segments.length {
        return;
    }
    let segment = segments.items[group_index(thread)];
    let local = thread.local;
    let is_short = segment.rows <= WORKGROUP;

    // In a short segment, spare threads take the last row again.
    let offset = select(sample_offset(segment, local), min(local, segment.rows - 1u), is_short);
    let row = unsorted[segment.start + offset];
    var key = key_of(row);

    // The room is the factor by which the digit's bins may still grow. Only the planner has any.
    var room = 0u;
    if local == 0u && !is_short {
        room = start_digit(segment);
    }

    // Each word of the key in turn refines the ranks, or adds a field to the digit.
    var rank = 0u;
    for (var word = 0u; word < KEY_WORDS; word++) {
        values[local] = key[word];
        ranks[local] = rank;
        workgroupBarrier();
        if is_short && local < segment.rows {
            rank = refine_rank(rank, key[word], segment.rows);
        } else if room >= 2u {
            room = add_field(room);
        }
        workgroupBarrier();
    }

    let tile_count = select((segment.rows + TILE_ROWS - 1u) / TILE_ROWS, 0u, is_short);
    if is_short && local < segment.rows {
        sorted[segment.start + rank] = row;
    } else if local == 0u {
        digit.bins = scaled(digit.bins - 1u) + 1u;
        digits[digit_index(segment.start)] = digit;
        first_tile = reserve(tile_count);
    }
    if local == 0u {
        bins_in_use = digit.bins;
    }
    workgroupBarrier();

    // All threads clear the counts and queue the tiles. A short segment has neither.
    for (var bin = local; bin < bins_in_use; bin += WORKGROUP) {
        counts[first_bin(segment.start) + bin] = 0u;
    }
    for (var tile = local; tile < tile_count; tile += WORKGROUP) {
        let skipped = tile * TILE_ROWS;
        let rows = min(TILE_ROWS, segment.rows - skipped);
        queued.items[first_tile + tile] = Work(segment.start + skipped, rows, segment.start, 0u);
    }
}

// Which row of a long segment a thread samples. Each has an equal part of the segment, and takes a
// row of it at random.
fn sample_offset(segment: Work, local: u32) -> u32 {
    let jitter = mul_high32(hash32(0lu, i64(segment.start + local)), segment.rows);
    return u32((u64(local) * u64(segment.rows) + u64(jitter)) / u64(WORKGROUP));
}

// Starts `digit` with the segment's cuts and one bin, and returns the most bins that it may have.
fn start_digit(segment: Work) -> u32 {
    digit.first_cut = cut_after(segment.start, 0u, arrayLength(&cuts));
    digit.end_cut = cut_after(segment.start + segment.rows - 1u, 0u, arrayLength(&cuts));
    digit.bins = 1u;

    // The pieces are capped first, so that the product cannot overflow.
    let pieces = digit.end_cut - digit.first_cut + 1u;
    let wanted = min(pieces, MAX_BINS) * BINS_PER_CUT;
    return min(min(wanted, MAX_BINS), segment.rows / ROWS_PER_BIN);
}

// How many of a short segment's rows come before one that has `rank` by the earlier words of the
// key, and `value` for this word.
fn refine_rank(rank: u32, value: i64, rows: u32) -> u32 {
    var before = 0u;
    for (var other = 0u; other < rows; other++) {
        let other_rank = ranks[other];
        before += u32((other_rank < rank) | ((other_rank == rank) & (values[other] < value)));
    }
    return before;
}

// How many of the sampled values are less than `value`.
fn samples_below(value: i64) -> u32 {
    var below = 0u;
    for (var other = 0u; other < WORKGROUP; other++) {
        below += u32(values[other] < value);
    }
    return below;
}

// Adds a field to `digit` for the word in `values`, with as many of the offered steps as it can
// use. Returns the room that is left for later words.
fn add_field(offered: u32) -> u32 {
    var low = values[0];
    var high = low;
    for (var other = 1u; other < WORKGROUP; other++) {
        low = min(low, values[other]);
        high = max(high, values[other]);
    }
    let width = u64(high - low);

    // A power law crowds the low end. It is spread out again by the logarithm of a fine digit.
    var room = offered;
    let may_use_log = digit.bins == 1u && room >= MIN_BINS_PER_OCTAVE * OCTAVES;
    if may_use_log && samples_below(low + i64(width / CROWDING_PARTS)) > WORKGROUP / 2u {
        digit.log_bits = firstLeadingBit(room / OCTAVES);
        room = 1u << (LOG_FLOOR + OCTAVES - 1u);
    }

    // Low bits are dropped until the sampled range fits the room.
    var shift = 0u;
    while (width >> shift) >= u64(room) {
        shift++;
    }
    let steps = u32(width >> shift) + 1u;

    for (var earlier = 0u; earlier < digit.used; earlier++) {
        digit.fields[earlier].span *= steps;
    }
    digit.fields[digit.used] = Field(low, high, shift, 1u);
    digit.used++;
    digit.bins *= steps;

    // If bits were dropped, one step holds several values, and later words cannot order its rows.
    return select(room / steps, 0u, shift > 0u);
}

// A workgroup for each segment. A short one is ranked outright, a row a thread. A long one gets a
// digit from a sample of its rows, and is queued as tiles.

@group(0) @binding(4) var<storage, read> unsorted: array<Row>;
@group(0) @binding(5) var<storage, read_write> sorted: array<Row>;
@group(0) @binding(6) var<storage, read_write> digits: array<Digit>;
@group(0) @binding(7) var<storage, read_write> counts: array<u32>;

var<workgroup> values: array<i64, WORKGROUP>;
var<workgroup> ranks: array<u32, WORKGROUP>;
var<workgroup> first_tile: u32;
var<workgroup> bins_in_use: u32;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if group_index(thread) >= segments.length {
        return;
    }
    let segment = segments.items[group_index(thread)];
    let lane = thread.lane;
    let short = segment.rows <= WORKGROUP;
    let jitter = mul_high32(hash32(0lu, i64(segment.start + lane)), segment.rows);
    let sampled = u32((u64(lane) * u64(segment.rows) + u64(jitter)) / u64(WORKGROUP));
    let row = unsorted[segment.start + select(sampled, min(lane, segment.rows - 1u), short)];
    var key = key_of(row);

    var room = 0u;
    if lane == 0u && !short {
        digit.first_cut = cut_after(segment.start, 0u, arrayLength(&cuts));
        digit.end_cut = cut_after(segment.start + segment.rows - 1u, 0u, arrayLength(&cuts));
        let wanted = min(digit.end_cut - digit.first_cut + 1u, MAX_BINS) * BINS_PER_CUT;
        room = min(min(wanted, MAX_BINS), segment.rows / ROWS_PER_BIN);
        digit.bins = 1u;
    }

    var rank = 0u;
    for (var word = 0u; word < KEY_WORDS; word++) {
        values[lane] = key[word];
        ranks[lane] = rank;
        workgroupBarrier();
        if short && lane < segment.rows {
            rank = rows_before(rank, key[word], segment.rows);
        } else if room >= 2u {
            room = add_field(room);
        }
        workgroupBarrier();
    }

    let tiles = select((segment.rows + TILE_ROWS - 1u) / TILE_ROWS, 0u, short);
    if short && lane < segment.rows {
        sorted[segment.start + rank] = row;
    } else if lane == 0u {
        digit.bins = scaled(digit.bins - 1u) + 1u;
        digits[digit_slot(segment.start)] = digit;
        first_tile = reserve(tiles);
    }
    if lane == 0u {
        bins_in_use = digit.bins;
    }
    workgroupBarrier();
    for (var bin = lane; bin < bins_in_use; bin += WORKGROUP) {
        counts[first_bin(segment.start) + bin] = 0u;
    }
    for (var tile = lane; tile < tiles; tile += WORKGROUP) {
        let skipped = tile * TILE_ROWS;
        let rows = min(TILE_ROWS, segment.rows - skipped);
        queued.items[first_tile + tile] = Work(segment.start + skipped, rows, segment.start, 0u);
    }
}

// Refines a rank by one more word of the key.
fn rows_before(rank: u32, value: i64, rows: u32) -> u32 {
    var before = 0u;
    for (var other = 0u; other < rows; other++) {
        let theirs = ranks[other];
        before += u32((theirs < rank) | ((theirs == rank) & (values[other] < value)));
    }
    return before;
}

fn rows_below(value: i64) -> u32 {
    var below = 0u;
    for (var other = 0u; other < WORKGROUP; other++) {
        below += u32(values[other] < value);
    }
    return below;
}

// Gives the sampled word as many of the offered bins as it can use, and returns the room left.
fn add_field(offered: u32) -> u32 {
    var low = values[0];
    var high = low;
    for (var other = 1u; other < WORKGROUP; other++) {
        low = min(low, values[other]);
        high = max(high, values[other]);
    }
    let width = u64(high - low);
    var room = offered;
    // A power law crowds the low end. It is spread out again by the logarithm of a fine digit.
    if digit.bins == 1u && room >= 16u * OCTAVES && rows_below(low + i64(width / 16lu)) > WORKGROUP / 2u {
        digit.log_bits = firstLeadingBit(room / OCTAVES);
        room = 1u << (LOG_FLOOR + OCTAVES - 1u);
    }
    var shift = 0u;
    while (width >> shift) >= u64(room) {
        shift++;
    }
    let bins = u32(width >> shift) + 1u;
    for (var earlier = 0u; earlier < digit.used; earlier++) {
        digit.fields[earlier].span *= bins;
    }
    digit.fields[digit.used] = Field(low, high, shift, 1u);
    digit.used++;
    digit.bins *= bins;
    return select(room / bins, 0u, shift > 0u);
}

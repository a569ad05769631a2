// Plans a segment's digit from a sample of its rows, one for each thread of a workgroup. It follows
// sort.wgsl, which defines the terms.

// A log scale is used only if there is room for this many bins in each doubling.
const MIN_BINS_PER_OCTAVE = 16u;
// A sample is crowded if most of it lies in the lowest of this many equal parts of its range.
const CROWDING_PARTS = 16lu;

struct Bounds {
    low: i64,
    high: i64,
}

// For each thread's row, the word of its key that is being looked at.
var<workgroup> values: array<i64, WORKGROUP>;
// The bounds of each team's values.
var<workgroup> team_bounds: array<Bounds, TEAMS>;
// How many of the values crowd the low end.
var<workgroup> crowding: atomic<u32>;
// The digit's fields so far. They are kept apart from `digit`, which stays in registers only if it
// is never indexed by a variable.
var<workgroup> planned_fields: array<Field, KEY_WORDS>;

// Sets `digit`, alike in every thread. All threads must call it.
fn plan_digit(segment: Segment, local: u32) {
    var key = key_of(sampled_row(segment, local));
    digit.bins = 1u;

    // The room is the factor by which the digit's bins may still grow.
    var room = most_bins(segment);
    for (var word = 0u; word < KEY_WORDS && room >= 2u; word++) {
        room = add_field(key[word], room, local);
    }
    workgroupBarrier();

    digit.fields = planned_fields;
    digit.bins = scaled(vec4u(digit.bins - 1u)).x + 1u;
}

// Each thread has an equal part of the segment, and takes a row of it at random.
fn sampled_row(segment: Segment, local: u32) -> Row {
    let jitter = mul_high32(hash32(0lu, i64(segment.start + local)), segment.rows);
    let offset = u32((u64(local) * u64(segment.rows) + u64(jitter)) / u64(WORKGROUP));
    let position = segment.start + offset;
    if segment.tile_count == 0u {
        return unsorted[position];
    }

    // The row is in the last tile that starts at or before it.
    var low = segment.first_tile;
    var high = low + segment.tile_count - 1u;
    while low < high {
        let middle = (low + high + 1u) / 2u;
        if stretches[middle].destination <= position {
            low = middle;
        } else {
            high = middle - 1u;
        }
    }
    let tile = stretches[low];
    return read_rows(tile, vec4u(position - tile.destination))[0];
}

fn most_bins(segment: Segment) -> u32 {
    if segment.rows > SOLO_ROWS && !routes_by_piece(segment) {
        return MAX_ROUTES;
    }

    // The pieces are capped first, so that the product cannot overflow.
    let pieces = segment.last_cut - segment.first_cut + 1u;
    let wanted = min(pieces, MAX_BINS) * BINS_PER_PIECE;
    return min(min(wanted, MAX_BINS), segment.rows / ROWS_PER_BIN);
}

// The least and the greatest of all threads' values. It also clears `crowding`.
fn sample_bounds(value: i64, local: u32) -> Bounds {
    values[local] = value;
    workgroupBarrier();

    if local < TEAMS {
        var bounds = Bounds(value, value);
        for (var other = local; other < WORKGROUP; other += TEAMS) {
            bounds = Bounds(min(bounds.low, values[other]), max(bounds.high, values[other]));
        }
        team_bounds[local] = bounds;
        atomicStore(&crowding, 0u);
    }
    workgroupBarrier();

    var bounds = Bounds(value, value);
    for (var team = 0u; team < TEAMS; team++) {
        let other = team_bounds[team];
        bounds = Bounds(min(bounds.low, other.low), max(bounds.high, other.high));
    }
    return bounds;
}

// Adds a field to the digit for one word, with as many of the offered steps as it can use. Returns
// the room that is left for later words.
fn add_field(value: i64, offered: u32, local: u32) -> u32 {
    let bounds = sample_bounds(value, local);
    let width = rise(bounds.low, bounds.high);
    if rise(bounds.low, value) < width / CROWDING_PARTS {
        atomicAdd(&crowding, 1u);
    }
    workgroupBarrier();

    // A power law crowds the low end. It is spread out again by the logarithm of a fine digit.
    var room = offered;
    let may_use_log = digit.bins == 1u && room >= MIN_BINS_PER_OCTAVE * OCTAVES;
    if may_use_log && atomicLoad(&crowding) > WORKGROUP / 2u {
        digit.log_bits = firstLeadingBit(room / OCTAVES);
        room = 1u << (LOG_FLOOR + OCTAVES - 1u);
    }

    // Low bits are dropped until the sampled range fits the room.
    var shift = 0u;
    while (width >> shift) >= u64(room) {
        shift++;
    }
    let steps = u32(width >> shift) + 1u;

    if local == 0u {
        for (var earlier = 0u; earlier < digit.used; earlier++) {
            planned_fields[earlier].span *= steps;
        }
        planned_fields[digit.used] = Field(bounds.low, bounds.high, shift, 1u);
    }
    digit.used++;
    digit.bins *= steps;

    // If bits were dropped, one step holds several values, and later words cannot order its rows.
    return select(room / steps, 0u, shift > 0u);
}

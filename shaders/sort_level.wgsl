// The first kernel of a sort's level, with a workgroup for each segment. It follows sort_plan.wgsl
// and sort_place.wgsl, and sort.wgsl defines the terms.

// For each row of a segment that is being ranked, its rank by the words of the key so far.
var<workgroup> ranks: array<u32, WORKGROUP>;
// Where a long segment's tiles go among those of the level.
var<workgroup> first_queued_tile: u32;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if group_index(thread) >= atomicLoad(&levels[arguments.level].segments) {
        return;
    }
    let segment = segments[arguments.first_segment + group_index(thread)];
    if segment.rows <= WORKGROUP {
        rank_rows(segment, thread.local);
        return;
    }

    plan_digit(segment, thread.local);
    if segment.rows <= SOLO_ROWS {
        deal_alone(segment, thread.local);
    } else if arguments.has_tiles != 0u {
        hand_to_tiles(segment, thread.local);
    } else if thread.local == 0u {
        atomicAdd(&levels[arguments.level].abandoned, 1u);
    }
}

// Finishes a segment that has at most a row for each thread, by ranking each against the others.
fn rank_rows(segment: Segment, local: u32) {
    let has_row = local < segment.rows;
    let row = unsorted[segment.start + min(local, segment.rows - 1u)];
    var key = key_of(row);

    var rank = 0u;
    for (var word = 0u; word < KEY_WORDS; word++) {
        values[local] = key[word];
        ranks[local] = rank;
        workgroupBarrier();
        if has_row {
            rank = refine_rank(rank, key[word], segment.rows);
        }
        workgroupBarrier();
    }

    if has_row {
        let position = segment.start + rank;
        let cut = cut_after(position, segment.first_cut, segment.last_cut);
        page[position + cuts[cut].to_page] = row;
    }
}

// How many of a segment's rows come before one that has `rank` by the earlier words of the key, and
// `value` for this word.
fn refine_rank(rank: u32, value: i64, rows: u32) -> u32 {
    var before = 0u;
    for (var other = 0u; other < rows; other++) {
        let other_rank = ranks[other];
        before += u32((other_rank < rank) | ((other_rank == rank) & (values[other] < value)));
    }
    return before;
}

// Counts, places and scatters the rows of a segment that has its digit.
fn deal_alone(segment: Segment, local: u32) {
    let whole = Stretch(u64(segment.start), segment.rows, IN_UNSORTED, segment.start, 0u);
    clear_bins(local);
    workgroupBarrier();
    count_rows(whole, local);
    workgroupBarrier();
    place_bins(segment, local);
    workgroupBarrier();

    for (var first = local; first < whole.rows; first += ROWS_PER_TURN) {
        let offsets = handful_from(first);
        let rows = read_rows(whole, offsets);
        let row_bins = bins_of(rows);
        for (var held = 0u; held < HANDFUL; held++) {
            if offsets[held] < whole.rows {
                write_row(atomicAdd(&bins[row_bins[held]], 1u), rows[held]);
            }
        }
    }
}

// A bin's count gives way to the destination of its next row.
fn note_place(segment: Segment, bin: u32, cut: u32, destination: u32) {
    atomicStore(&bins[bin], destination);
}

// Writes a long segment's plan, and queues its tiles unless the host has listed them.
fn hand_to_tiles(segment: Segment, local: u32) {
    let plan = plan_index(segment);
    for (var bin = local; bin < digit.bins; bin += WORKGROUP) {
        atomicStore(&plans[plan].counts[bin], 0u);
    }

    let tiles_needed = (segment.rows + TILE_ROWS - 1u) / TILE_ROWS;
    let new_tiles = select(0u, tiles_needed, segment.tile_count == 0u);
    if local == 0u {
        plans[plan].digit = digit;
        let queued_before = atomicAdd(&levels[arguments.level].tiles, new_tiles);
        first_queued_tile = arguments.first_tile + queued_before;
        let tiles = queued_before + new_tiles;
        grow_dispatch(arguments.level_number, COUNT_DISPATCH, min(tiles, BUSY_WORKGROUPS));
        grow_dispatch(arguments.level_number, SCATTER_DISPATCH, tiles);
    }
    workgroupBarrier();

    for (var tile = local; tile < new_tiles; tile += WORKGROUP) {
        let start = segment.start + tile * TILE_ROWS;
        let rows = min(TILE_ROWS, segment.start + segment.rows - start);
        stretches[first_queued_tile + tile] = Stretch(u64(start), rows, IN_UNSORTED, start, plan);
    }
}

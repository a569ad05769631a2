// The last stage of a sort's level. It follows sort_digit.wgsl, which defines the terms.
//
// A row's route is the bin at whose position the scan stage decided that it is written. A workgroup
// for each tile ranks its rows within their routes, reserves room in each route with one atomic,
// and writes the rows. Those of bins that straddle a cut are set aside for the next level.

@group(0) @binding(1) var<storage, read> tiles: Queue;
@group(0) @binding(2) var<storage, read> unsorted: array<Row>;
@group(0) @binding(3) var<storage, read> digits: array<Digit>;
// For each route, the first position that no tile has reserved.
@group(0) @binding(4) var<storage, read_write> positions: array<atomic<u32>>;
// For each bin, its route and the bit STRADDLES.
@group(0) @binding(5) var<storage, read> routes: array<u32>;
@group(0) @binding(6) var<storage, read_write> sorted: array<Row>;
@group(0) @binding(7) var<storage, read_write> set_aside: array<Row>;

const ROWS_PER_THREAD = TILE_ROWS / WORKGROUP;

// A ticket packs a route, a rank within a tile and STRADDLES into one word.
const_assert TILE_ROWS * MAX_BINS <= STRADDLES;

// For each route, first how many of this tile's rows take it, and then where the first of them
// goes.
var<workgroup> tile_routes: array<atomic<u32>, MAX_BINS>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    keep_tables_bound();

    if group_index(thread) >= tiles.length {
        return;
    }
    let tile = tiles.items[group_index(thread)];
    let base = first_bin(tile.segment);
    digit = digits[digit_index(tile.segment)];

    for (var bin = thread.local; bin < digit.bins; bin += WORKGROUP) {
        atomicStore(&tile_routes[bin], 0u);
    }
    workgroupBarrier();

    // Each thread holds on to its rows, so that they are read only once, and takes a ticket for
    // each. That is the row's route, with its rank there in the bits between the bin and STRADDLES.
    var held: array<Row, ROWS_PER_THREAD>;
    var tickets: array<u32, ROWS_PER_THREAD>;
    for (var turn = 0u; turn < ROWS_PER_THREAD; turn++) {
        let offset = turn * WORKGROUP + thread.local;
        if offset < tile.rows {
            let row = unsorted[tile.start + offset];
            let route = routes[base + scaled(bin_of(row))];
            held[turn] = row;
            let rank = atomicAdd(&tile_routes[route % MAX_BINS], 1u);
            tickets[turn] = route + rank * MAX_BINS;
        }
    }
    workgroupBarrier();

    // The tile reserves room in each route that its rows take.
    for (var bin = thread.local; bin < digit.bins; bin += WORKGROUP) {
        let rows = atomicLoad(&tile_routes[bin]);
        if rows > 0u {
            let first_position = atomicAdd(&positions[base + bin], rows);
            atomicStore(&tile_routes[bin], first_position);
        }
    }
    workgroupBarrier();

    // Each row goes to its rank within that room.
    for (var turn = 0u; turn < ROWS_PER_THREAD; turn++) {
        if turn * WORKGROUP + thread.local < tile.rows {
            let ticket = tickets[turn];
            let first_position = atomicLoad(&tile_routes[ticket % MAX_BINS]);
            let rank = (ticket & ~STRADDLES) / MAX_BINS;
            let position = first_position + rank;
            if ticket < STRADDLES {
                sorted[position] = held[turn];
            } else {
                set_aside[position] = held[turn];
            }
        }
    }
}

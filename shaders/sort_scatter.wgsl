// A workgroup for each tile: ranks its rows within their routes, reserves room in each route with
// one atomic, and writes the rows. Rows of straddling bins are set aside for the next level.

@group(0) @binding(1) var<storage, read> tiles: Queue;
@group(0) @binding(2) var<storage, read> unsorted: array<Row>;
@group(0) @binding(3) var<storage, read> digits: array<Digit>;
@group(0) @binding(4) var<storage, read_write> positions: array<atomic<u32>>;
@group(0) @binding(5) var<storage, read> routes: array<u32>;
@group(0) @binding(6) var<storage, read_write> sorted: array<Row>;
@group(0) @binding(7) var<storage, read_write> set_aside: array<Row>;

const ROWS_PER_THREAD = TILE_ROWS / WORKGROUP;

// First how many of the tile's rows take each route, and then where they go.
var<workgroup> own: array<atomic<u32>, MAX_BINS>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if group_index(thread) >= tiles.length {
        return;
    }
    let tile = tiles.items[group_index(thread)];
    let base = first_bin(tile.segment);
    digit = digits[digit_slot(tile.segment)];
    for (var bin = thread.lane; bin < digit.bins; bin += WORKGROUP) {
        atomicStore(&own[bin], 0u);
    }
    workgroupBarrier();

    var held: array<Row, ROWS_PER_THREAD>;
    // A row's route, with its rank there in the bits between the bin and STRADDLES.
    var tickets: array<u32, ROWS_PER_THREAD>;
    for (var turn = 0u; turn < ROWS_PER_THREAD; turn++) {
        let at = turn * WORKGROUP + thread.lane;
        if at < tile.rows {
            let row = unsorted[tile.start + at];
            let route = routes[base + scaled(bin_of(row))];
            held[turn] = row;
            tickets[turn] = route + atomicAdd(&own[route % MAX_BINS], 1u) * MAX_BINS;
        }
    }
    workgroupBarrier();

    for (var bin = thread.lane; bin < digit.bins; bin += WORKGROUP) {
        let rows = atomicLoad(&own[bin]);
        if rows > 0u {
            atomicStore(&own[bin], atomicAdd(&positions[base + bin], rows));
        }
    }
    workgroupBarrier();

    for (var turn = 0u; turn < ROWS_PER_THREAD; turn++) {
        if turn * WORKGROUP + thread.lane < tile.rows {
            let ticket = tickets[turn];
            let position = atomicLoad(&own[ticket % MAX_BINS]) + (ticket & ~STRADDLES) / MAX_BINS;
            if ticket < STRADDLES {
                sorted[position] = held[turn];
            } else {
                set_aside[position] = held[turn];
            }
        }
    }
}

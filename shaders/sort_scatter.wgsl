// A workgroup for each tile of a long segment writes its rows to their routes. It follows
// sort.wgsl, which defines the terms.
//
// Scattered writes are slow. So the tile's rows are first lined up by route in the workgroup's
// memory, and then leave in that order: neighbouring threads mostly write to neighbouring places.
// The line holds only each row's offset in the tile, so that it fits however wide rows are.

const TURNS = TILE_ROWS / ROWS_PER_TURN;
const ROUTES_PER_THREAD = MAX_ROUTES / WORKGROUP;
const_assert TILE_ROWS % ROWS_PER_TURN == 0u && TILE_ROWS >= MAX_BINS;

// At first, the route of each bin. Then the line, with a ticket for each row.
var<workgroup> board: array<u32, TILE_ROWS>;
// For each route: first its rows in this tile, then where they start in the line, and last what to
// add to a place in the line to get its destination.
var<workgroup> tile_routes: array<atomic<u32>, MAX_ROUTES>;
// How much of the line has been given to routes, which may lie there in any order.
var<workgroup> line_length: atomic<u32>;

// A ticket packs a route with a number, which is a row's rank in the route or its offset.
fn ticket(route: u32, number: u32) -> u32 {
    return number * MAX_ROUTES + route;
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if group_index(thread) >= atomicLoad(&levels[arguments.level].tiles) {
        return;
    }
    let local = thread.local;
    let tile = stretches[arguments.first_tile + group_index(thread)];
    let plan = tile.owner;
    let route_count = plans[plan].route_count;
    digit = plans[plan].digit;

    for (var bin = local; bin < digit.bins; bin += WORKGROUP) {
        board[bin] = plans[plan].routes[bin];
    }
    for (var route = local; route < route_count; route += WORKGROUP) {
        atomicStore(&tile_routes[route], 0u);
    }
    if local == 0u {
        atomicStore(&line_length, 0u);
    }
    workgroupBarrier();

    // Each row takes a rank in its route. The tickets are shifted along, since an array that is
    // indexed by `turn` could not stay in registers.
    var ranked: array<vec4u, TURNS>;
    for (var turn = 0u; turn < TURNS; turn++) {
        let offsets = handful_from(turn * ROWS_PER_TURN + local);
        for (var later = 1u; later < TURNS; later++) {
            ranked[later - 1u] = ranked[later];
        }
        if offsets.x < tile.rows {
            ranked[TURNS - 1u] = take_ranks(tile, offsets);
        }
    }
    workgroupBarrier();

    // Each route takes room in the line, and at its destination.
    var line_to_destination: array<u32, ROUTES_PER_THREAD>;
    for (var turn = 0u; turn < ROUTES_PER_THREAD; turn++) {
        let route = turn * WORKGROUP + local;
        let rows = select(0u, atomicLoad(&tile_routes[route]), route < route_count);
        if rows > 0u {
            let destination = atomicAdd(&plans[plan].destinations[route], rows);
            let place = atomicAdd(&line_length, rows);
            atomicStore(&tile_routes[route], place);
            line_to_destination[turn] = destination - place;
        }
    }
    workgroupBarrier();

    for (var turn = 0u; turn < TURNS; turn++) {
        line_up(tile, handful_from(turn * ROWS_PER_TURN + local), ranked[turn]);
    }
    workgroupBarrier();

    for (var turn = 0u; turn < ROUTES_PER_THREAD; turn++) {
        atomicStore(&tile_routes[turn * WORKGROUP + local], line_to_destination[turn]);
    }
    workgroupBarrier();

    for (var first = local; first < tile.rows; first += ROWS_PER_TURN) {
        write_from_line(tile, handful_from(first));
    }
}

// Gives a ticket of route and rank for the rows at these offsets.
fn take_ranks(tile: Stretch, offsets: vec4u) -> vec4u {
    let row_bins = bins_of(read_rows(tile, offsets));
    let weights = weights_of(tile, offsets);
    var tickets = vec4u();
    for (var held = 0u; held < HANDFUL; held++) {
        let route = board[row_bins[held]];
        tickets[held] = ticket(route, atomicAdd(&tile_routes[route], weights[held]));
    }
    return tickets;
}

// Puts a ticket of route and offset in the line for the rows at these offsets.
fn line_up(tile: Stretch, offsets: vec4u, ranked: vec4u) {
    for (var held = 0u; held < HANDFUL; held++) {
        if offsets[held] < tile.rows {
            let route = ranked[held] % MAX_ROUTES;
            let place = atomicLoad(&tile_routes[route]) + ranked[held] / MAX_ROUTES;
            board[place] = ticket(route, offsets[held]);
        }
    }
}

// Writes the rows at these places in the line.
fn write_from_line(tile: Stretch, places: vec4u) {
    let tickets = vec4u(board[places.x], board[places.y], board[places.z], board[places.w]);
    let rows = read_rows(tile, tickets / MAX_ROUTES);
    for (var held = 0u; held < HANDFUL; held++) {
        if places[held] < tile.rows {
            let route = tickets[held] % MAX_ROUTES;
            write_row(atomicLoad(&tile_routes[route]) + places[held], rows[held]);
        }
    }
}

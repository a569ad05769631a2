// What the kernels of a sort share. It follows rows.wgsl and sort_digit.wgsl.
//
// The sort deals rows into pieces, and leaves the rows within each piece in any order. Think of a
// batch's jobs as lying end to end, in their sorted order. These terms describe it:
//   position  A row's index in that line.
//   cut       The position at which a piece ends.
//   segment   A run of positions that still has a cut inside it. At first, each job is one.
//   tile      Up to TILE_ROWS rows of a long segment, for one workgroup to count or scatter.
//   route     A set of bins whose rows go to consecutive places, and so need not be told apart.
//
// Each level plans a digit for every segment, counts its rows by bin, and scatters them. A bin that
// lies within one piece goes straight to that piece's place in the page. One that straddles a cut
// is set aside, as a segment of the next level.
//
// sort_level.wgsl does all of that in one workgroup, for a segment of up to SOLO_ROWS rows. For a
// longer one it only plans, and sort_count, sort_scan and sort_scatter follow. Nothing waits on
// another workgroup or on the host.

struct Cut {
    position: u32,
    // Added to a position in the piece that ends here, this gives an index in `page`. It may wrap.
    to_page: u32,
}

struct Segment {
    start: u32,
    rows: u32,
    // Its pieces end at the cuts from `first_cut` to `last_cut`. All but the last are inside it.
    first_cut: u32,
    last_cut: u32,
    // The tiles that the host has listed for it. With none, its rows are in `unsorted`.
    first_tile: u32,
    tile_count: u32,
}

// The work that has been queued for one level.
struct Level {
    segments: atomic<u32>,
    tiles: atomic<u32>,
    // The rows that the level before set aside.
    rows: atomic<u32>,
    // The long segments that it had to leave, because no kernels for tiles follow it.
    abandoned: atomic<u32>,
}

// What the kernels tell each other of a long segment.
struct Plan {
    digit: Digit,
    route_count: u32,
    // The rows in each bin.
    counts: array<atomic<u32>, MAX_BINS>,
    // The route of each bin.
    routes: array<u32, MAX_BINS>,
    // For each route, the first destination that no tile has reserved.
    destinations: array<atomic<u32>, MAX_ROUTES>,
}

// Where this level's lists start, each in its own binding, and how the level is run.
struct Arguments {
    // The level's index in `levels`, and its number within this sort.
    level: u32,
    level_number: u32,
    first_segment: u32,
    first_next_segment: u32,
    first_tile: u32,
    // Whether the kernels for tiles follow the level's first.
    has_tiles: u32,
}
var<immediate> arguments: Arguments;

@group(0) @binding(9) var<storage, read_write> cuts: array<Cut>;
@group(0) @binding(10) var<storage, read_write> segments: array<Segment>;
@group(0) @binding(11) var<storage, read_write> levels: array<Level>;
@group(0) @binding(12) var<storage, read_write> plans: array<Plan>;
// The dimensions of later dispatches, which the card reads from here. Each level has
// DISPATCH_KINDS of them.
@group(0) @binding(13) var<storage, read_write> dispatches: array<array<atomic<u32>, 3>>;

// Makes a later dispatch run at least so many workgroups.
fn grow_dispatch(level_number: u32, kind: u32, workgroups: u32) {
    let index = level_number * DISPATCH_KINDS + kind;
    atomicMax(&dispatches[index][0], min(workgroups, MAX_WORKGROUPS));
    atomicMax(&dispatches[index][1], (workgroups + MAX_WORKGROUPS - 1u) / MAX_WORKGROUPS);
    atomicMax(&dispatches[index][2], 1u);
}

// The index of a long segment's plan. Long segments do not overlap, so no two get the same.
fn plan_index(segment: Segment) -> u32 {
    return segment.start / SOLO_ROWS;
}

// Whether a long segment has two routes for each piece. If not, it has one for each bin.
fn routes_by_piece(segment: Segment) -> bool {
    return segment.last_cut - segment.first_cut < MAX_ROUTES / 2u;
}

// The index of the cut that ends the piece at `position`. It must lie from `first` to `last`.
fn cut_after(position: u32, first: u32, last: u32) -> u32 {
    var low = first;
    var high = last;
    while low < high {
        let middle = (low + high) / 2u;
        if cuts[middle].position <= position {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return low;
}

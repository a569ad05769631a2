// A workgroup for each long segment turns its counts into routes. It follows sort_place.wgsl, and
// sort.wgsl defines the terms.
//
// Each piece has one route for all the bins that lie within it, so that a tile writes long runs,
// and one for the bin that straddles its end.

// The least destination of any bin of each route.
var<workgroup> route_starts: array<atomic<u32>, MAX_ROUTES>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    if group_index(thread) >= atomicLoad(&levels[arguments.level].segments) {
        return;
    }
    let segment = segments[arguments.first_segment + group_index(thread)];
    if segment.rows <= SOLO_ROWS {
        return;
    }
    let plan = plan_index(segment);
    digit = plans[plan].digit;
    let pieces = segment.last_cut - segment.first_cut + 1u;
    let route_count = select(digit.bins, 2u * pieces, routes_by_piece(segment));

    for (var bin = thread.local; bin < digit.bins; bin += WORKGROUP) {
        atomicStore(&bins[bin], atomicLoad(&plans[plan].counts[bin]));
    }
    for (var route = thread.local; route < route_count; route += WORKGROUP) {
        atomicStore(&route_starts[route], ~0u);
    }
    workgroupBarrier();

    place_bins(segment, thread.local);
    workgroupBarrier();

    for (var route = thread.local; route < route_count; route += WORKGROUP) {
        atomicStore(&plans[plan].destinations[route], atomicLoad(&route_starts[route]));
    }
    if thread.local == 0u {
        plans[plan].route_count = route_count;
    }
}

fn note_place(segment: Segment, bin: u32, cut: u32, destination: u32) {
    let route_of_piece = 2u * (cut - segment.first_cut) + u32(destination >= SET_ASIDE);
    let route = select(bin, route_of_piece, routes_by_piece(segment));
    plans[plan_index(segment)].routes[bin] = route;
    atomicMin(&route_starts[route], destination);
}

// Decides where the rows of each bin go, and queues the bins that straddle a cut for the next
// level. It follows sort_bins.wgsl.
//
// The kernel that includes this defines `note_place(segment, bin, cut, destination)`. That is
// called for each bin that has rows, with the cut that ends the piece in which the bin starts.

// The rows in each thread's share of the bins, and in each team's.
var<workgroup> share_rows: array<u32, WORKGROUP>;
var<workgroup> team_rows: array<u32, TEAMS>;

// Places the bins that have been counted in `bins`. All threads must call it.
fn place_bins(segment: Segment, local: u32) {
    // Each thread takes a share of consecutive bins.
    let bins_per_share = (digit.bins + WORKGROUP - 1u) / WORKGROUP;
    let first = local * bins_per_share;
    let end = min(first + bins_per_share, digit.bins);
    var own_rows = 0u;
    for (var bin = first; bin < end; bin++) {
        own_rows += atomicLoad(&bins[bin]);
    }

    var start = segment.start + rows_before_share(own_rows, local);
    var cut = segment.first_cut;
    for (var bin = first; bin < end; bin++) {
        let rows = atomicLoad(&bins[bin]);
        if rows == 0u {
            continue;
        }
        if cuts[cut].position <= start {
            cut = cut_after(start, cut + 1u, segment.last_cut);
        }

        if start + rows <= cuts[cut].position {
            note_place(segment, bin, cut, start + cuts[cut].to_page);
        } else {
            note_place(segment, bin, cut, SET_ASIDE + start);
            let last_cut = cut_after(start + rows - 1u, cut + 1u, segment.last_cut);
            queue_segment(Segment(start, rows, cut, last_cut, 0u, 0u));
            cut = last_cut;
        }
        start += rows;
    }
}

// The total of `own_rows` in all earlier threads.
fn rows_before_share(own_rows: u32, local: u32) -> u32 {
    const TEAM_THREADS = WORKGROUP / TEAMS;
    share_rows[local] = own_rows;
    workgroupBarrier();

    let team = local / TEAM_THREADS;
    var before = 0u;
    for (var other = team * TEAM_THREADS; other < local; other++) {
        before += share_rows[other];
    }
    if local % TEAM_THREADS == TEAM_THREADS - 1u {
        team_rows[team] = before + own_rows;
    }
    workgroupBarrier();

    for (var earlier = 0u; earlier < team; earlier++) {
        before += team_rows[earlier];
    }
    return before;
}

fn queue_segment(segment: Segment) {
    let next_level = arguments.level + 1u;
    let index = atomicAdd(&levels[next_level].segments, 1u);
    segments[arguments.first_next_segment + index] = segment;
    atomicAdd(&levels[next_level].rows, segment.rows);
    grow_dispatch(arguments.level_number + 1u, SEGMENTS_DISPATCH, index + 1u);
}

// What the plan and scan stages of a sort share. Both work through the segments, look up cuts, and
// queue work for a later stage. sort_digit.wgsl defines the terms.

// A `Queue` as it is seen while workgroups are adding to it.
struct OpenQueue {
    x: atomic<u32>,
    y: atomic<u32>,
    z: atomic<u32>,
    length: atomic<u32>,
    items: array<Work>,
}

// Where each piece of the batch ends, in ascending order.
@group(0) @binding(1) var<storage, read> cuts: array<u32>;
// This level's segments.
@group(0) @binding(2) var<storage, read> segments: Queue;
// The queue that this stage fills: with tiles in the plan, and with the next segments in the scan.
@group(0) @binding(3) var<storage, read_write> queued: OpenQueue;

// Makes room for `count` more items in `queued`, and returns the index of the first. It also grows
// the queue's dispatch to cover them.
fn reserve(count: u32) -> u32 {
    let end = atomicAdd(&queued.length, count) + count;
    atomicMax(&queued.x, min(end, MAX_WORKGROUPS));
    atomicMax(&queued.y, (end + MAX_WORKGROUPS - 1u) / MAX_WORKGROUPS);
    atomicMax(&queued.z, 1u);
    return end - count;
}

// The index of the first cut past `position`, among those from `first` up to `end`. It is `end` if
// there is none.
fn cut_after(position: u32, first: u32, end: u32) -> u32 {
    var low = first;
    var high = end;
    while low < high {
        let middle = (low + high) / 2u;
        if cuts[middle] <= position {
            low = middle + 1u;
        } else {
            high = middle;
        }
    }
    return low;
}

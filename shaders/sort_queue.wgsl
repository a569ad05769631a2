// For the stages that look up cuts and queue work for a later one.

struct OpenQueue {
    x: atomic<u32>,
    y: atomic<u32>,
    z: atomic<u32>,
    length: atomic<u32>,
    items: array<Work>,
}

// Where each piece of the batch ends, in ascending order.
@group(0) @binding(1) var<storage, read> cuts: array<u32>;
@group(0) @binding(2) var<storage, read> segments: Queue;
@group(0) @binding(3) var<storage, read_write> queued: OpenQueue;

fn reserve(items: u32) -> u32 {
    let end = atomicAdd(&queued.length, items) + items;
    atomicMax(&queued.x, min(end, MAX_WORKGROUPS));
    atomicMax(&queued.y, (end + MAX_WORKGROUPS - 1u) / MAX_WORKGROUPS);
    atomicMax(&queued.z, 1u);
    return end - items;
}

// The first cut past `position`, among those from `first` up to `end`; or `end`.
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

// What the stages of the depth sweep share: a tree over the sorted ends of all intervals, in which
// an opening adds one to the cover and a closing takes one away.

// Over a stretch of ends: how much the cover changes, and the most that it rises on the way.
struct Summary {
    change: i32,
    peak: i32,
}

// A bit for each end, set where an interval opens. These are the tree's leaves.
@group(0) @binding(0) var<storage, read_write> openings: array<atomic<u32>>;
// The levels above the leaves, lowest first.
@group(0) @binding(1) var<storage, read_write> summaries: array<Summary>;

// `offset` is where a level starts in `summaries`.
struct Level {
    height: u32,
    offset: u32,
    length: u32,
}

fn level_above(level: Level) -> Level {
    let offset = select(level.offset + level.length, 0u, level.height == 0u);
    return Level(level.height + 1u, offset, (level.length + FAN_OUT - 1u) / FAN_OUT);
}

fn summary_at(level: Level, index: u32) -> Summary {
    if level.height > 0u {
        return summaries[level.offset + index];
    }
    let opens = i32((atomicLoad(&openings[index / 32u]) >> (index % 32u)) & 1u);
    return Summary(2 * opens - 1, opens);
}

fn followed_by(first: Summary, second: Summary) -> Summary {
    return Summary(first.change + second.change, max(first.peak, first.change + second.peak));
}

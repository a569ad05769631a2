// What the stages of the depth sweep share.
//
// The two ends of every interval are sorted together, and an interval is known by the positions of
// its ends. The cover at a position is how many intervals are open there: an opening adds one to
// it, and a closing takes one away. The ends are the leaves of a tree in which each node summarises
// up to FAN_OUT children, so any run of ends can be summarised from a few nodes.

// What a run of ends does to the cover.
struct Summary {
    // The cover after the run, less the cover before it.
    change: i32,
    // The most that the cover rises above where it was before the run.
    peak: i32,
}

// The bits in each word of `openings`.
const WORD_BITS = 32u;

// The tree's leaves: a bit for each end, which is set where an interval opens.
@group(0) @binding(0) var<storage, read_write> openings: array<atomic<u32>>;
// The levels above the leaves, end to end with the lowest first.
@group(0) @binding(1) var<storage, read_write> summaries: array<Summary>;

// One level of the tree.
struct Level {
    // How far it is above the leaves, which are at 0.
    height: u32,
    // Where it starts in `summaries`.
    offset: u32,
    // How many nodes it has.
    length: u32,
}

// The level of the parents of this one's nodes.
fn level_above(level: Level) -> Level {
    // The leaves take no room in `summaries`.
    let offset = select(level.offset + level.length, 0u, level.height == 0u);
    return Level(level.height + 1u, offset, (level.length + FAN_OUT - 1u) / FAN_OUT);
}

// The summary of one node, which for a leaf is worked out from its bit.
fn summary_at(level: Level, index: u32) -> Summary {
    if level.height > 0u {
        return summaries[level.offset + index];
    }
    let opens = i32((atomicLoad(&openings[index / WORD_BITS]) >> (index % WORD_BITS)) & 1u);
    return Summary(2 * opens - 1, opens);
}

// The summary of one run of ends and the run that comes straight after it.
fn followed_by(first: Summary, second: Summary) -> Summary {
    return Summary(first.change + second.change, max(first.peak, first.change + second.peak));
}

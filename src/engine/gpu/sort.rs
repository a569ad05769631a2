//! Runs `shaders/sort_*.wgsl`, which deal the rows of a batch of jobs into their pieces.
//! `shaders/sort.wgsl` explains how, and defines the terms.
//!
//! The host records a fixed number of levels, and learns only afterwards whether they were enough.
//! A level that turns out to be spare runs no workgroups.

use std::sync::Mutex;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::batch::{Batch, Cut, Segment};
use super::commands::{Call, CallSize, Commands, Side, SortSpace};
use super::compiler::{Arguments, Compiler, Kernel, shaders};
use super::context::WORD_BYTES;
use super::stretch::Stretch;
use super::tuning::{
    BUSY_WORKGROUPS, COUNT_DISPATCH, DISPATCH_KINDS, MAX_BINS, MAX_ROUTES, SCATTER_DISPATCH,
    SEGMENTS_DISPATCH, SOLO_ROWS, TILE_ROWS, WORKGROUP,
};
use super::wgsl::{Printer, Width};
use crate::expr::program::Node;
use crate::{Error, Result};

/// The levels that a job gets if one workgroup sorts it.
const SOLO_LEVELS: usize = 3;
/// The levels that follow the last that has kernels for tiles.
const LEVELS_AFTER_TILES: usize = 2;
/// A batch gets one more level with tiles each time its longest job grows by this factor.
const GROWTH_PER_LEVEL: u64 = 48;
/// Every level parts the least row of its sample from the greatest. A sort that asks for this many extra
/// levels is taken to be a fault of the device.
const MAX_EXTRA_LEVELS: usize = 2000;

/// The bytes of lists that a sort takes for each piece: a cut, and a place in two queues.
pub const LIST_BYTES_PER_PIECE: u64 = (size_of::<Cut>() + 2 * size_of::<Segment>()) as u64;

/// The twin of `Level` in `shaders/sort.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Level {
    segments: u32,
    tiles: u32,
    rows: u32,
    abandoned: u32,
}

/// The size of the shaders' `Plan` for a key of this many words.
pub fn plan_bytes(key_words: usize) -> u64 {
    const FIELD_BYTES: u64 = 24;
    /// The rest of the digit and the count of routes, each padded to the alignment of a field.
    const OTHER_BYTES: u64 = 24;
    FIELD_BYTES * key_words as u64 + OTHER_BYTES + WORD_BYTES * (2 * MAX_BINS + MAX_ROUTES)
}

/// A number of levels, by whether kernels for tiles follow their first.
#[derive(Clone, Copy, Default)]
pub struct Depth {
    with_tiles: usize,
    without_tiles: usize,
}

impl Depth {
    fn levels(self) -> usize {
        self.with_tiles + self.without_tiles
    }
}

/// How the sort of a batch went.
pub struct SortOutcome {
    /// Whether a long segment was left at a level that had no kernels for tiles.
    lacked_tiles: bool,
    /// Whether the last level left segments.
    lacked_levels: bool,
    /// How many rows went on to another level, counted once for each time that they did.
    pub rows_set_aside: u64,
}

impl SortOutcome {
    /// Reads the list of levels as the sort left it. It is empty if nothing had to be sorted.
    pub fn decode(words: &[u32]) -> Self {
        let levels: &[Level] = bytemuck::cast_slice(words);
        Self {
            lacked_tiles: levels.iter().any(|level| level.abandoned > 0),
            lacked_levels: levels.last().is_some_and(|level| level.segments > 0),
            rows_set_aside: levels.iter().map(|level| u64::from(level.rows)).sum(),
        }
    }

    /// Whether every row reached its piece. If not, the pieces are of no use.
    pub fn is_finished(&self) -> bool {
        !self.lacked_tiles && !self.lacked_levels
    }
}

/// The kernels that sort by one order.
pub struct Sorter {
    level: Kernel,
    count: Kernel,
    scan: Kernel,
    scatter: Kernel,
    key_words: usize,
    /// The levels that a batch gets beyond those that suffice for most keys.
    extra_depth: Mutex<Depth>,
}

impl Sorter {
    /// Generates the kernels, and compiles them in parallel.
    pub fn new(compiler: &Compiler, printer: &Printer, order: &[Node]) -> Self {
        let kernels: Vec<Kernel> = sources(printer, order)
            .into_par_iter()
            .map(|(name, source)| compiler.compile_for_rows(name, &source))
            .collect();
        let [level, count, scan, scatter] = kernels.try_into().expect("there are four kernels");
        Self {
            level,
            count,
            scan,
            scatter,
            key_words: order.len(),
            extra_depth: Mutex::default(),
        }
    }

    /// The levels that a batch now gets beyond those that suffice for most keys.
    pub fn extra_depth(&self) -> Depth {
        *self.extra_depth.lock().expect("no holder panics")
    }

    /// Gives all later batches more of the levels that an unfinished sort lacked. `tried` is the extra
    /// depth that it had, so that many sorts which fall short together ask for no more than one does.
    pub fn deepen(&self, tried: Depth, outcome: &SortOutcome) -> Result<()> {
        let mut extra = self.extra_depth.lock().expect("no holder panics");
        if outcome.lacked_tiles {
            extra.with_tiles = extra.with_tiles.max(2 * tried.with_tiles + 1);
        }
        if outcome.lacked_levels {
            extra.without_tiles = extra.without_tiles.max(2 * tried.without_tiles + 1);
        }
        if extra.with_tiles.max(extra.without_tiles) >= MAX_EXTRA_LEVELS {
            return Err(Error::Device("it gave wrong answers while sorting".into()));
        }
        Ok(())
    }

    /// How many levels to record for a batch.
    fn depth_for(&self, batch: &Batch) -> Depth {
        let longest = batch.segments.iter().map(|segment| segment.rows).max();
        let Some(longest) = longest.map(u64::from) else {
            return Depth::default();
        };

        let extra = self.extra_depth();
        if longest <= WORKGROUP {
            Depth {
                with_tiles: 0,
                without_tiles: 1,
            }
        } else if longest <= SOLO_ROWS {
            Depth {
                with_tiles: 0,
                without_tiles: SOLO_LEVELS + extra.without_tiles,
            }
        } else {
            let for_length = (longest / SOLO_ROWS).ilog(GROWTH_PER_LEVEL) as usize;
            Depth {
                with_tiles: 1 + for_length + extra.with_tiles,
                without_tiles: LEVELS_AFTER_TILES + extra.without_tiles,
            }
        }
    }

    /// The buffers that the sort of a batch needs.
    pub fn space_for(&self, batch: &Batch, row_bytes: u64) -> SortSpace {
        let rows = u64::from(batch.sorted_rows);
        let levels = self.depth_for(batch).levels() as u64;
        SortSpace {
            // The last level sizes one more, which is never run.
            dispatch_sizes: (levels + levels.min(1)) * DISPATCH_KINDS,
            row_bytes: rows * row_bytes,
            plan_bytes: rows.div_ceil(SOLO_ROWS) * plan_bytes(self.key_words),
        }
    }

    /// Records every level of a batch's sort.
    pub fn record<'a>(&'a self, commands: &mut Commands<'a>, batch: &Batch) -> Result<()> {
        if batch.segments.is_empty() {
            return Ok(());
        }
        let depth = self.depth_for(batch);
        let queues = Queues::list(commands, batch, depth.levels())?;
        let pages = batch.page_groups.pages_of(0);
        let segments = batch.segments.len() as u64;
        let tiles = batch.tiles.len() as u64;

        for level in 0..depth.levels() {
            let has_tiles = level < depth.with_tiles;
            let side = Side::of_level(level);
            let arguments = Arguments::new(&[
                queues.first_level + level as u32,
                level as u32,
                queues.first_segments[side as usize],
                queues.first_segments[side.other() as usize],
                queues.first_tile,
                has_tiles.into(),
            ]);

            // The host knows the sizes of the first level. A dispatch for segments is sized by the
            // level before it, and one for tiles by its own.
            let mut run = |kernel, kind: u64, first_size: u64| {
                commands.call(Call {
                    kernel,
                    pages,
                    rows_side: side,
                    size_side: if kind == SEGMENTS_DISPATCH {
                        side
                    } else {
                        side.other()
                    },
                    size: match level {
                        0 => CallSize::Known(first_size),
                        _ => CallSize::Counted(level as u64 * DISPATCH_KINDS + kind),
                    },
                    arguments,
                });
            };
            run(&self.level, SEGMENTS_DISPATCH, segments);
            if has_tiles {
                run(&self.count, COUNT_DISPATCH, tiles.min(BUSY_WORKGROUPS));
                run(&self.scan, SEGMENTS_DISPATCH, segments);
                run(&self.scatter, SCATTER_DISPATCH, tiles);
            }
        }
        Ok(())
    }
}

/// Where the lists of a sort start.
struct Queues {
    first_level: u32,
    /// The queue of the even levels' segments, and that of the odd levels'.
    first_segments: [u32; 2],
    first_tile: u32,
}

impl Queues {
    /// Lists the work of the first level, with room for that of the others.
    fn list(commands: &mut Commands, batch: &Batch, level_count: usize) -> Result<Self> {
        // Each segment has a cut inside it, so no level has more segments than there are such cuts.
        let inner_cuts = batch.cuts.len() - batch.segments.len();
        let rows = u64::from(batch.sorted_rows);
        let queued_tiles = (rows / TILE_ROWS + rows / SOLO_ROWS) as usize;

        // One more level takes the segments that the last leaves.
        let mut levels = vec![Level::zeroed(); level_count + 1];
        levels[0].segments = batch.segments.len() as u32;
        levels[0].tiles = batch.tiles.len() as u32;

        let tile_bytes = queued_tiles.max(batch.tiles.len()) * size_of::<Stretch>();
        let piece_bytes = batch.cuts.len() as u64 * LIST_BYTES_PER_PIECE;
        let other_bytes = (tile_bytes + size_of_val(&levels[..])) as u64;
        commands.make_room(piece_bytes + other_bytes, 0)?;

        let first_cut = commands.list(&batch.cuts, 0);
        let first_tile = commands.list(&batch.tiles, queued_tiles);
        let as_listed = |segment: &Segment| Segment {
            first_cut: first_cut + segment.first_cut,
            last_cut: first_cut + segment.last_cut,
            first_tile: first_tile + segment.first_tile,
            ..*segment
        };
        let segments: Vec<Segment> = batch.segments.iter().map(as_listed).collect();

        Ok(Self {
            first_level: commands.returned_list(&levels),
            first_segments: [
                commands.list(&segments, inner_cuts),
                commands.list::<Segment>(&[], inner_cuts),
            ],
            first_tile,
        })
    }
}

/// The name and the WGSL of each of a level's kernels, in the order in which they run.
pub fn sources(printer: &Printer, order: &[Node]) -> [(&'static str, String); 4] {
    let blocks = printer.blocks(order);
    let shared = [
        &format!("const KEY_WORDS = {}u;\n", order.len()),
        &key_function(printer, order, &blocks),
        &first_step_function(printer, order[0], &blocks[0]),
        &bin_function(printer, order, &blocks),
        shaders!("program", "rows", "sort_digit", "sort"),
    ]
    .concat();

    let level = shaders!("sort_plan", "sort_bins", "sort_place", "sort_level");
    let kernels = [
        ("sort_level", level),
        ("sort_count", shaders!("sort_bins", "sort_count")),
        (
            "sort_scan",
            shaders!("sort_bins", "sort_place", "sort_scan"),
        ),
        ("sort_scatter", shaders!("sort_scatter")),
    ];
    kernels.map(|(name, own)| (name, format!("{shared}{own}")))
}

/// The WGSL function `key_of`, which gives every word of a row's key. `blocks` computes the words.
fn key_function(printer: &Printer, order: &[Node], blocks: &[String]) -> String {
    let statements = blocks.concat();
    let words: Vec<String> = order
        .iter()
        .map(|&word| printer.value(word, Width::Wide))
        .collect();
    let words = words.join(", ");
    format!(
        "fn key_of(row: Row) -> array<i64, KEY_WORDS> {{\n{statements}return array({words});\n}}\n"
    )
}

/// The WGSL function `first_step_of`, for a key whose first `word` is computed by `block`.
fn first_step_function(printer: &Printer, word: Node, block: &str) -> String {
    let width = printer.width(word);
    let value = printer.value(word, width);
    let step = format!("step_{}({value}, digit.fields[0])", width.adjective());
    format!("fn first_step_of(row: Row) -> u32 {{\n{block}return {step};\n}}\n")
}

/// The WGSL function `bin_of`, which gives a row's bin. It computes the words of the key one at a
/// time, and only as many as the digit has fields.
fn bin_function(printer: &Printer, order: &[Node], blocks: &[String]) -> String {
    let mut body = String::new();
    for (index, (&word, block)) in order.iter().zip(blocks).enumerate() {
        let width = printer.width(word);
        let value = printer.value(word, width);
        let place = format!("place_{}", width.adjective());
        body += &format!("if digit.used == {index}u {{ return placing.bin; }}\n");
        body += block;
        body += &format!("placing = {place}(placing, {value}, digit.fields[{index}]);\n");
    }
    format!(
        "fn bin_of(row: Row) -> u32 {{\nvar placing = Placing();\n{body}return placing.bin;\n}}\n"
    )
}

//! Runs `shaders/sort_*.wgsl`, which deal the rows of a batch of jobs into their pieces.
//! `shaders/sort.wgsl` explains how, and defines the terms.
//!
//! The host records a fixed number of levels, and learns only afterwards whether they were enough.
//! Nor does it know how much work a level will have, so each dispatch has the most workgroups that
//! it could need, and those with nothing to do end at once.

use std::sync::Mutex;

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::batch::{Batch, Cut, Segment};
use super::commands::{Call, Commands, Side, SortSpace};
use super::compiler::{Arguments, Compiler, Kernel, shaders};
use super::context::WORD_BYTES;
use super::stretch::Stretch;
use super::tuning::{BUSY_WORKGROUPS, MAX_BINS, MAX_ROUTES, SOLO_ROWS, TILE_ROWS, WORKGROUP};
use super::wgsl::{Printer, Width};
use crate::expr::program::Node;
use crate::{Error, Result};

/// The levels that a job gets if one workgroup sorts it.
const SOLO_LEVELS: usize = 3;
/// The levels that follow the last that has kernels for tiles.
const LEVELS_AFTER_TILES: usize = 2;
/// A batch gets one more level with tiles each time its longest job grows by this factor.
const GROWTH_PER_LEVEL: u64 = 48;
/// Every level takes at least a sample's rows off a segment. A sort that asks for this many extra
/// levels is taken to be a fault of the device.
const MAX_EXTRA_LEVELS: usize = 2000;
/// The most tiles that one workgroup counts.
const MAX_TILES_PER_COUNT: u64 = 16;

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
struct Depth {
    with_tiles: usize,
    without_tiles: usize,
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

    /// Gives all later batches more of the levels that this unfinished sort lacked.
    pub fn deepen(&self, outcome: &SortOutcome) -> Result<()> {
        let mut extra = self.extra_depth.lock().expect("no holder panics");
        if outcome.lacked_tiles {
            extra.with_tiles = 2 * extra.with_tiles + 1;
        }
        if outcome.lacked_levels {
            extra.without_tiles = 2 * extra.without_tiles + 1;
        }
        if extra.with_tiles.max(extra.without_tiles) >= MAX_EXTRA_LEVELS {
            return Err(Error::Device("it gave wrong answers while sorting".into()));
        }
        Ok(())
    }

    /// How many levels to record for segments of up to `longest` rows.
    fn depth_for(&self, longest: u64) -> Depth {
        let extra = *self.extra_depth.lock().expect("no holder panics");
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
        SortSpace {
            row_bytes: rows * row_bytes,
            plan_bytes: rows.div_ceil(SOLO_ROWS) * plan_bytes(self.key_words),
        }
    }

    /// Records every level of a batch's sort.
    pub fn record<'a>(&'a self, commands: &mut Commands<'a>, batch: &Batch) -> Result<()> {
        let Some(longest) = batch.segments.iter().map(|segment| segment.rows).max() else {
            return Ok(());
        };
        let depth = self.depth_for(longest.into());
        let level_count = depth.with_tiles + depth.without_tiles;
        let queues = Queues::list(commands, batch, level_count)?;
        let pages = batch.page_groups.pages_of(0);

        for level in 0..level_count {
            let has_tiles = level < depth.with_tiles;
            let segments = queues.most_segments(level);
            let tiles = queues.most_tiles(level);
            let tiles_per_count = tiles.div_ceil(BUSY_WORKGROUPS).min(MAX_TILES_PER_COUNT);
            let arguments = Arguments::new(&[
                queues.first_level + level as u32,
                queues.first_segments[level % 2],
                queues.first_segments[(level + 1) % 2],
                queues.first_tile,
                if has_tiles { tiles_per_count as u32 } else { 0 },
            ]);

            let mut run = |kernel, workgroups| {
                commands.call(Call {
                    kernel,
                    pages,
                    side: [Side::Even, Side::Odd][level % 2],
                    arguments,
                    workgroups,
                });
            };
            run(&self.level, segments);
            if has_tiles {
                run(&self.count, tiles.div_ceil(tiles_per_count));
                run(&self.scan, segments);
                run(&self.scatter, tiles);
            }
        }
        Ok(())
    }
}

/// Where the lists of a sort start, and how long they can get.
struct Queues {
    first_level: u32,
    /// The queue of the even levels' segments, and that of the odd levels'.
    first_segments: [u32; 2],
    first_tile: u32,
    listed_segments: usize,
    listed_tiles: usize,
    /// Each segment has a cut inside it, so no level has more segments than there are such cuts.
    inner_cuts: usize,
    /// The most tiles that the kernels can queue for a level.
    queued_tiles: usize,
}

impl Queues {
    /// Lists the work of the first level, with room for that of the others.
    fn list(commands: &mut Commands, batch: &Batch, level_count: usize) -> Result<Self> {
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
            listed_segments: segments.len(),
            listed_tiles: batch.tiles.len(),
            inner_cuts,
            queued_tiles,
        })
    }

    fn most_segments(&self, level: usize) -> u64 {
        match level {
            0 => self.listed_segments as u64,
            _ => self.inner_cuts as u64,
        }
    }

    fn most_tiles(&self, level: usize) -> u64 {
        match level {
            0 => self.listed_tiles as u64,
            _ => self.queued_tiles as u64,
        }
    }
}

/// The name and the WGSL of each of a level's kernels, in the order in which they run.
pub fn sources(printer: &Printer, order: &[Node]) -> [(&'static str, String); 4] {
    let blocks = printer.blocks(order);
    let shared = [
        &format!("const KEY_WORDS = {}u;\n", order.len()),
        &key_function(printer, order, &blocks),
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

/// The WGSL function `bin_of`, which gives a row's bin. It computes the words of the key one at a
/// time, and returns as soon as the later ones cannot matter.
fn bin_function(printer: &Printer, order: &[Node], blocks: &[String]) -> String {
    let mut body = String::new();
    for (index, (&word, block)) in order.iter().zip(blocks).enumerate() {
        let width = printer.width(word);
        let value = printer.value(word, width);
        let place = format!(
            "place_{}({value}, digit.fields[{index}], &bin)",
            width.adjective()
        );
        let is_last_field = format!("digit.used == {index}u + 1u");
        body += block;
        body += &format!("if {place} || {is_last_field} {{ return bin; }}\n");
    }
    format!("fn bin_of(row: Row) -> u32 {{\nvar bin = 0u;\n{body}return bin;\n}}\n")
}

//! Lays out a batch of jobs for the shaders: which rows are gathered, which are sorted where they
//! lie, and where each piece goes. `shaders/sort.wgsl` defines the terms.

use super::stretch::{GroupedStretches, PageGroups, Reach, Run, Stretch};
use super::tuning::{FRESH, IN_UNSORTED, SET_ASIDE, SOLO_ROWS, TILE_ROWS};
use crate::engine::Job;
use crate::engine::store::{Place, Slot, Span};

/// A shorter span is gathered with others, because a tile costs much the same however short it is.
const MIN_TILE_ROWS: u64 = 1024;
/// A level reads a row to count it, and again to scatter it.
const READS_PER_LEVEL: u64 = 2;
/// It also writes it.
pub const TRANSFERS_PER_LEVEL: u64 = READS_PER_LEVEL + 1;

/// The twin of `Cut` in `shaders/sort.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Cut {
    position: u32,
    to_page: u32,
}

/// The twin of `Segment` in `shaders/sort.wgsl`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Segment {
    pub start: u32,
    pub rows: u32,
    pub first_cut: u32,
    pub last_cut: u32,
    pub first_tile: u32,
    pub tile_count: u32,
}

/// All that the card must be told in order to write a batch of jobs to their slots.
pub struct Batch {
    pub page_groups: PageGroups,
    /// The rows to copy before the sort, either to their positions or straight to their slots.
    pub gathered: GroupedStretches,
    /// A segment for each job that has more than one piece. The others need no sort.
    pub segments: Vec<Segment>,
    pub cuts: Vec<Cut>,
    /// The tiles of the long segments. They lie in the first group of pages.
    pub tiles: Vec<Stretch>,
    /// The rows of all segments, which is also the next free position.
    pub sorted_rows: u32,
    /// How many times the gathering and the first level read or write a row.
    pub transfers: u64,
}

impl Batch {
    /// Lays out `jobs`. `slots` has a slot for each of their pieces, all in one page.
    pub fn new(jobs: &[Job], slots: &[Slot]) -> Self {
        let rows = jobs.iter().map(|job| job.rows.count()).sum();
        let mut batch = Self {
            page_groups: PageGroups::writing_to(slots[0].page),
            gathered: GroupedStretches::new(rows),
            segments: Vec::new(),
            cuts: Vec::new(),
            tiles: Vec::new(),
            sorted_rows: 0,
            transfers: 0,
        };

        let mut slots_left = slots;
        for job in jobs {
            debug_assert_eq!(job.sizes.iter().sum::<u64>(), job.rows.count());
            let job_slots = slots_left.split_off(..job.sizes.len());
            match job_slots.expect("each piece has a slot") {
                [only] => _ = batch.gather(job.rows.spans(), only.range.start as u32),
                several => batch.add_segment(job, several),
            }
        }
        batch
    }

    /// Copies spans end to end from `destination` on, and gives how many rows they have.
    fn gather<'a>(&mut self, spans: impl IntoIterator<Item = &'a Span>, destination: u32) -> u32 {
        let mut rows = 0;
        for span in spans {
            let Place { page, range } = span.place();
            let Reach { group, origin } = self.page_groups.reach(page);
            let run = Run {
                source: range,
                origin,
                destination: destination + rows,
                owner: 0,
            };
            self.count_transfers(&run, 1);
            self.gathered.add(group, run);
            rows += span.len() as u32;
        }
        rows
    }

    fn add_segment(&mut self, job: &Job, slots: &[Slot]) {
        let start = self.sorted_rows;
        let first_cut = self.cuts.len() as u32;
        let first_tile = self.tiles.len() as u32;

        for slot in slots {
            let to_page = (slot.range.start as u32).wrapping_sub(self.sorted_rows);
            self.sorted_rows += (slot.range.end - slot.range.start) as u32;
            self.cuts.push(Cut {
                position: self.sorted_rows,
                to_page,
            });
        }

        if job.rows.count() > SOLO_ROWS {
            self.add_tiles(job.rows.spans(), start);
        } else {
            self.gather(job.rows.spans(), SET_ASIDE + start);
            self.transfers += TRANSFERS_PER_LEVEL * job.rows.count();
        }

        self.segments.push(Segment {
            start,
            rows: self.sorted_rows - start,
            first_cut,
            last_cut: self.cuts.len() as u32 - 1,
            first_tile,
            tile_count: self.tiles.len() as u32 - first_tile,
        });
    }

    /// Lists the tiles of the long segment at `start`. Rows are read where they lie if they can be.
    fn add_tiles(&mut self, spans: &[Span], start: u32) {
        let plan = start / SOLO_ROWS as u32;
        let mut position = start;

        let mut to_gather = Vec::new();
        for span in spans {
            let Place { page, range } = span.place();
            let Reach { group, origin } = self.page_groups.reach(page);
            if group > 0 || span.len() < MIN_TILE_ROWS {
                to_gather.push(span);
                continue;
            }
            self.tile(Run {
                source: range,
                origin,
                destination: position,
                owner: plan,
            });
            position += span.len() as u32;
        }

        let gathered_rows = self.gather(to_gather, SET_ASIDE + position);
        self.tile(Run {
            source: position.into()..(position + gathered_rows).into(),
            origin: IN_UNSORTED,
            destination: position,
            owner: plan,
        });
    }

    fn tile(&mut self, run: Run) {
        self.count_transfers(&run, READS_PER_LEVEL);
        self.tiles.extend(run.stretches(TILE_ROWS));
    }

    /// Counts a run as written once, and as read so many times unless it is fresh.
    fn count_transfers(&mut self, run: &Run, reads: u64) {
        let reads = if run.origin == FRESH { 0 } else { reads };
        self.transfers += (reads + 1) * run.rows();
    }
}

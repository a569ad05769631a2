//! Divides runs of consecutive rows among workgroups, and tells those where to find them.

use std::ops::Range;

use indexmap::IndexSet;

use super::tuning::{BUSY_WORKGROUPS, FRESH, IN_FIRST_SOURCE, IN_PAGE, SOURCE_PAGES};

/// The rows that one workgroup gathers or measures are a multiple of this, but for the last.
const STRETCH_STEP_ROWS: u64 = 2048;
/// The most rows that it takes. A sum of so many 16-bit values must fit 32 bits.
const MAX_STRETCH_ROWS: u64 = 65536;
const _: () = assert!(MAX_STRETCH_ROWS * u16::MAX as u64 <= u32::MAX as u64);

/// The consecutive rows that one workgroup handles. It is the twin of `Stretch` in
/// `shaders/rows.wgsl`, which explains the fields.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Stretch {
    pub source: u64,
    pub rows: u32,
    pub origin: u32,
    pub destination: u32,
    pub owner: u32,
}

/// Consecutive rows of any length, which are still to be cut into stretches.
pub struct Run {
    pub source: Range<u64>,
    pub origin: u32,
    pub destination: u32,
    pub owner: u32,
}

impl Run {
    pub fn rows(&self) -> u64 {
        self.source.end - self.source.start
    }

    /// Cuts it into stretches of `stretch_rows`, and a last one of the rest.
    pub fn stretches(self, stretch_rows: u64) -> impl Iterator<Item = Stretch> {
        let offsets = (0..self.rows()).step_by(stretch_rows as usize);
        offsets.map(move |offset| Stretch {
            source: self.source.start + offset,
            rows: stretch_rows.min(self.rows() - offset) as u32,
            origin: self.origin,
            destination: self.destination + offset as u32,
            owner: self.owner,
        })
    }
}

/// The length of stretch at which to gather or measure so many rows. Short stretches spread a
/// little work over the card, and long ones leave fewer records for the host to merge.
pub fn stretch_rows_for(total_rows: u64) -> u64 {
    let even_share = total_rows.div_ceil(BUSY_WORKGROUPS).max(1);
    even_share
        .next_multiple_of(STRETCH_STEP_ROWS)
        .min(MAX_STRETCH_ROWS)
}

/// The pages that some work touches. A dispatch can read only a few, so they are dealt into
/// *groups*, in the order in which they come up.
#[derive(Default)]
pub struct PageGroups {
    /// The page that is written, which belongs to every group.
    written: Option<usize>,
    others: IndexSet<usize>,
}

/// How a kernel reaches some rows.
#[derive(Clone, Copy)]
pub struct Reach {
    /// The group of pages that it must be given. Fresh rows count as part of the first.
    pub group: usize,
    /// The rows' origin within that group.
    pub origin: u32,
}

/// The pages of one group, in the order of their bindings.
pub type BoundPages = [Option<usize>; 1 + SOURCE_PAGES];

impl PageGroups {
    pub fn writing_to(page: usize) -> Self {
        Self {
            written: Some(page),
            others: IndexSet::new(),
        }
    }

    /// Says how to reach the rows of a page, or fresh rows if there is none.
    pub fn reach(&mut self, page: Option<usize>) -> Reach {
        let in_first_group = |origin| Reach { group: 0, origin };
        let Some(page) = page else {
            return in_first_group(FRESH);
        };
        if Some(page) == self.written {
            return in_first_group(IN_PAGE);
        }

        let (index, _) = self.others.insert_full(page);
        Reach {
            group: index / SOURCE_PAGES,
            origin: IN_FIRST_SOURCE + (index % SOURCE_PAGES) as u32,
        }
    }

    pub fn pages_of(&self, group: usize) -> BoundPages {
        let mut pages = BoundPages::default();
        pages[0] = self.written;
        for (place, page) in pages[1..].iter_mut().enumerate() {
            *page = self.others.get_index(group * SOURCE_PAGES + place).copied();
        }
        pages
    }
}

/// Stretches to gather or to measure, by the group of pages that they lie in.
pub struct GroupedStretches {
    stretch_rows: u64,
    pub by_group: Vec<Vec<Stretch>>,
}

impl GroupedStretches {
    /// Starts a list that will cover about so many rows.
    pub fn new(total_rows: u64) -> Self {
        Self {
            stretch_rows: stretch_rows_for(total_rows),
            by_group: Vec::new(),
        }
    }

    pub fn add(&mut self, group: usize, run: Run) {
        if self.by_group.len() <= group {
            self.by_group.resize_with(group + 1, Vec::new);
        }
        self.by_group[group].extend(run.stretches(self.stretch_rows));
    }
}

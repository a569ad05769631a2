//! Computes, from a row's id, facts about the load that brought it, and the row's `event_time`.

use std::cell::OnceCell;

use super::in_order::Firing;
use super::{Load, Loads};
use crate::expr::program::{Binary, Interval, Node, Program, stream};
use crate::spec::settings::Arrival;

/// In a load of up to this many rows, multiplying by a 64-bit reciprocal divides exactly.
const MAX_EXACT_ROWS: i64 = 1 << 32;

/// Adds nodes to a program that tell which load a row came in, and what follows from that.
///
/// Nothing is worked out until a column asks for it. If there is one regular feed, the nodes are
/// plain arithmetic. If not, a fact that follows no straight line takes a table, of a word a load.
pub struct Origin<'a> {
    loads: &'a Loads,
    /// The row's id.
    id: Node,
    numbered: OnceCell<Numbered<'a>>,
}

/// The loads, numbered from 0 in the order of their ids.
struct Numbered<'a> {
    /// The number of the load that holds the row.
    number: Node,
    loads: Listing<'a>,
}

/// Enough of the loads to give any fact about all of them.
enum Listing<'a> {
    /// All but the existing table come from one regular feed. Every fact about those changes by a
    /// fixed step, so these few stand for them all.
    Regular {
        /// The first three loads, and the last.
        landmarks: [Load<'a>; 4],
    },
    /// Every load is listed, in as few bytes as give it back.
    Irregular {
        firings: Vec<ListedFiring>,
        first_ids: Vec<i64>,
    },
}

/// A [`Firing`] without its time, which the feed's schedule can tell.
#[derive(Clone, Copy)]
struct ListedFiring {
    feed: u32,
    number: u32,
}

impl<'a> Numbered<'a> {
    /// Numbers the loads by division, if one regular feed has all but the existing table.
    fn regular(program: &mut Program, loads: &'a Loads, id: Node) -> Option<Self> {
        let feeds = loads.feeds.iter();
        let mut busy_feeds = feeds.filter(|feed| feed.section.is_some() && feed.rows.total() > 0);
        let feed = busy_feeds.next()?;
        let is_only_feed = busy_feeds.next().is_none();
        if !is_only_feed || !feed.is_regular() || !loads.sample.keeps_all() {
            return None;
        }

        let mut in_order = loads.iter();
        let first = in_order.next()?;
        let second = in_order.next()?;
        let third = in_order.next()?;
        let last = loads.holding(loads.rows() - 1);

        let count = feed.rows.firings() + u64::from(loads.existing().is_some());
        let second_id = second.ids.start as i64;
        Some(Self {
            number: program.even_step_index(second_id, second.rows() as i64, count as usize, id),
            loads: Listing::Regular {
                landmarks: [first, second, third, last],
            },
        })
    }

    /// Numbers any loads, by going through them all.
    fn irregular(program: &mut Program, loads: &'a Loads, id: Node) -> Self {
        let mut firings = Vec::new();
        let mut first_ids = Vec::new();
        for load in loads.iter() {
            first_ids.push(load.ids.start as i64);
            firings.push(ListedFiring {
                feed: load.firing.feed as u32,
                number: load.firing.number as u32,
            });
        }
        Self {
            number: program.step_index(&first_ids, id),
            loads: Listing::Irregular { firings, first_ids },
        }
    }
}

impl<'a> Origin<'a> {
    pub fn new(loads: &'a Loads, id: Node) -> Self {
        Self {
            loads,
            id,
            numbered: OnceCell::new(),
        }
    }

    /// Returns the instant at which the row was loaded.
    pub fn commit(&self, program: &mut Program) -> Node {
        self.field(program, |load| load.commit())
    }

    /// Returns a node that is 1 for the rows of the `[[load]]` with this index.
    pub fn is_from_feed(&self, program: &mut Program, feed: usize) -> Node {
        // The existing table is number 0, so feeds count from 1.
        let number = |feed: Option<usize>| feed.map_or(0, |index| index as i64 + 1);
        let rows_feed = self.field(program, |load| number(load.feed()));
        program.with(Binary::Equal, rows_feed, number(Some(feed)))
    }

    /// Returns a node that is 1 for the rows that are replayed from files.
    pub fn is_replayed(&self, program: &mut Program) -> Node {
        self.field(program, |load| load.source.files.is_some().into())
    }

    /// Returns where a replayed row, whose id is `real_id` before any sampling, lies in the columns
    /// that were read from the files.
    pub fn position_in_files(&self, program: &mut Program, real_id: Node) -> Node {
        let offset = self.field(program, |load| self.loads.replay_offset(load).unwrap_or(0));
        program.binary(Binary::Add, real_id, offset)
    }

    fn numbered(&self, program: &mut Program) -> &Numbered<'a> {
        self.numbered.get_or_init(|| {
            Numbered::regular(program, self.loads, self.id)
                .unwrap_or_else(|| Numbered::irregular(program, self.loads, self.id))
        })
    }

    /// Returns a node whose value is what `read` gives for the row's load. It is 0 in a scenario
    /// with no loads. Over the loads of a regular feed, `read` must change by a fixed step.
    fn field(&self, program: &mut Program, read: impl Fn(&Load) -> i64) -> Node {
        let Numbered { number, loads } = self.numbered(program);
        match loads {
            Listing::Regular { landmarks } => {
                let [first, second, third, _] = landmarks.each_ref().map(read);
                program.line_after_first(first, second, third.wrapping_sub(second), *number)
            }
            Listing::Irregular { firings, first_ids } => program.tabulate(*number, |number| {
                let load = self.listed_load(firings, first_ids, number as usize);
                load.as_ref().map_or(0, &read)
            }),
        }
    }

    /// Returns the least range that holds what `read` gives for every load, if there is any load.
    fn hull(&self, program: &mut Program, read: impl Fn(&Load) -> Interval) -> Option<Interval> {
        match &self.numbered(program).loads {
            Listing::Regular { landmarks } => landmarks.iter().map(read).reduce(Interval::hull),
            Listing::Irregular { firings, first_ids } => (0..)
                .map_while(|number| self.listed_load(firings, first_ids, number))
                .map(|load| read(&load))
                .reduce(Interval::hull),
        }
    }

    /// Gives back the load with this number from the lists of [`Listing::Irregular`].
    #[inline]
    fn listed_load(
        &self,
        firings: &[ListedFiring],
        first_ids: &[i64],
        number: usize,
    ) -> Option<Load<'a>> {
        let listed = firings.get(number)?;
        let feed = listed.feed as usize;
        let source = &self.loads.feeds[feed];
        let next_id = first_ids.get(number + 1);
        Some(Load {
            ids: first_ids[number] as u64..next_id.map_or(self.loads.rows(), |&id| id as u64),
            firing: Firing::of(source, feed, listed.number.into()),
            source,
        })
    }

    /// Returns the row's `event_time`, which is an instant in the window of its load.
    pub fn event_time(&self, program: &mut Program, seed: u64) -> Node {
        let is_shuffled = self.field(program, |load| {
            (load.source.arrival == Arrival::Shuffled).into()
        });
        let shuffled = self.random_offset(program, seed);
        let ordered = self.even_offset(program);
        let offset = program.select(is_shuffled, shuffled, ordered);

        let window_start = self.field(program, |load| load.window().start);
        let time = program.binary(Binary::Add, window_start, offset);

        // Range analysis cannot see that each offset stays inside its own window.
        match self.hull(program, possible_times) {
            Some(range) => program.assume(time, range),
            None => time,
        }
    }

    /// Returns an offset into the load's window that is drawn uniformly for each row.
    fn random_offset(&self, program: &mut Program, seed: u64) -> Node {
        let random_bits = program.hash64(stream(seed, "event_time"), self.id);
        let width = self.field(program, window_width);
        program.binary(Binary::MulHigh64, random_bits, width)
    }

    /// Returns an offset into the load's window that spreads its rows evenly, in the order of their
    /// ids.
    ///
    /// For the row of rank i among n, in a window of width W, it is floor(i * W / n). That product
    /// could overflow, so it is computed as i * floor(W / n) + floor(i * (W % n) / n).
    fn even_offset(&self, program: &mut Program) -> Node {
        let ranks = self.hull(program, |load| Interval::new(0, load.rows() as i64 - 1));
        let ranks = ranks.unwrap_or(Interval::new(0, 0));
        let first_id = self.field(program, |load| load.ids.start as i64);
        let rank = program.binary(Binary::Sub, self.id, first_id);
        let rank = program.assume(rank, ranks);

        let step = self.field(program, |load| window_width(load) / load.rows() as i64);

        // A program cannot divide by a variable, so (W % n) / n is a 64-bit fraction, rounded up.
        let fraction = self.field(program, |load| {
            ((spare_width(load) as u128) << 64).div_ceil(load.rows().into()) as i64
        });
        let mut extra = program.binary(Binary::MulHigh64, rank, fraction);
        if ranks.high >= MAX_EXACT_ROWS {
            extra = self.correct_quotient(program, rank, extra);
        }

        let whole_steps = program.binary(Binary::Mul, rank, step);
        program.binary(Binary::Add, whole_steps, extra)
    }

    /// Corrects an `estimate` of floor(i * (W % n) / n) that may be one too high. If it is, the
    /// remainder that it leaves is negative.
    fn correct_quotient(&self, program: &mut Program, rank: Node, estimate: Node) -> Node {
        let spare = self.field(program, spare_width);
        let rows = self.field(program, |load| load.rows() as i64);

        let dividend = program.binary(Binary::Mul, rank, spare);
        let multiple = program.binary(Binary::Mul, estimate, rows);
        let remainder = program.binary(Binary::Sub, dividend, multiple);
        let is_too_high = program.with(Binary::Less, remainder, 0);
        program.binary(Binary::Sub, estimate, is_too_high)
    }
}

/// Returns the length of a load's window, in microseconds.
fn window_width(load: &Load) -> i64 {
    let window = load.window();
    window.end - window.start
}

/// Returns the microseconds that are left over when a load's window is divided equally among its
/// rows.
fn spare_width(load: &Load) -> i64 {
    window_width(load) % load.rows() as i64
}

/// Returns the range of `event_time` in a load. If its window is empty, all rows are at the start.
fn possible_times(load: &Load) -> Interval {
    let window = load.window();
    Interval::new(window.start, window.start.max(window.end - 1))
}

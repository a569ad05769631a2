//! Computes, from a row's id, facts about the load that brought it, and the row's `event_time`.

use super::Load;
use crate::expr::program::{Binary, Interval, Node, Program, stream};
use crate::spec::settings::Arrival;

/// In a load of up to this many rows, multiplying by a 64-bit reciprocal divides exactly.
const MAX_EXACT_ROWS: u64 = 1 << 32;

/// Adds nodes to a program that tell which load a row came in, and what follows from that.
pub struct Origin<'a> {
    /// Every load, in the order of their ids.
    pub loads: &'a [Load],
    /// The row's id.
    id: Node,
    /// The index in `loads` of the one that holds the row.
    load_index: Node,
}

impl<'a> Origin<'a> {
    pub fn new(program: &mut Program, loads: &'a [Load], id: Node) -> Self {
        let first_ids: Vec<i64> = loads.iter().map(|load| load.ids.start as i64).collect();
        Self {
            loads,
            id,
            load_index: program.step_index(&first_ids, id),
        }
    }

    /// Returns a node whose value is what `read` gives for the row's load. It is 0 in a scenario
    /// with no loads.
    pub fn field(&self, program: &mut Program, read: impl Fn(&Load) -> i64) -> Node {
        program.tabulate(self.load_index, |index| {
            self.loads.get(index as usize).map_or(0, &read)
        })
    }

    /// Returns the row's `event_time`, which is an instant in the window of its load.
    pub fn event_time(&self, program: &mut Program, seed: u64) -> Node {
        let is_shuffled = self.field(program, |load| (load.arrival == Arrival::Shuffled).into());
        let shuffled = self.random_offset(program, seed);
        let ordered = self.even_offset(program);
        let offset = program.select(is_shuffled, shuffled, ordered);

        let window_start = self.field(program, |load| load.window.start);
        let time = program.binary(Binary::Add, window_start, offset);

        // Range analysis cannot see that each offset stays inside its own window.
        let all_times = self.loads.iter().map(possible_times).reduce(Interval::hull);
        match all_times {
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
        let most_rows = self.loads.iter().map(Load::rows).max().unwrap_or(1);
        let first_id = self.field(program, |load| load.ids.start as i64);
        let rank = program.binary(Binary::Sub, self.id, first_id);
        let rank = program.assume(rank, Interval::new(0, most_rows as i64 - 1));

        let step = self.field(program, |load| window_width(load) / load.rows() as i64);

        // A program cannot divide by a variable, so (W % n) / n is a 64-bit fraction, rounded up.
        let fraction = self.field(program, |load| {
            ((spare_width(load) as u128) << 64).div_ceil(load.rows().into()) as i64
        });
        let mut extra = program.binary(Binary::MulHigh64, rank, fraction);
        if most_rows > MAX_EXACT_ROWS {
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
    load.window.end - load.window.start
}

/// Returns the microseconds that are left over when a load's window is divided equally among its
/// rows.
fn spare_width(load: &Load) -> i64 {
    window_width(load) % load.rows() as i64
}

/// Returns the range of `event_time` in a load. If its window is empty, all rows are at the start.
fn possible_times(load: &Load) -> Interval {
    let last = load.window.start.max(load.window.end - 1);
    Interval::new(load.window.start, last)
}

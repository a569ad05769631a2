//! Which rows arrive when: the existing table and every load, with their ids and time windows.

use std::ops::Range;

use super::replay::Replay;
use super::schedule::{Cadence, Clock, Schedule, outside_calendar};
use super::{MAX_ROWS, too_many_rows};
use crate::base::time::DAY;
use crate::engine::write::unsorted_count;
use crate::expr::program::{Binary, Interval, Node, Program, stream};
use crate::spec::settings::Arrival;
use crate::spec::source::{Checked, Problem};
use crate::spec::spanned::Spanned;
use crate::spec::units::Period;
use crate::spec::{Spec, sections};

/// One write of new rows.
#[derive(Clone, Debug)]
pub struct Load {
    pub commit: i64,
    pub ids: Range<u64>,
    pub writers: u64,
    /// Which `[[load]]` this is; `None` for the existing table.
    pub feed: Option<usize>,
    pub cadence: Cadence,
    /// If it has real rows: what to add to a row's id, before any sampling, for its place in their columns.
    pub replays: Option<i64>,
    window: Range<i64>,
    arrival: Arrival,
}

impl Load {
    pub fn rows(&self) -> u64 {
        self.ids.end - self.ids.start
    }

    /// When it is written unsorted.
    pub fn partitions(&self, capacity: u64) -> u64 {
        unsorted_count(self.rows(), self.writers, capacity)
    }
}

/// The existing table and then the loads, in commit order. Empty ones are left out.
pub fn plan(
    file: &Spec,
    clock: Clock,
    schedules: &[Schedule],
    replay: &mut Replay,
) -> Checked<Vec<Load>> {
    let mut loads = Vec::new();
    if let Some(entry) = &file.existing {
        let existing = entry.get_ref();
        let covers = existing
            .covers
            .as_ref()
            .map_or(Period::default(), |covers| *covers.get_ref());
        loads.push(Load {
            commit: clock.start,
            ids: 0..existing.rows(),
            replays: None,
            writers: existing.writers.0,
            feed: None,
            cadence: Cadence::Once,
            window: covers
                .after(clock.start, -1)
                .ok_or_else(|| outside_calendar(entry))?..clock.start,
            arrival: existing.arrival,
        });
    }
    for (feed, (entry, schedule)) in file.load.iter().zip(schedules).enumerate() {
        let load = entry.get_ref();
        let covers = load
            .covers
            .as_ref()
            .or(load.every.as_ref())
            .map(|covers| *covers.get_ref());
        let covers = covers
            .or(load.files.as_ref().map(|_| Period::default()))
            .ok_or_else(|| {
                Problem::at(entry, "a load with `at` needs `covers`")
                    .help("say how much time its rows span: covers = \"1 day\"")
            })?;
        for (k, rows) in (1..).zip(row_counts(entry, schedule)?) {
            let commit = schedule.firing(k);
            let end = load.lag.after(commit, -1);
            let window = end.and_then(|end| Some(covers.after(end, -1)?..end));
            let window = window.ok_or_else(|| outside_calendar(entry))?;
            loads.push(Load {
                commit,
                ids: 0..rows,
                replays: None,
                writers: load.writers.0,
                feed: Some(feed),
                cadence: schedule.cadence(k.min(schedule.in_run)),
                window,
                arrival: load.arrival,
            });
        }
    }
    loads.retain(|load| load.commit <= clock.end);
    loads.sort_by_key(|load| load.commit);
    replay.deal(file, &mut loads);
    loads.retain(|load| load.rows() > 0);

    let mut next_id: u64 = 0;
    for load in &mut loads {
        load.ids = next_id..next_id.saturating_add(load.rows());
        load.replays = load.replays.map(|first| first - next_id as i64);
        next_id = load.ids.end;
        if next_id > MAX_ROWS {
            return Err(match (load.feed, &file.existing) {
                (None, Some(existing)) => Problem::at(
                    existing.get_ref().rows.as_ref().expect("it has rows"),
                    too_many_rows(),
                ),
                (feed, _) => Problem::at(&file.load[feed.unwrap_or(0)], too_many_rows()),
            });
        }
    }
    Ok(loads)
}

fn row_counts(entry: &Spanned<sections::Load>, schedule: &Schedule) -> Checked<Vec<u64>> {
    let load = entry.get_ref();
    let growth = |k: u64| {
        let years = (schedule.firing(k) - schedule.firing(1)) as f64 / (365.25 * DAY as f64);
        libm::pow(1.0 + load.yearly_growth.0, years)
    };
    let firings = 1..=schedule.count;
    match (&load.rows, &load.total_rows) {
        (Some(rows), None) => Ok(firings
            .map(|k| libm::round(rows.get_ref().0 as f64 * growth(k)) as u64)
            .collect()),
        (None, Some(total)) if total.get_ref().0 > MAX_ROWS => {
            Err(Problem::at(total, too_many_rows()))
        }
        (None, Some(total)) => {
            let weight = |k| {
                ((schedule.firing(k) - schedule.firing(k - 1)).max(1) as f64 * growth(k)).min(1e24)
                    as u128
            };
            let (total, whole) = (
                u128::from(total.get_ref().0),
                firings.clone().map(weight).sum::<u128>(),
            );
            let (mut so_far, mut dealt) = (0, 0);
            // Scaled down only where the product would not fit, which takes absurd growth.
            let shift = (u128::BITS - whole.leading_zeros()).saturating_sub(80);
            let share = |k| {
                so_far += weight(k);
                let due = (total * (so_far >> shift) / (whole >> shift)) as u64;
                due - std::mem::replace(&mut dealt, due)
            };
            Ok(firings.map(share).collect())
        }
        (Some(_), Some(total)) => Err(Problem::at(
            total,
            "a load has `rows` or `total_rows`, not both",
        )),
        (None, None) if load.files.is_some() => Ok(firings.map(|_| u64::MAX).collect()),
        (None, None) => Err(Problem::at(entry, "this load has no rows")
            .help("add rows (for each firing), total_rows or files")),
    }
}

/// Facts about the load that a row came in, as nodes of its id.
pub struct Origin<'a> {
    pub loads: &'a [Load],
    id: Node,
    index: Node,
}

impl<'a> Origin<'a> {
    pub fn new(program: &mut Program, loads: &'a [Load], id: Node) -> Self {
        let first_ids: Vec<i64> = loads.iter().map(|load| load.ids.start as i64).collect();
        Self {
            loads,
            id,
            index: program.step_index(&first_ids, id),
        }
    }

    pub fn field(&self, program: &mut Program, read: impl Fn(&Load) -> i64) -> Node {
        program.tabulate(self.index, |index| {
            self.loads.get(index as usize).map_or(0, &read)
        })
    }

    pub fn event_time(&self, program: &mut Program, seed: u64) -> Node {
        let width = |load: &Load| load.window.end - load.window.start;
        let is_shuffled = self.field(program, |load| (load.arrival == Arrival::Shuffled).into());
        let (bits, span) = (
            program.hash64(stream(seed, "event_time"), self.id),
            self.field(program, width),
        );
        let shuffled = program.binary(Binary::MulHigh64, bits, span);

        // floor(i * W / n) = i * (W / n) + floor(i * (W % n) / n), the last by a 64-bit reciprocal.
        let rest = |load: &Load| width(load) % load.rows() as i64;
        let first = self.field(program, |load| load.ids.start as i64);
        let most_rows = self.loads.iter().map(Load::rows).max().unwrap_or(1);
        let rank = program.binary(Binary::Sub, self.id, first);
        let rank = program.assume(rank, Interval::new(0, most_rows as i64 - 1));
        let step = self.field(program, |load| width(load) / load.rows() as i64);
        let ratio = self.field(program, |load| {
            ((rest(load) as u128) << 64).div_ceil(load.rows().into()) as i64
        });
        let mut fraction = program.binary(Binary::MulHigh64, rank, ratio);
        if most_rows > 1 << 32 {
            // The reciprocal can now be one too high, which leaves a negative remainder.
            let (rest, rows) = (
                self.field(program, rest),
                self.field(program, |load| load.rows() as i64),
            );
            let (exact, estimate) = (
                program.binary(Binary::Mul, rank, rest),
                program.binary(Binary::Mul, fraction, rows),
            );
            let remainder = program.binary(Binary::Sub, exact, estimate);
            let over = program.with(Binary::Less, remainder, 0);
            fraction = program.binary(Binary::Sub, fraction, over);
        }
        let whole = program.binary(Binary::Mul, rank, step);
        let ordered = program.binary(Binary::Add, whole, fraction);

        let (within, start) = (
            program.select(is_shuffled, shuffled, ordered),
            self.field(program, |load| load.window.start),
        );
        let time = program.binary(Binary::Add, start, within);
        let windows = self.loads.iter().map(|load| {
            Interval::new(
                load.window.start,
                load.window.start.max(load.window.end - 1),
            )
        });
        windows
            .reduce(Interval::hull)
            .map_or(time, |range| program.assume(time, range))
    }
}

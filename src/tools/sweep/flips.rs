//! Follows each layout's cost along one setting, and finds where the cheapest changes.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::grid::{Axis, Point, SEED};
use crate::{Estimate, Summary};

/// A step of one setting that changes the cheapest layout, by the mean over seeds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Flip {
    /// The setting's path.
    pub setting: String,
    /// Its neighbouring values.
    pub between: [String; 2],
    /// The cheapest layout at each.
    pub layouts: [String; 2],
    /// The other settings of each slice of the grid in which it happens.
    pub with: Vec<Vec<String>>,
    /// How many slices there are.
    pub slices: usize,
}

impl fmt::Display for Flip {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            setting,
            between: [low, high],
            layouts: [from, to],
            with,
            slices,
        } = self;
        write!(f, "{setting} from {low} to {high}: {from} -> {to}")?;
        match &with[..] {
            _ if with.len() == *slices => Ok(()),
            [others] => write!(f, " (with {})", others.join(", ")),
            _ => write!(f, " (in {} of {slices} cases)", with.len()),
        }
    }
}

/// The grid, seen along one axis.
pub struct View<'a> {
    pub axis: &'a Axis,
    /// Their names. Layouts are matched by their place, since a setting can change a name.
    pub layouts: Vec<String>,
    pub slices: Vec<Slice>,
    /// Whether costs are means over seeds.
    pub has_seeds: bool,
}

/// The points that differ only in the axis, and in their seeds.
pub struct Slice {
    pub others: Vec<String>,
    /// For each value that has a result.
    pub stops: Vec<Stop>,
}

pub struct Stop {
    pub value: usize,
    /// Each layout's twelve months: the least, the mean and the most over seeds.
    pub costs: Vec<Estimate>,
    pub winner: usize,
}

impl Stop {
    fn new(value: usize, seeds: &[&Summary]) -> Option<Self> {
        let layouts = &seeds.first()?.layouts;
        let cost = |layout: usize| {
            let each = || {
                seeds
                    .iter()
                    .map(|seed| seed.layouts[layout].dollars.twelve_months.mid)
            };
            let (low, high) = (
                each().fold(f64::MAX, f64::min),
                each().fold(f64::MIN, f64::max),
            );
            Estimate {
                low,
                mid: each().sum::<f64>() / seeds.len() as f64,
                high,
            }
        };
        let costs: Vec<Estimate> = (0..layouts.len()).map(cost).collect();
        let rivals = (0..layouts.len()).filter(|&at| at == 0 || layouts[at].can_be_bought);
        let winner = rivals.min_by(|&a, &b| costs[a].mid.total_cmp(&costs[b].mid))?;
        Some(Self {
            value,
            costs,
            winner,
        })
    }
}

impl Slice {
    pub fn flips(&self) -> impl Iterator<Item = [&Stop; 2]> {
        self.stops
            .array_windows()
            .map(|[a, b]| [a, b])
            .filter(|[a, b]| a.winner != b.winner)
    }
}

impl View<'_> {
    pub fn flips(&self) -> Vec<Flip> {
        let mut found = IndexMap::<_, Vec<Vec<String>>>::new();
        for slice in &self.slices {
            for pair in slice.flips() {
                let step = pair.map(|stop| (stop.value, stop.winner));
                found.entry(step).or_default().push(slice.others.clone());
            }
        }
        found.sort_keys();
        let flip = |(step, with): ([(usize, usize); 2], _)| Flip {
            setting: self.axis.path.clone(),
            between: step.map(|(value, _)| self.axis.values[value].clone()),
            layouts: step.map(|(_, winner)| self.layouts[winner].clone()),
            slices: self.slices.len(),
            with,
        };
        found.into_iter().map(flip).collect()
    }
}

fn layout_names(summaries: &[Option<&Summary>]) -> Vec<String> {
    let done = || summaries.iter().flatten();
    let name = |at: usize| {
        let mut names = done()
            .filter_map(|summary| summary.layouts.get(at))
            .map(|layout| &layout.name);
        let first = names
            .next()
            .filter(|first| names.all(|other| other == *first));
        first.cloned().unwrap_or_else(|| format!("layout.{at}"))
    };
    (0..done()
        .map(|summary| summary.layouts.len())
        .max()
        .unwrap_or(0))
        .map(name)
        .collect()
}

/// One for each setting that varies. The seed gets one only if nothing else does.
pub fn views<'a>(
    axes: &'a [Axis],
    points: &[Point],
    summaries: &[Option<&Summary>],
) -> Vec<View<'a>> {
    let (seeds, settings): (Vec<usize>, Vec<usize>) = (0..axes.len())
        .filter(|&at| axes[at].values.len() > 1)
        .partition(|&at| axes[at].path == SEED);
    let view = |&along: &usize| {
        let mut slices = IndexMap::<Vec<String>, Vec<Vec<&Summary>>>::new();
        for (point, summary) in points.iter().zip(summaries) {
            let others = settings
                .iter()
                .filter(|&&at| at != along)
                .map(|&at| axes[at].setting(point[at]));
            let empty = || vec![Vec::new(); axes[along].values.len()];
            slices.entry(others.collect()).or_insert_with(empty)[point[along]].extend(summary);
        }
        let slice = |(others, values): (_, Vec<Vec<&Summary>>)| {
            let stops = values
                .iter()
                .enumerate()
                .filter_map(|(value, seeds)| Stop::new(value, seeds));
            Slice {
                others,
                stops: stops.collect(),
            }
        };
        View {
            axis: &axes[along],
            layouts: layout_names(summaries),
            slices: slices
                .into_iter()
                .map(slice)
                .filter(|slice| !slice.stops.is_empty())
                .collect(),
            has_seeds: !seeds.is_empty() && !settings.is_empty(),
        }
    };
    let views = if settings.is_empty() {
        &seeds
    } else {
        &settings
    }
    .iter()
    .map(view);
    views.filter(|view| !view.slices.is_empty()).collect()
}

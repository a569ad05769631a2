//! Follows each layout's cost along one setting, and finds where the cheapest changes.
//!
//! A [`View`] is the grid seen along one axis. It has a [`Slice`] for each combination of the other
//! settings, and a slice has a [`Contest`] of the layouts at each value of the axis.

use std::fmt;

use indexmap::IndexMap;
use serde::Serialize;

use super::grid::{Axis, Point};
use crate::spec::Override;
use crate::{Estimate, Summary};

/// A step of one setting that changes the cheapest layout, by the mean over seeds.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SweepFlip {
    /// The setting's path.
    pub setting: String,
    /// The setting's values before and after the step.
    pub between: [String; 2],
    /// The cheapest layouts before and after the step.
    pub layouts: [String; 2],
    /// The other settings of each slice of the grid in which it happens.
    pub with: Vec<Vec<String>>,
    /// How many slices there are, with or without this flip.
    pub slices: usize,
}

impl fmt::Display for SweepFlip {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [value_before, value_after] = &self.between;
        let [winner_before, winner_after] = &self.layouts;
        write!(
            out,
            "{} from {value_before} to {value_after}: {winner_before} -> {winner_after}",
            self.setting
        )?;

        let happens_everywhere = self.with.len() == self.slices;
        if happens_everywhere {
            return Ok(());
        }
        match &self.with[..] {
            [other_settings] => write!(out, " (with {})", other_settings.join(", ")),
            cases => write!(out, " (in {} of {} cases)", cases.len(), self.slices),
        }
    }
}

/// The grid, seen along one axis.
pub struct View<'a> {
    pub axis: &'a Axis,
    /// Layouts are matched across points by their place, since a setting can change a name.
    pub layout_names: Vec<String>,
    /// The slices that have any result.
    pub slices: Vec<Slice>,
    /// Whether costs are means over seeds.
    pub has_seeds: bool,
}

/// The points that differ only in the view's axis, and in their seeds.
pub struct Slice {
    /// The values of the other settings that vary.
    pub other_settings: Vec<Override>,
    /// One for each value of the axis that has a result, in the axis's order.
    pub contests: Vec<Contest>,
}

/// What each layout costs at one value of the axis, and which is the cheapest.
pub struct Contest {
    pub value_index: usize,
    /// Each layout's dollars over twelve months: the least, the mean and the most over seeds.
    pub costs: Vec<Estimate>,
    /// The index of the layout with the least mean.
    pub winner: usize,
}

/// A change of winner between two neighbouring contests. These order by where they start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WinnerChange {
    pub value_before: usize,
    winner_before: usize,
    pub value_after: usize,
    winner_after: usize,
}

impl Contest {
    /// Compares the layouts over the summaries of each seed. Gives `None` if there are none.
    fn new(value_index: usize, seeds: &[&Summary]) -> Option<Self> {
        let layouts = &seeds.first()?.layouts;
        let costs: Vec<Estimate> = (0..layouts.len())
            .map(|layout| cost_over_seeds(seeds, layout))
            .collect();

        // The first layout is today's, so it competes even if it could not be bought.
        let rivals =
            (0..layouts.len()).filter(|&layout| layout == 0 || layouts[layout].can_be_bought);
        let winner = rivals.min_by(|&a, &b| costs[a].mid.total_cmp(&costs[b].mid))?;

        Some(Self {
            value_index,
            costs,
            winner,
        })
    }
}

/// The least, the mean and the most that one layout costs over twelve months, among the seeds.
fn cost_over_seeds(seeds: &[&Summary], layout: usize) -> Estimate {
    let costs = seeds
        .iter()
        .map(|summary| summary.layouts[layout].dollars.twelve_months.mid);
    Estimate {
        low: costs.clone().fold(f64::MAX, f64::min),
        mid: costs.clone().sum::<f64>() / seeds.len() as f64,
        high: costs.fold(f64::MIN, f64::max),
    }
}

impl Slice {
    /// Each place along the axis where another layout becomes the cheapest.
    pub fn winner_changes(&self) -> impl Iterator<Item = WinnerChange> {
        self.contests
            .array_windows()
            .filter(|[before, after]| before.winner != after.winner)
            .map(|[before, after]| WinnerChange {
                value_before: before.value_index,
                winner_before: before.winner,
                value_after: after.value_index,
                winner_after: after.winner,
            })
    }
}

impl View<'_> {
    /// The flips along the axis, in its order. A change that several slices share is one flip.
    pub fn flips(&self) -> Vec<SweepFlip> {
        let mut cases = IndexMap::<WinnerChange, Vec<Vec<String>>>::new();
        for slice in &self.slices {
            for change in slice.winner_changes() {
                let other_settings = Override::spell_all(&slice.other_settings);
                cases.entry(change).or_default().push(other_settings);
            }
        }
        cases.sort_keys();

        let value = |index: usize| self.axis.values[index].clone();
        let layout = |index: usize| self.layout_names[index].clone();
        cases
            .into_iter()
            .map(|(change, with)| SweepFlip {
                setting: self.axis.path.clone(),
                between: [value(change.value_before), value(change.value_after)],
                layouts: [layout(change.winner_before), layout(change.winner_after)],
                with,
                slices: self.slices.len(),
            })
            .collect()
    }
}

/// Makes a view along each setting that varies. The seed gets one only if nothing else varies.
/// `summaries` has an entry for each point, which is `None` if the point has no result.
pub fn views<'a>(
    axes: &'a [Axis],
    points: &[Point],
    summaries: &[Option<&Summary>],
) -> Vec<View<'a>> {
    assert_eq!(points.len(), summaries.len());

    let varying_axes = (0..axes.len()).filter(|&axis| axes[axis].values.len() > 1);
    let (seed_axes, setting_axes): (Vec<usize>, Vec<usize>) =
        varying_axes.partition(|&axis| axes[axis].is_seed());
    let has_seeds = !seed_axes.is_empty() && !setting_axes.is_empty();
    let viewed_axes = if setting_axes.is_empty() {
        seed_axes
    } else {
        setting_axes
    };

    let mut views = Vec::new();
    for &along in &viewed_axes {
        let slices = slices_along(along, &viewed_axes, axes, points, summaries);
        if !slices.is_empty() {
            views.push(View {
                axis: &axes[along],
                layout_names: layout_names(summaries),
                slices,
                has_seeds,
            });
        }
    }
    views
}

/// Cuts the grid along the axis with index `along`, into a slice for each combination of the other
/// `viewed_axes`. Slices with no result are left out.
fn slices_along(
    along: usize,
    viewed_axes: &[usize],
    axes: &[Axis],
    points: &[Point],
    summaries: &[Option<&Summary>],
) -> Vec<Slice> {
    // For each slice, and in it each value of the axis, the summaries of its seeds.
    let mut grouped = IndexMap::<Vec<Override>, Vec<Vec<&Summary>>>::new();
    for (point, summary) in points.iter().zip(summaries) {
        let other_settings = viewed_axes
            .iter()
            .filter(|&&axis| axis != along)
            .map(|&axis| axes[axis].override_at(point[axis]))
            .collect();
        let seeds_by_value = grouped
            .entry(other_settings)
            .or_insert_with(|| vec![Vec::new(); axes[along].values.len()]);
        if let Some(summary) = summary {
            seeds_by_value[point[along]].push(summary);
        }
    }

    let mut slices = Vec::new();
    for (other_settings, seeds_by_value) in grouped {
        let contests: Vec<Contest> = seeds_by_value
            .iter()
            .enumerate()
            .filter_map(|(value_index, seeds)| Contest::new(value_index, seeds))
            .collect();
        if !contests.is_empty() {
            slices.push(Slice {
                other_settings,
                contests,
            });
        }
    }
    slices
}

/// Names the layout in each place. One whose name differs among the points is called `layout.N`.
fn layout_names(summaries: &[Option<&Summary>]) -> Vec<String> {
    let finished = summaries.iter().flatten();
    let most_layouts = finished.clone().map(|summary| summary.layouts.len()).max();

    let name_at = |place: usize| {
        let mut layouts = finished
            .clone()
            .filter_map(|summary| summary.layouts.get(place));
        let first = layouts.next().expect("some point has this many layouts");
        if layouts.all(|layout| layout.name == first.name) {
            first.name.clone()
        } else {
            format!("layout.{place}")
        }
    };
    (0..most_layouts.unwrap_or(0)).map(name_at).collect()
}

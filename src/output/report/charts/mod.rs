//! Each chart, drawn once as SVG, for the page and for files.

mod bars;
pub mod canvas;
mod cost;
mod depth;
mod histogram;
mod key_ranges;
mod scans;

pub use cost::{cost_by_line, net_cost};
pub use depth::depth;
pub use histogram::histogram;
pub use key_ranges::key_ranges;
pub use scans::scans;

use crate::base::time::{DAY, HOUR};
use crate::plan::Clock;
use crate::{ClusteringInformation, Outcome};

/// A finished chart, and the words that go with it.
#[derive(Clone)]
pub struct Chart {
    /// The stem of its file's name, and its id in the page.
    pub name: String,
    pub title: String,
    /// Says how to read it.
    pub caption: &'static str,
    pub svg: String,
    /// What the page's slider steps through. Most charts have no slider.
    pub frames: Vec<Frame>,
}

/// One moment of a chart that has a slider.
#[derive(Clone)]
pub struct Frame {
    /// The moment, in words.
    pub label: String,
    /// The SVG path to show for it.
    pub path: String,
}

impl Chart {
    fn new(name: &str, title: &str, caption: &'static str, svg: String) -> Self {
        Self {
            name: name.to_owned(),
            title: title.to_owned(),
            caption,
            svg,
            frames: Vec::new(),
        }
    }
}

/// A layout that has a key to measure its order by.
struct MeasuredLayout<'a> {
    /// Its place among all the layouts.
    index: usize,
    clustering: &'a ClusteringInformation,
}

fn measured_layouts(outcome: &Outcome) -> Vec<MeasuredLayout<'_>> {
    let mut measured = Vec::new();
    for (index, layout) in outcome.summary.layouts.iter().enumerate() {
        if let Some(clustering) = &layout.clustering_information {
            measured.push(MeasuredLayout { index, clustering });
        }
    }
    measured
}

/// Counts time from the start of a run: in hours if the run is short, and otherwise in days.
#[derive(Clone, Copy)]
struct TimeScale {
    start: i64,
    unit: i64,
    unit_name: &'static str,
}

impl TimeScale {
    /// A run that is shorter than this is counted in hours.
    const SHORT_RUN: i64 = 3 * DAY;

    fn new(clock: Clock) -> Self {
        let is_short = clock.end - clock.start < Self::SHORT_RUN;
        Self {
            start: clock.start,
            unit: if is_short { HOUR } else { DAY },
            unit_name: if is_short { "Hour" } else { "Day" },
        }
    }

    /// The units from the start of the run until an instant.
    fn elapsed(self, instant: i64) -> f64 {
        (instant - self.start) as f64 / self.unit as f64
    }
}

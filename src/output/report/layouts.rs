//! The layouts that a report is about, and how it names them.

use crate::base::text::{grouped, size};
use crate::base::time::{self, DAY};
use crate::{LayoutSummary, Outcome};

impl Outcome {
    /// The layout that the table has now, which is the scenario's first.
    pub(super) fn today(&self) -> &LayoutSummary {
        &self.summary.layouts[0]
    }

    /// The layout to take: the one that is advised, or with no advice the cheapest.
    pub(super) fn chosen(&self) -> &LayoutSummary {
        let name = match &self.summary.advice {
            Some(advice) => &advice.layout,
            None => &self.summary.verdict.best,
        };
        let mut layouts = self.summary.layouts.iter();
        layouts
            .find(|layout| layout.name == *name)
            .expect("the choice is among the layouts")
    }

    /// Whether the layout to take is today's.
    pub(super) fn keeps_today(&self) -> bool {
        self.chosen().name == self.today().name
    }

    /// The index of the layout to hold against today's: the chosen one, or else the cheapest of the
    /// others. One that can be bought comes first. There is none in a run of one layout.
    pub(super) fn challenger(&self) -> Option<usize> {
        let layouts = &self.summary.layouts;
        let rivals = 1..layouts.len();
        let chosen = self.chosen();
        if let Some(index) = rivals
            .clone()
            .find(|&index| layouts[index].name == chosen.name)
        {
            return Some(index);
        }

        let cost = |index: usize| layouts[index].dollars.twelve_months.mid;
        rivals.min_by(|&a, &b| {
            let buyable_first = layouts[b].can_be_bought.cmp(&layouts[a].can_be_bought);
            buyable_first.then(cost(a).total_cmp(&cost(b)))
        })
    }

    /// The name of a layout in a chart.
    pub(super) fn chart_label(&self, index: usize) -> String {
        let layout = &self.summary.layouts[index];
        if index == 0 {
            format!("{} (today)", layout.name)
        } else {
            starred_name(layout)
        }
    }

    /// The date that comes this many days after a layout is in place. That is when it last gets a
    /// new key or a one-off rebuild, or else the scenario's start.
    pub(super) fn date_after(&self, layout: &LayoutSummary, days: f64) -> String {
        let mut layouts = self.plan.layouts.iter();
        let compiled = layouts
            .find(|compiled| compiled.name == layout.name)
            .expect("each summary is of one of the scenario's layouts");

        let mut in_place = self.plan.clock.start;
        for rekey in &compiled.rekeys {
            in_place = in_place.max(rekey.time);
        }
        if let Some(rebuild) = &compiled.rebuild
            && !rebuild.schedule.recurs
        {
            for (time, _) in rebuild.schedule.firings() {
                in_place = in_place.max(time);
            }
        }

        let instant = in_place.saturating_add((days * DAY as f64) as i64);
        time::datetime(instant).strftime("%-d %b %Y").to_string()
    }

    /// Says how large the table is, and how much of it was simulated.
    pub(super) fn describe_size(&self) -> String {
        let today = self.today();
        let simulated = match self.summary.sample {
            Some(one_in) => format!("estimated from one row in {}", grouped(one_in)),
            None => "every row simulated".to_owned(),
        };
        format!(
            "{} rows, {}, {simulated}",
            grouped(today.rows),
            size(today.storage.live_bytes)
        )
    }
}

/// The name of a layout, with a star if it cannot be bought.
pub fn starred_name(layout: &LayoutSummary) -> String {
    if layout.can_be_bought {
        layout.name.clone()
    } else {
        format!("{} *", layout.name)
    }
}

/// Says what the star means, if any of the layouts has one.
pub fn star_footnote(layouts: &[LayoutSummary]) -> Option<String> {
    let has_star = layouts.iter().any(|layout| !layout.can_be_bought);
    has_star
        .then(|| "* Needs another service than the table has, so it cannot be bought.".to_owned())
}

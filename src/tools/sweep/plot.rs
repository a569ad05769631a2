//! Plots each layout's cost against one setting, on a ground in the colour of the cheapest.
//!
//! A page has a heading with a legend, and under it a *panel* for each slice of the grid. A panel has
//! a chart in dollars and, if there are several layouts, a second chart against the first layout.
//! Lengths are in pixels.

use std::ops::Range;

use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

use super::flips::{Contest, Slice, View};
use crate::base::text::{dollars, plain};
use crate::output::report::charts::canvas::{Area, Drawn, FONT, MARGIN, colour};

/// Every release's plots have this caption, so it tells them from the user's own files.
pub const CAPTION: &str =
    "The ground has the colour of the cheapest layout, and a dashed line marks each flip.";

const PAGE_WIDTH: u32 = 1080;
const MAX_PANELS: usize = 12;
const MAX_PANELS_ACROSS: usize = 3;
const PANEL_HEIGHT: u32 = 500;
/// The height of a panel that has the page to itself.
const LONE_PANEL_HEIGHT: u32 = 640;

const HEADING_LEFT: i32 = 12;
const HEADING_TOP: i32 = 10;
const LINE_HEIGHT: u32 = 22;
/// The lines of the heading that the title and the caption take, above the legend.
const LINES_ABOVE_LEGEND: usize = 2;
const LEGEND_COLUMNS: usize = 4;

const TITLE_FONT_SIZE: u32 = 20;
const LEGEND_FONT_SIZE: u32 = 16;
const CAPTION_FONT_SIZE: u32 = 15;
const AXIS_FONT_SIZE: u32 = 14;

/// Costs that span more than this ratio get a logarithmic scale.
const LOG_SCALE_RATIO: f64 = 30.0;
/// A cost counts as at least this much when it is compared with another, so that ratios are finite.
const LEAST_COMPARED_DOLLARS: f64 = 0.01;
/// A ratio below this is labelled as a percentage, and one above as a factor.
const LEAST_FACTOR: f64 = 1.95;

/// A chart whose x is the index of one of the setting's values, and whose y is a [`Scale`]'s height.
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

/// What the height of a chart shows.
#[derive(Clone, Copy, PartialEq)]
enum Scale {
    Dollars,
    LogDollars,
    /// The logarithm of a cost over the first layout's. It parts lines that lie close in dollars.
    AgainstFirst,
}

/// The lowest and the highest that any cost of a slice is drawn.
struct Extent {
    least: f64,
    most: f64,
}

impl Scale {
    /// The height at which one of a contest's costs is drawn.
    fn height(self, contest: &Contest, cost: f64) -> f64 {
        match self {
            Self::Dollars => cost,
            Self::LogDollars => cost.log10(),
            Self::AgainstFirst => {
                let first_cost = contest.costs[0].mid.max(LEAST_COMPARED_DOLLARS);
                (cost.max(LEAST_COMPARED_DOLLARS) / first_cost).log10()
            }
        }
    }

    /// The label of a tick at this height.
    fn tick_label(self, height: f64) -> String {
        match self {
            Self::Dollars => dollars(height),
            Self::LogDollars => dollars(10f64.powf(height)),
            Self::AgainstFirst => ratio_label(10f64.powf(height)),
        }
    }

    fn extent(self, slice: &Slice) -> Extent {
        let mut least = f64::MAX;
        let mut most = f64::MIN;
        for contest in &slice.contests {
            for cost in contest.costs.iter().flat_map(|cost| [cost.low, cost.high]) {
                let height = self.height(contest, cost);
                least = least.min(height);
                most = most.max(height);
            }
        }
        Extent { least, most }
    }

    /// The heights that a slice's chart spans: all its costs, with some room around them.
    fn visible_heights(self, slice: &Slice) -> Range<f64> {
        const DOLLARS_HEADROOM: f64 = 1.08;
        const LEAST_TOP_DOLLARS: f64 = 0.05;
        const LOG_PADDING_SHARE: f64 = 0.08;
        const LEAST_LOG_PADDING: f64 = 0.002;

        let Extent { least, most } = self.extent(slice);
        if self == Self::Dollars {
            return 0.0..DOLLARS_HEADROOM * most.max(LEAST_TOP_DOLLARS);
        }
        let padding = (LOG_PADDING_SHARE * (most - least)).max(LEAST_LOG_PADDING);
        least - padding..most + padding
    }
}

/// Writes a ratio as in `+12.5%` or `×3.0`.
fn ratio_label(ratio: f64) -> String {
    /// Keeps a ratio that is 1 but for rounding from showing as `-0.0%`.
    const NUDGE: f64 = 1e-9;

    if ratio < LEAST_FACTOR {
        format!("{:+.1}%", 100.0 * (ratio - 1.0) + NUDGE)
    } else {
        format!("×{ratio:.1}")
    }
}

/// Users' text, with its end left out if it has more than `max_letters`.
fn shortened(text: &str, max_letters: usize) -> String {
    let text = plain(text);
    if text.chars().count() > max_letters {
        format!("{text:.*}…", max_letters - 1)
    } else {
        text
    }
}

fn width_of(area: &Area) -> usize {
    let (width, _height) = area.dim_in_pixel();
    width as usize
}

/// How a page is divided.
struct PageLayout {
    heading_height: u32,
    panel_height: u32,
    panels_across: usize,
    panels_down: usize,
}

impl PageLayout {
    fn new(panel_count: usize, layout_count: usize) -> Self {
        let panels_across = match panel_count {
            // A square looks better than a row of three and a row of one.
            4 => 2,
            _ => panel_count.min(MAX_PANELS_ACROSS),
        };
        let panel_height = match panels_across {
            1 => LONE_PANEL_HEIGHT,
            _ => PANEL_HEIGHT,
        };
        // One more line is left for the space around the text.
        let heading_lines = LINES_ABOVE_LEGEND + layout_count.div_ceil(LEGEND_COLUMNS) + 1;

        Self {
            heading_height: LINE_HEIGHT * heading_lines as u32,
            panel_height,
            panels_across,
            panels_down: panel_count.div_ceil(panels_across),
        }
    }

    fn height(&self) -> u32 {
        self.heading_height + self.panels_down as u32 * self.panel_height
    }
}

/// Draws the page of one view, as SVG.
pub fn draw(scenario_name: &str, view: &View) -> String {
    let mut svg = String::new();
    draw_page(&mut svg, scenario_name, view).expect("it is drawn in memory");
    svg
}

fn draw_page(svg: &mut String, scenario_name: &str, view: &View) -> Drawn {
    let slices = shown_slices(view);
    let layout = PageLayout::new(slices.len(), view.layout_names.len());

    let page = SVGBackend::with_string(svg, (PAGE_WIDTH, layout.height())).into_drawing_area();
    page.fill(&WHITE)?;
    let (heading, body) = page.split_vertically(layout.heading_height);
    draw_title_and_caption(&heading, scenario_name, view)?;
    draw_legend(&heading, &view.layout_names)?;

    let panels = body.split_evenly((layout.panels_down, layout.panels_across));
    for (panel, slice) in panels.iter().zip(slices) {
        draw_panel(panel, view, slice)?;
    }
    Ok(())
}

/// The slices that get a panel, in the grid's order. If there are too many, those with a flip are
/// chosen first.
fn shown_slices<'a>(view: &'a View) -> Vec<&'a Slice> {
    let has_flip = |index: usize| view.slices[index].winner_changes().next().is_some();

    let mut indexes: Vec<usize> = (0..view.slices.len()).collect();
    indexes.sort_by_key(|&index| !has_flip(index));
    indexes.truncate(MAX_PANELS);
    indexes.sort();
    indexes.iter().map(|&index| &view.slices[index]).collect()
}

/// Where a line of the heading starts, down from the top of the page.
fn line_top(line: usize) -> i32 {
    HEADING_TOP + line as i32 * LINE_HEIGHT as i32
}

fn draw_title_and_caption(heading: &Area, scenario_name: &str, view: &View) -> Drawn {
    const MAX_TITLE_LETTERS: usize = 100;

    let setting = &view.axis.path;
    let title = format!("{scenario_name}: dollars over twelve months, against {setting}");
    heading.draw(&Text::new(
        shortened(&title, MAX_TITLE_LETTERS),
        (HEADING_LEFT, line_top(0)),
        (FONT, TITLE_FONT_SIZE),
    ))?;

    let mut caption = CAPTION.to_owned();
    if view.has_seeds {
        caption += " Dots are means over seeds, and bars their range.";
    }
    if view.slices.len() > MAX_PANELS {
        caption += &format!(" {MAX_PANELS} of {} cases are shown.", view.slices.len());
    }
    heading.draw(&Text::new(
        caption,
        (HEADING_LEFT, line_top(1)),
        (FONT, CAPTION_FONT_SIZE),
    ))
}

/// Draws each layout's name after a dot of its colour, in columns under the caption.
fn draw_legend(heading: &Area, layout_names: &[String]) -> Drawn {
    const COLUMN_WIDTH: i32 = PAGE_WIDTH as i32 / LEGEND_COLUMNS as i32;
    const DOT_RADIUS: i32 = 5;
    /// From the corner of an entry to the centre of its dot, both across and down.
    const DOT_OFFSET: i32 = 6;
    const NAME_OFFSET: i32 = 18;
    const MAX_NAME_LETTERS: usize = 34;

    for (layout, name) in layout_names.iter().enumerate() {
        let left = HEADING_LEFT + (layout % LEGEND_COLUMNS) as i32 * COLUMN_WIDTH;
        let top = line_top(LINES_ABOVE_LEGEND + layout / LEGEND_COLUMNS);

        let centre = (left + DOT_OFFSET, top + DOT_OFFSET);
        heading.draw(&Circle::new(centre, DOT_RADIUS, colour(layout).filled()))?;
        heading.draw(&Text::new(
            shortened(name, MAX_NAME_LETTERS),
            (left + NAME_OFFSET, top),
            (FONT, LEGEND_FONT_SIZE),
        ))?;
    }
    Ok(())
}

/// Draws one slice: a line for each of its other settings, and then its charts.
fn draw_panel(panel: &Area, view: &View, slice: &Slice) -> Drawn {
    const LETTER_WIDTH: usize = 7;

    let mut rest = panel.margin(MARGIN, 0, 0, 0);
    for setting in &slice.other_settings {
        let title = shortened(setting.as_str(), width_of(&rest) / LETTER_WIDTH);
        rest = rest.titled(&title, (FONT, CAPTION_FONT_SIZE))?;
    }

    let Extent { least, most } = Scale::Dollars.extent(slice);
    let mut scales = if least > 0.0 && most > LOG_SCALE_RATIO * least {
        vec![Scale::LogDollars]
    } else {
        vec![Scale::Dollars]
    };
    if view.layout_names.len() > 1 {
        scales.push(Scale::AgainstFirst);
    }

    let areas = rest.split_evenly((scales.len(), 1));
    for (area, scale) in areas.iter().zip(scales) {
        draw_chart(area, view, slice, scale)?;
    }
    Ok(())
}

/// Draws one slice on one scale. The setting's values are evenly spaced, whatever they are.
fn draw_chart(area: &Area, view: &View, slice: &Slice, scale: Scale) -> Drawn {
    const X_LABELS_HEIGHT: i32 = 36;
    const Y_LABELS_WIDTH: i32 = 86;

    // Each value has a band of width 1, centred on its index.
    let bands = -0.5..view.axis.values.len() as f64 - 0.5;
    let heights = scale.visible_heights(slice);
    let mut chart = ChartBuilder::on(area)
        .margin(MARGIN)
        .x_label_area_size(X_LABELS_HEIGHT)
        .y_label_area_size(Y_LABELS_WIDTH)
        .build_cartesian_2d(bands, heights.clone())?;

    draw_axes(&mut chart, width_of(area), view, scale)?;
    draw_winners(&mut chart, slice, &heights)?;
    for layout in 0..view.layout_names.len() {
        draw_costs(&mut chart, slice, scale, layout)?;
    }
    Ok(())
}

/// Draws the grid lines, ticks and titles of a chart that is `width` wide.
fn draw_axes(chart: &mut Chart, width: usize, view: &View, scale: Scale) -> Drawn {
    const LETTER_WIDTH: usize = 8;
    const LEAST_X_LABEL_WIDTH: usize = 50;
    const MAX_Y_LABELS: usize = 7;
    const MAX_Y_TITLE_LETTERS: usize = 26;
    const TICK_LENGTH: i32 = 3;
    /// A tick this close to a value's index is at that value. Others fall between values.
    const TICK_TOLERANCE: f64 = 1e-6;

    let values = &view.axis.values;
    let letters_across = width / LETTER_WIDTH;
    let x_label_count = values.len().min(width / LEAST_X_LABEL_WIDTH);
    let x_label = |&x: &f64| {
        let is_at_value = (x - x.round()).abs() < TICK_TOLERANCE;
        match values.get(x.round() as usize) {
            Some(value) if is_at_value => shortened(value, letters_across / x_label_count),
            _ => String::new(),
        }
    };

    let y_title = if scale == Scale::AgainstFirst {
        let title = format!("against {}", view.layout_names[0]);
        shortened(&title, MAX_Y_TITLE_LETTERS)
    } else {
        "twelve months".into()
    };

    chart
        .configure_mesh()
        .disable_x_mesh()
        .light_line_style(TRANSPARENT)
        .set_tick_mark_size(LabelAreaPosition::Bottom, TICK_LENGTH)
        .label_style((FONT, AXIS_FONT_SIZE))
        .x_labels(x_label_count)
        .x_label_formatter(&x_label)
        .x_desc(shortened(&view.axis.path, letters_across))
        .y_labels(MAX_Y_LABELS)
        .y_label_formatter(&|&height| scale.tick_label(height))
        .y_desc(y_title)
        .draw()
}

/// Tints each value's band in its winner's colour, and draws a dashed line at each flip.
fn draw_winners(chart: &mut Chart, slice: &Slice, heights: &Range<f64>) -> Drawn {
    const TINT_OPACITY: f64 = 0.13;
    const DASH_LENGTH: i32 = 6;
    const DASH_GAP: i32 = 4;

    chart.draw_series(slice.contests.iter().map(|contest| {
        let x = contest.value_index as f64;
        let corners = [(x - 0.5, heights.start), (x + 0.5, heights.end)];
        Rectangle::new(corners, colour(contest.winner).mix(TINT_OPACITY).filled())
    }))?;

    for change in slice.winner_changes() {
        let x = (change.value_before + change.value_after) as f64 / 2.0;
        let ends = [(x, heights.start), (x, heights.end)];
        let line = DashedLineSeries::new(ends, DASH_LENGTH, DASH_GAP, BLACK.into());
        chart.draw_series(line)?;
    }
    Ok(())
}

/// Draws one layout's mean costs as a line with dots, and their ranges over seeds as upright bars.
fn draw_costs(chart: &mut Chart, slice: &Slice, scale: Scale, layout: usize) -> Drawn {
    const LINE_WIDTH: u32 = 2;
    const DOT_RADIUS: u32 = 3;

    let ink = colour(layout);
    let mut bars = Vec::new();
    let mut means = Vec::new();
    for contest in &slice.contests {
        // A setting can change how many layouts there are.
        let Some(cost) = contest.costs.get(layout) else {
            continue;
        };
        let place = |cost: f64| (contest.value_index as f64, scale.height(contest, cost));
        if cost.low < cost.high {
            bars.push(PathElement::new([place(cost.low), place(cost.high)], ink));
        }
        means.push(place(cost.mid));
    }

    let line = LineSeries::new(means, ink.filled().stroke_width(LINE_WIDTH));
    chart.draw_series(bars)?;
    chart.draw_series(line.point_size(DOT_RADIUS))?;
    Ok(())
}

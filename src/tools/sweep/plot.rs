//! Plots each layout's cost against one setting, on a ground in the colour of the cheapest.

use plotters::prelude::*;

use super::flips::{Slice, Stop, View};
use crate::base::text::{dollars, plain};
use crate::output::report::charts::canvas::{Area, Drawn, FONT, colour};

/// Every release's plots have it, so it tells them from the user's own files.
pub const CAPTION: &str =
    "The ground has the colour of the cheapest layout, and a dashed line marks each flip.";
const MOST_PANELS: usize = 12;
const WIDTH: u32 = 1080;
const LINE_HEIGHT: u32 = 22;
/// Costs that span more than this ratio get a logarithmic scale.
const WIDE_RATIO: f64 = 30.0;

/// What the height of a chart shows. Lines that lie close in dollars come apart against the first.
#[derive(Clone, Copy, PartialEq)]
enum Scale {
    Dollars,
    LogDollars,
    AgainstFirst,
}

impl Scale {
    fn height(self, stop: &Stop, dollars: f64) -> f64 {
        match self {
            Self::Dollars => dollars,
            Self::LogDollars => dollars.log10(),
            Self::AgainstFirst => (dollars.max(0.01) / stop.costs[0].mid.max(0.01)).log10(),
        }
    }

    fn label(self, height: f64) -> String {
        match (self, 10f64.powf(height)) {
            (Self::Dollars, _) => dollars(height),
            (Self::LogDollars, amount) => dollars(amount),
            (Self::AgainstFirst, ratio @ ..1.95) => {
                format!("{:+.1}%", (100.0 * (ratio - 1.0)) + 1e-9)
            }
            (Self::AgainstFirst, ratio) => format!("×{ratio:.1}"),
        }
    }
}

fn label(text: &str, most: usize) -> String {
    let text = plain(text);
    if text.chars().count() > most {
        format!("{text:.*}…", most - 1)
    } else {
        text
    }
}

pub fn draw(scenario: &str, view: &View) -> String {
    // If there are too many, those with a flip come first.
    let mut shown: Vec<(usize, &Slice)> = view.slices.iter().enumerate().collect();
    shown.sort_by_key(|(_, slice)| slice.flips().next().is_none());
    shown.truncate(MOST_PANELS);
    shown.sort_by_key(|&(at, _)| at);
    let columns = if shown.len() == 4 {
        2
    } else {
        shown.len().min(3)
    };
    let rows = shown.len().div_ceil(columns);
    let head = LINE_HEIGHT * (3 + view.layouts.len().div_ceil(4) as u32);
    let height = head + rows as u32 * if columns == 1 { 640 } else { 500 };

    let mut svg = String::new();
    let page = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
    let draw = move || {
        page.fill(&WHITE)?;
        let (top, rest) = page.split_vertically(head);
        heading(&top, scenario, view)?;
        let mut panels = rest.split_evenly((rows, columns)).into_iter().zip(shown);
        panels.try_for_each(|(area, (_, slice))| panel(&area, view, slice))
    };
    draw().expect("it is drawn in memory");
    svg
}

fn heading(area: &Area, scenario: &str, view: &View) -> Drawn {
    let write = |text: &str, size: u32, x: i32, line: usize| {
        area.draw(&Text::new(
            text,
            (x, 10 + line as i32 * LINE_HEIGHT as i32),
            (FONT, size),
        ))
    };
    let title = format!(
        "{scenario}: dollars over twelve months, against {}",
        view.axis.path
    );
    write(&label(&title, 100), 20, 12, 0)?;
    let mut note = CAPTION.to_owned();
    if view.has_seeds {
        note += " Dots are means over seeds, and bars their range.";
    }
    if view.slices.len() > MOST_PANELS {
        note += &format!(" {MOST_PANELS} of {} cases are shown.", view.slices.len());
    }
    write(&note, 15, 12, 1)?;
    view.layouts.iter().enumerate().try_for_each(|(at, name)| {
        let (x, line) = (12 + (at % 4) as i32 * WIDTH as i32 / 4, 2 + at / 4);
        area.draw(&Circle::new(
            (x + 6, 16 + line as i32 * LINE_HEIGHT as i32),
            5,
            colour(at).filled(),
        ))?;
        write(&label(name, 34), 16, x + 18, line)
    })
}

fn panel(area: &Area, view: &View, slice: &Slice) -> Drawn {
    let mut area = area.margin(8, 0, 0, 0);
    for setting in &slice.others {
        area = area.titled(
            &label(setting, area.dim_in_pixel().0 as usize / 7),
            (FONT, 15),
        )?;
    }
    let [least, most] = extent(slice, Scale::Dollars);
    let scale = if least > 0.0 && most > WIDE_RATIO * least {
        Scale::LogDollars
    } else {
        Scale::Dollars
    };
    let scales = if view.layouts.len() > 1 {
        &[scale, Scale::AgainstFirst][..]
    } else {
        &[scale]
    };
    let mut charts = area.split_evenly((scales.len(), 1)).into_iter().zip(scales);
    charts.try_for_each(|(area, &scale)| chart(&area, view, slice, scale))
}

fn extent(slice: &Slice, scale: Scale) -> [f64; 2] {
    let ends = slice.stops.iter().flat_map(|stop| {
        stop.costs
            .iter()
            .flat_map(move |cost| [cost.low, cost.high].map(|end| scale.height(stop, end)))
    });
    ends.fold([f64::MAX, f64::MIN], |[least, most], end| {
        [least.min(end), most.max(end)]
    })
}

fn chart(area: &Area, view: &View, slice: &Slice, scale: Scale) -> Drawn {
    let (values, width, [least, most]) = (
        &view.axis.values,
        area.dim_in_pixel().0 as usize,
        extent(slice, scale),
    );
    let (bottom, top) = match (0.08 * (most - least)).max(0.002) {
        _ if scale == Scale::Dollars => (0.0, 1.08 * most.max(0.05)),
        margin => (least - margin, most + margin),
    };
    let mut chart = ChartBuilder::on(area)
        .margin(8)
        .x_label_area_size(36)
        .y_label_area_size(86)
        .build_cartesian_2d(-0.5..values.len() as f64 - 0.5, bottom..top)?;
    let labels = values.len().min(width / 50);
    // Ticks can fall between values.
    let value = |&x: &f64| {
        values
            .get(x.round() as usize)
            .filter(|_| (x - x.round()).abs() < 1e-6)
            .map_or(String::new(), |value| label(value, width / 8 / labels))
    };
    chart
        .configure_mesh()
        .disable_x_mesh()
        .light_line_style(TRANSPARENT)
        .set_tick_mark_size(LabelAreaPosition::Bottom, 3)
        .label_style((FONT, 14))
        .x_labels(labels)
        .x_label_formatter(&value)
        .x_desc(label(&view.axis.path, width / 8))
        .y_labels(7)
        .y_label_formatter(&|&y| scale.label(y))
        .y_desc(match scale {
            Scale::AgainstFirst => label(&format!("against {}", view.layouts[0]), 26),
            _ => "twelve months".into(),
        })
        .draw()?;

    chart.draw_series(slice.stops.iter().map(|stop| {
        let x = stop.value as f64;
        Rectangle::new(
            [(x - 0.5, bottom), (x + 0.5, top)],
            colour(stop.winner).mix(0.13).filled(),
        )
    }))?;
    for [before, after] in slice.flips() {
        let x = (before.value + after.value) as f64 / 2.0;
        chart.draw_series(DashedLineSeries::new(
            [(x, bottom), (x, top)],
            6,
            4,
            BLACK.into(),
        ))?;
    }
    for layout in 0..view.layouts.len() {
        let costs = slice
            .stops
            .iter()
            .filter_map(|stop| Some((stop, *stop.costs.get(layout)?)));
        let place = |stop: &Stop, dollars| (stop.value as f64, scale.height(stop, dollars));
        let (ink, bars) = (
            colour(layout),
            costs.clone().filter(|(_, cost)| cost.low < cost.high),
        );
        chart.draw_series(bars.map(|(stop, cost)| {
            PathElement::new([place(stop, cost.low), place(stop, cost.high)], ink)
        }))?;
        let means = costs.map(|(stop, cost)| place(stop, cost.mid));
        chart.draw_series(LineSeries::new(means, ink.filled().stroke_width(2)).point_size(3))?;
    }
    Ok(())
}

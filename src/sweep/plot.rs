//! Plots each layout's cost against one setting, on a ground in the colour of the cheapest.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::flips::{Slice, View};
use crate::report::{dollars, plain};

/// Okabe and Ito's, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const FONT: &str = "sans-serif";
const MOST_PANELS: usize = 12;
const WIDTH: u32 = 1080;
const LINE_HEIGHT: u32 = 22;
/// Costs that span more than this ratio get a logarithmic scale.
const WIDE_RATIO: f64 = 30.0;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

fn colour(layout: usize) -> RGBColor {
    COLOURS[layout % COLOURS.len()]
}

fn label(text: &str, most: usize) -> String {
    let text = plain(text);
    if text.chars().count() > most { format!("{text:.*}…", most - 1) } else { text }
}

pub fn draw(scenario: &str, view: &View) -> String {
    // If there are too many, those with a flip come first.
    let mut shown: Vec<(usize, &Slice)> = view.slices.iter().enumerate().collect();
    shown.sort_by_key(|(_, slice)| slice.flips().next().is_none());
    shown.truncate(MOST_PANELS);
    shown.sort_by_key(|&(at, _)| at);
    let columns = if shown.len() == 4 { 2 } else { shown.len().min(3) };
    let rows = shown.len().div_ceil(columns);
    let head = LINE_HEIGHT * (3 + view.layouts.len().div_ceil(4) as u32);
    let height = head + rows as u32 * if columns == 1 { 460 } else { 320 };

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
        area.draw(&Text::new(text, (x, 10 + line as i32 * LINE_HEIGHT as i32), (FONT, size)))
    };
    let title = format!("{scenario}: dollars over twelve months, against {}", view.axis.path);
    write(&label(&title, 100), 20, 12, 0)?;
    let mut note =
        "The ground has the colour of the cheapest layout, and a dashed line marks each flip."
            .to_owned();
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
    let costs = || slice.stops.iter().flat_map(|stop| &stop.costs);
    let least = costs().map(|cost| cost.low).fold(f64::MAX, f64::min);
    let most = costs().map(|cost| cost.high).fold(0.01, f64::max);
    let is_logarithmic = least > 0.0 && most > WIDE_RATIO * least;
    let height = |dollars: f64| if is_logarithmic { dollars.log10() } else { dollars };
    let (bottom, top) =
        if is_logarithmic { (height(least / 1.5), height(most * 1.5)) } else { (0.0, most * 1.08) };

    let (values, width) = (&view.axis.values, area.dim_in_pixel().0 as usize);
    let mut area = area.margin(8, 0, 0, 0);
    for setting in &slice.others {
        area = area.titled(&label(setting, width / 7), (FONT, 15))?;
    }
    let mut chart = ChartBuilder::on(&area)
        .margin(8)
        .x_label_area_size(42)
        .y_label_area_size(76)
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
        .y_label_formatter(&|&y| dollars(if is_logarithmic { 10f64.powf(y) } else { y }))
        .draw()?;

    chart.draw_series(slice.stops.iter().map(|stop| {
        let x = stop.value as f64;
        Rectangle::new([(x - 0.5, bottom), (x + 0.5, top)], colour(stop.winner).mix(0.13).filled())
    }))?;
    for [before, after] in slice.flips() {
        let x = (before.value + after.value) as f64 / 2.0;
        chart.draw_series(DashedLineSeries::new([(x, bottom), (x, top)], 6, 4, BLACK.into()))?;
    }
    for layout in 0..view.layouts.len() {
        let own = || {
            slice
                .stops
                .iter()
                .filter_map(|stop| Some((stop.value as f64, *stop.costs.get(layout)?)))
        };
        let (ink, bars) = (colour(layout), own().filter(|(_, cost)| cost.low < cost.high));
        chart.draw_series(bars.map(|(x, cost)| {
            PathElement::new([(x, height(cost.low)), (x, height(cost.high))], ink)
        }))?;
        let means = own().map(|(x, cost)| (x, height(cost.mid)));
        chart.draw_series(LineSeries::new(means, ink.filled().stroke_width(2)).point_size(3))?;
    }
    Ok(())
}

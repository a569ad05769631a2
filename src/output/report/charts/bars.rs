//! Charts of horizontal bars. Each bar has its label on a line above it, as names are long.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{self, ALARM, Area, Drawn, GRID, INK, LINE, Legend, MARGIN, WIDTH, font};

/// The height of a bar with its label.
const BAR_PITCH: i32 = 2 * LINE + 4;
/// An axis cannot be empty, so it spans this much even if every bar has no length.
const SHORTEST_AXIS: f64 = 1e-9;

/// A labelled bar, made of segments that are laid end to end.
pub struct Bar {
    pub label: String,
    pub segments: Vec<Segment>,
    /// Its value in words, which is written at the right.
    pub figure: String,
    /// Whether the figure is written in the colour of an alarm.
    pub is_flagged: bool,
}

pub struct Segment {
    pub colour: RGBColor,
    pub length: f64,
}

/// Draws bars above a legend, and gives the SVG. A bar of `full_length` spans the chart.
pub fn draw(bars: &[Bar], full_length: f64, legend: &Legend) -> String {
    let height = BAR_PITCH * bars.len() as i32 + MARGIN + legend.height();
    canvas::svg(height, |area| {
        let area = legend.draw(area)?.margin(0, MARGIN, MARGIN, MARGIN);
        for (bar, row) in bars.iter().zip(area.split_evenly((bars.len(), 1))) {
            draw_bar(&row, bar, full_length)?;
        }
        Ok(())
    })
}

fn draw_bar(row: &Area, bar: &Bar, full_length: f64) -> Drawn {
    let width = WIDTH - 2 * MARGIN;
    let text_y = LINE / 2 + 3;
    let label = canvas::fitted(
        &bar.label,
        width - canvas::width_of(&bar.figure) - 2 * MARGIN,
    );
    let figure_colour = if bar.is_flagged { ALARM } else { INK };
    row.draw_text(&label, &font(INK, HPos::Left), (0, text_y))?;
    row.draw_text(
        &bar.figure,
        &font(figure_colour, HPos::Right),
        (width, text_y),
    )?;

    let track = row.margin(LINE + 3, 4, 0, 0);
    track.fill(&GRID)?;
    let across = 0.0..full_length.max(SHORTEST_AXIS);
    let mut plot = ChartBuilder::on(&track).build_cartesian_2d(across, 0.0..1.0)?;
    let mut start = 0.0;
    for segment in &bar.segments {
        let end = start + segment.length;
        let corners = [(start, 0.0), (end, 1.0)];
        plot.draw_series([Rectangle::new(corners, segment.colour.filled())])?;
        start = end;
    }
    Ok(())
}

//! The look that all charts share. page.css swaps `PAPER`, `INK`, `MUTED` and `GRID` in the dark.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::output::report::plain;

/// One column of a paper, and still legible on a phone.
pub const WIDTH: i32 = 480;
pub const MARGIN: i32 = 8;
pub const LINE: i32 = 18;
const PAPER: RGBColor = RGBColor(0xff, 0xff, 0xff);
pub const INK: RGBColor = RGBColor(0x1f, 0x29, 0x33);
pub const MUTED: RGBColor = RGBColor(0x61, 0x6e, 0x7c);
pub const GRID: RGBColor = RGBColor(0xe4, 0xe7, 0xeb);
pub const ALARM: RGBColor = RGBColor(0xd6, 0x28, 0x28);
pub const FONT: &str = "Helvetica, Arial, sans-serif";
pub const FONT_PIXELS: f64 = 12.5;
/// Of an average letter.
const LETTER_PIXELS: f64 = 6.2;

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
type Plot<'a, 'b, Y> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, Y>>;

/// Grey for the first, which is today's layout. The next six are Okabe and Ito's, for any eyes.
pub fn colour(index: usize) -> RGBColor {
    const COLOURS: [u32; 12] = [
        0x1b7fc4, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0x8e6bd8, 0x9aa628, 0xa9714b,
        0x17becf, 0xe7508b, 0x5f7f6a,
    ];
    let code = index
        .checked_sub(1)
        .map_or(0x8a94a0, |at| COLOURS[at % COLOURS.len()]);
    let [_, red, green, blue] = code.to_be_bytes();
    RGBColor(red, green, blue)
}

pub fn svg(height: i32, draw: impl FnOnce(&Area) -> Drawn) -> String {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
    area.fill(&PAPER)
        .and_then(|()| draw(&area))
        .expect("it is drawn in memory");
    drop(area);
    svg
}

/// plotters takes a size a quarter above the one that it writes.
pub fn font(colour: RGBColor, side: HPos) -> TextStyle<'static> {
    (FONT, FONT_PIXELS * 1.24)
        .into_font()
        .color(&colour)
        .pos(Pos::new(side, VPos::Center))
}

pub fn width_of(text: &str) -> i32 {
    (text.chars().count() as f64 * LETTER_PIXELS) as i32
}

/// Users' text, with its middle left out if it is wider than `room`. Names often differ at the end.
pub fn fitted(text: &str, room: i32) -> String {
    let letters: Vec<char> = plain(text).chars().collect();
    match (f64::from(room) / LETTER_PIXELS).max(3.0) as usize {
        most if letters.len() <= most => letters.iter().collect(),
        most => {
            let (start, end) = (
                &letters[..most / 2],
                &letters[letters.len() + 1 - most / 2..],
            );
            start.iter().chain(&['…']).chain(end).collect()
        }
    }
}

/// Swatches and names, flowed into lines.
pub struct Legend(Vec<((i32, i32), RGBColor, String)>);

impl Legend {
    const SWATCH: i32 = 16;

    pub fn new(entries: impl IntoIterator<Item = (RGBColor, String)>) -> Self {
        let (mut x, mut y) = (MARGIN, LINE);
        let place = |(colour, name): (RGBColor, String)| {
            let name = fitted(&name, WIDTH - 2 * MARGIN - Self::SWATCH);
            let width = Self::SWATCH + width_of(&name);
            if x > MARGIN && x + width > WIDTH - MARGIN {
                (x, y) = (MARGIN, y + LINE);
            }
            x += width + 16;
            ((x - width - 16, y), colour, name)
        };
        Self(entries.into_iter().map(place).collect())
    }

    pub fn height(&self) -> i32 {
        self.0.last().map_or(0, |((_, y), ..)| y + LINE / 2 + 2)
    }

    /// Draws it at the foot of `area`, and gives the rest.
    pub fn draw<'a>(&self, area: &Area<'a>) -> Drawn<Area<'a>> {
        let (rest, foot) = area.split_vertically(area.dim_in_pixel().1 as i32 - self.height());
        for &((x, y), colour, ref name) in &self.0 {
            foot.draw(&Rectangle::new(
                [(x, y - 5), (x + 11, y + 6)],
                colour.filled(),
            ))?;
            foot.draw_text(name, &font(INK, HPos::Left), (x + Self::SWATCH, y))?;
        }
        Ok(rest)
    }
}

/// An axis's title, and how to write a value on it.
pub type Axis<'a> = (&'a str, &'a dyn Fn(&f64) -> String);

pub fn plot<'a, 'b, Y>(
    area: &'a Area<'b>,
    (across, up): (Range<f64>, Y),
    (x, y): (Axis, Axis),
) -> Drawn<Plot<'a, 'b, Y::CoordDescType>>
where
    Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
{
    area.draw_text(y.0, &font(MUTED, HPos::Left), (MARGIN, LINE / 2 + 2))?;
    let mut plot = ChartBuilder::on(area)
        .margin_top(LINE + 14)
        .margin_right(2 * MARGIN)
        .x_label_area_size(2 * LINE + 6)
        .y_label_area_size(60)
        .build_cartesian_2d(across, up)?;
    plot.configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .axis_style(MUTED)
        .label_style(font(MUTED, HPos::Left))
        .x_labels(8)
        .y_labels(7)
        .x_desc(x.0)
        .x_label_formatter(x.1)
        .y_label_formatter(y.1)
        .draw()?;
    Ok(plot)
}

/// A labelled bar of stacked parts, with its figure at the right.
pub struct Bar {
    pub label: String,
    pub parts: Vec<(RGBColor, f64)>,
    pub figure: String,
    pub is_flagged: bool,
}

/// Each label has a line of its own, as names are long. A bar of `full` spans the chart.
pub fn bars(bars: &[Bar], full: f64, legend: &Legend) -> String {
    const PITCH: i32 = 2 * LINE + 4;
    svg(
        PITCH * bars.len() as i32 + MARGIN + legend.height(),
        |area| {
            let area = legend.draw(area)?.margin(0, MARGIN, MARGIN, MARGIN);
            for (bar, row) in bars.iter().zip(area.split_evenly((bars.len(), 1))) {
                let (width, ink) = (WIDTH - 2 * MARGIN, if bar.is_flagged { ALARM } else { INK });
                let label = fitted(&bar.label, width - width_of(&bar.figure) - 2 * MARGIN);
                row.draw_text(&label, &font(INK, HPos::Left), (0, LINE / 2 + 3))?;
                row.draw_text(&bar.figure, &font(ink, HPos::Right), (width, LINE / 2 + 3))?;
                let track = row.margin(LINE + 3, 4, 0, 0);
                track.fill(&GRID)?;
                let mut plot =
                    ChartBuilder::on(&track).build_cartesian_2d(0.0..full.max(1e-9), 0.0..1.0)?;
                plot.draw_series(bar.parts.iter().scan(0.0, |start, &(colour, length)| {
                    let from = std::mem::replace(start, *start + length);
                    Some(Rectangle::new(
                        [(from, 0.0), (*start, 1.0)],
                        colour.filled(),
                    ))
                }))?;
            }
            Ok(())
        },
    )
}

/// A round number on an axis, kept short.
pub fn tick(value: f64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
    let (size, unit) = units
        .into_iter()
        .find(|(size, _)| value.abs() >= *size)
        .unwrap_or((1.0, ""));
    format!("{}{unit}", (value / size * 1e6).round() / 1e6 + 0.0)
}

//! The look that all charts share. Lengths are in pixels.
//!
//! In the dark, page.css swaps the colours `PAPER`, `INK`, `MUTED` and `GRID` for others.

use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::ranged1d::{AsRangedCoord, ValueFormatter};
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::base::text::plain;

/// A chart fits one column of a paper, and is still legible on a phone.
pub const WIDTH: i32 = 480;
pub const MARGIN: i32 = 8;
/// The height of a line of text.
pub const LINE: i32 = 18;
/// The height of a plot with two axes, without its legend.
pub const PLOT_HEIGHT: i32 = 290;

const PAPER: RGBColor = RGBColor(0xff, 0xff, 0xff);
pub const INK: RGBColor = RGBColor(0x1f, 0x29, 0x33);
pub const MUTED: RGBColor = RGBColor(0x61, 0x6e, 0x7c);
pub const GRID: RGBColor = RGBColor(0xe4, 0xe7, 0xeb);
pub const ALARM: RGBColor = RGBColor(0xd6, 0x28, 0x28);

pub const FONT: &str = "Helvetica, Arial, sans-serif";
pub const FONT_PIXELS: f64 = 12.5;
/// plotters divides a font's size by this before it writes it.
const PLOTTERS_FONT_SCALE: f64 = 1.24;
/// The width of an average letter.
const LETTER_PIXELS: f64 = 6.2;

/// A rectangle of a chart, to draw in.
pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
/// The result of drawing something.
pub type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;
type Plot<'a, 'b, Y> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, Y>>;

/// Gives the colour of the layout of this index. The first, which is today's, is grey. The next six
/// are Okabe and Ito's, which the colour-blind can tell apart.
pub fn colour(index: usize) -> RGBColor {
    const GREY: u32 = 0x8a94a0;
    const COLOURS: [u32; 12] = [
        0x1b7fc4, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0x8e6bd8, 0x9aa628, 0xa9714b,
        0x17becf, 0xe7508b, 0x5f7f6a,
    ];

    let code = if index == 0 {
        GREY
    } else {
        COLOURS[(index - 1) % COLOURS.len()]
    };
    let [_, red, green, blue] = code.to_be_bytes();
    RGBColor(red, green, blue)
}

/// Makes a blank chart of this height, lets `draw` fill it, and gives its SVG.
pub fn svg(height: i32, draw: impl FnOnce(&Area) -> Drawn) -> String {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (WIDTH as u32, height as u32)).into_drawing_area();
    area.fill(&PAPER)
        .and_then(|()| draw(&area))
        .expect("it is drawn in memory");
    drop(area);
    svg
}

/// The style of text that is placed by this `side` of it, and by the middle of its height.
pub fn font(colour: RGBColor, side: HPos) -> TextStyle<'static> {
    (FONT, FONT_PIXELS * PLOTTERS_FONT_SCALE)
        .into_font()
        .color(&colour)
        .pos(Pos::new(side, VPos::Center))
}

/// Estimates the width of some text.
pub fn width_of(text: &str) -> i32 {
    (text.chars().count() as f64 * LETTER_PIXELS) as i32
}

/// Shortens users' text that is wider than `room`. The middle is what goes, because names often
/// differ only at the end.
pub fn fitted(text: &str, room: i32) -> String {
    const FEWEST_LETTERS: f64 = 3.0;

    let letters: Vec<char> = plain(text).chars().collect();
    let most_letters = (f64::from(room) / LETTER_PIXELS).max(FEWEST_LETTERS) as usize;
    if letters.len() <= most_letters {
        return letters.iter().collect();
    }
    let start = &letters[..most_letters / 2];
    let end = &letters[letters.len() + 1 - most_letters / 2..];
    start.iter().chain(&['…']).chain(end).collect()
}

/// A key to a chart's colours: swatches with names, flowed into lines.
#[derive(Default)]
pub struct Legend {
    entries: Vec<LegendEntry>,
}

struct LegendEntry {
    colour: RGBColor,
    name: String,
    /// The left edge of its swatch.
    x: i32,
    /// The middle of its line.
    y: i32,
}

impl Legend {
    /// The width of a swatch, with the space after it.
    const SWATCH: i32 = 16;
    /// The space between two entries on a line.
    const GAP: i32 = 16;

    /// Adds an entry after the last, or on a new line if it does not fit there.
    pub fn add(&mut self, colour: RGBColor, name: &str) {
        let mut entry = LegendEntry {
            colour,
            name: fitted(name, WIDTH - 2 * MARGIN - Self::SWATCH),
            x: MARGIN,
            y: LINE,
        };
        if let Some(last) = self.entries.last() {
            let after_last = last.x + Self::SWATCH + width_of(&last.name) + Self::GAP;
            if after_last + Self::SWATCH + width_of(&entry.name) <= WIDTH - MARGIN {
                entry.x = after_last;
                entry.y = last.y;
            } else {
                entry.y = last.y + LINE;
            }
        }
        self.entries.push(entry);
    }

    pub fn height(&self) -> i32 {
        self.entries.last().map_or(0, |last| last.y + LINE / 2 + 2)
    }

    /// Draws the legend at the foot of `area`, and gives the area above it.
    pub fn draw<'a>(&self, area: &Area<'a>) -> Drawn<Area<'a>> {
        let (_, area_height) = area.dim_in_pixel();
        let (above, foot) = area.split_vertically(area_height as i32 - self.height());
        for entry in &self.entries {
            let LegendEntry { x, y, .. } = *entry;
            let swatch = [(x, y - 5), (x + 11, y + 6)];
            foot.draw(&Rectangle::new(swatch, entry.colour.filled()))?;
            foot.draw_text(&entry.name, &font(INK, HPos::Left), (x + Self::SWATCH, y))?;
        }
        Ok(above)
    }
}

/// One axis of a plot.
pub struct Axis<'a, R> {
    pub title: &'a str,
    /// The values that it spans.
    pub range: R,
    /// Writes a value at one of its ticks.
    pub label: fn(f64) -> String,
}

/// Draws two axes and their grid, and gives the plot between them.
pub fn plot<'a, 'b, Y>(
    area: &'a Area<'b>,
    across: Axis<Range<f64>>,
    up: Axis<Y>,
) -> Drawn<Plot<'a, 'b, Y::CoordDescType>>
where
    Y: AsRangedCoord<Value = f64, CoordDescType: ValueFormatter<f64>>,
{
    // The upright axis has its title above it, where it can be read without turning the page.
    area.draw_text(up.title, &font(MUTED, HPos::Left), (MARGIN, LINE / 2 + 2))?;

    let mut plot = ChartBuilder::on(area)
        .margin_top(LINE + 14)
        .margin_right(2 * MARGIN)
        .x_label_area_size(2 * LINE + 6)
        .y_label_area_size(60)
        .build_cartesian_2d(across.range, up.range)?;
    plot.configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .axis_style(MUTED)
        .label_style(font(MUTED, HPos::Left))
        .x_labels(8)
        .y_labels(7)
        .x_desc(across.title)
        .x_label_formatter(&|&value| (across.label)(value))
        .y_label_formatter(&|&value| (up.label)(value))
        .draw()?;
    Ok(plot)
}

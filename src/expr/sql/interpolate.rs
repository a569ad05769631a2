//! `interpolate`: the broken line through some points, which is how a measured trend is written.

use super::error::require;
use super::number::overflow;
use super::{Compiler, Expr, Result, SqlError, Type, Value};
use crate::expr::program::{Binary, Interval, Node};

/// The straight line from one point to the next.
#[derive(Clone, Copy)]
struct Segment {
    /// How far its first x lies past that of the first point of all.
    start: i64,
    first_y: i64,
    /// How much y grows over the segment.
    rise: i64,
    /// How much x grows over the segment, which is positive.
    run: i64,
}

impl Segment {
    /// Makes the segments between these points. Gives `None` if a difference overflows.
    fn all_between(xs: &[i64], ys: &[i64]) -> Option<Vec<Self>> {
        let mut segments = Vec::new();
        for (x_ends, y_ends) in xs.windows(2).zip(ys.windows(2)) {
            segments.push(Self {
                start: x_ends[0].checked_sub(xs[0])?,
                first_y: y_ends[0],
                rise: y_ends[1].checked_sub(y_ends[0])?,
                run: x_ends[1].checked_sub(x_ends[0])?,
            });
        }
        Some(segments)
    }

    /// Returns y, rounded down, at this `distance` past the first point of all, if it fits a word.
    fn y_at(self, distance: i64) -> Option<i64> {
        let past_start = i128::from(distance) - i128::from(self.start);
        let risen = (past_start * i128::from(self.rise)).div_euclid(self.run.into());
        let y = i64::try_from(i128::from(self.first_y) + risen).ok()?;
        (y < i64::MAX).then_some(y)
    }

    /// Returns the slope, rounded down.
    fn whole_slope(self) -> i64 {
        self.rise.div_euclid(self.run)
    }

    /// Returns the rest of the slope, as 64 bits after the point.
    fn slope_fraction(self) -> i64 {
        let remainder = self.rise.rem_euclid(self.run) as u128;
        (remainder << 64).div_ceil(self.run as u128) as i64
    }
}

impl Compiler<'_> {
    /// Compiles the height at `x` of the line through the points whose coordinates are `xs` and
    /// `ys`. It is level before the first point, keeps its last slope after the last, and rounds
    /// down.
    pub(super) fn interpolate(&mut self, x: &Expr, xs: &[Expr], ys: &[Expr]) -> Result<Value> {
        require(
            xs.len() == ys.len() && xs.len() > 1,
            "`interpolate` needs two or more points",
        )?;

        // `x` is compiled along with the points, so that they all get one type.
        let mut xs = self.coordinates(&[xs, std::slice::from_ref(x)].concat())?;
        let x = xs.pop().expect("x was added");
        let ys = self.coordinates(ys)?;
        let ty = ys[0].ty.clone();

        let xs = self.constant_words(&xs)?;
        let ys = self.constant_words(&ys)?;
        require(
            xs.is_sorted_by(|a, b| a < b),
            "the first list of `interpolate` must rise",
        )?;

        let y = self.broken_line(x.word(), &xs, &ys)?;
        if ty.is_temporal() {
            self.within_calendar(ty, y, &[&x])
        } else {
            Ok(self.derived(ty, y, &[&x]))
        }
    }

    /// Compiles the coordinates on one axis, as numbers of one scale, as dates or as timestamps.
    fn coordinates(&mut self, exprs: &[Expr]) -> Result<Vec<Value>> {
        let mut values = self.compile_all(exprs)?;
        for value in values.iter_mut().filter(|value| value.ty.is_text()) {
            *value = self.temporal(value)?;
        }
        let values = self.unify(&values)?;

        let is_usable = matches!(values[0].ty, Type::Number(_) | Type::Date | Type::Timestamp);
        require(is_usable, "`interpolate` takes numbers or times")?;
        Ok(values)
    }

    /// Returns the integer that stands for each coordinate. They must all be constants.
    fn constant_words(&self, coordinates: &[Value]) -> Result<Vec<i64>> {
        let words: Option<Vec<i64>> = coordinates
            .iter()
            .map(|value| self.as_constant(value)?.word())
            .collect();
        words.ok_or_else(|| SqlError::new("the points of `interpolate` must be constants"))
    }

    /// Does the arithmetic of [`Self::interpolate`], on integers.
    fn broken_line(&mut self, x: Node, xs: &[i64], ys: &[i64]) -> Result<Node> {
        let from_first = self.program.with(Binary::Max, x, xs[0]);
        let minus_first = xs[0].checked_neg().ok_or_else(overflow)?;
        let distance = self.checked_with(Binary::Add, from_first, minus_first)?;
        let furthest = self.program.range(distance).high;

        // Only the segments that x can reach count toward the range of y.
        let mut segments = Segment::all_between(xs, ys).ok_or_else(overflow)?;
        segments.retain(|segment| segment.start <= furthest);
        let last_segment = segments.last().expect("x reaches the first segment");
        let mut corners: Vec<i64> = segments.iter().map(|segment| segment.first_y).collect();
        corners.push(last_segment.y_at(furthest).ok_or_else(overflow)?);

        let y = self.follow_segments(&segments, distance, furthest);

        // Over a run of billions, rounding can carry a value one past its end.
        let Interval { low, high } = Interval::of(&corners);
        let y = self.program.with(Binary::Min, y, high);
        Ok(self.program.with(Binary::Max, y, low))
    }

    /// Finds the segment in which `distance`, which is at most `furthest`, falls, and y on it.
    fn follow_segments(&mut self, segments: &[Segment], distance: Node, furthest: i64) -> Node {
        let program = &mut *self.program;
        let starts: Vec<i64> = segments.iter().map(|segment| segment.start).collect();
        let index = program.step_index(&starts, distance);

        let mut look_up = |field: fn(Segment) -> i64| {
            program.tabulate(index, |index| field(segments[index as usize]))
        };
        let start = look_up(|segment| segment.start);
        let first_y = look_up(|segment| segment.first_y);
        let whole_slope = look_up(Segment::whole_slope);
        let slope_fraction = look_up(Segment::slope_fraction);

        let past_start = program.binary(Binary::Sub, distance, start);
        let past_start = program.assume(past_start, Interval::new(0, furthest));
        let whole_rise = program.binary(Binary::Mul, past_start, whole_slope);
        let fraction_rise = program.binary(Binary::MulHigh64, past_start, slope_fraction);
        let y = program.binary(Binary::Add, first_y, whole_rise);
        program.binary(Binary::Add, y, fraction_rise)
    }
}

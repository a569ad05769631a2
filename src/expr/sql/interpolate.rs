//! `interpolate`: the broken line through some points, which is how a measured trend is written.

use super::generators::require;
use super::number::overflow;
use super::{Compiler, Expr, Result, Type, Value};
use crate::expr::program::{Binary, Interval};

impl Compiler<'_> {
    /// It is level before the first point, and keeps its last slope after the last. Results round down.
    pub(super) fn interpolate(&mut self, x: &Expr, from: &[Expr], to: &[Expr]) -> Result<Value> {
        require(
            from.len() == to.len() && from.len() > 1,
            "`interpolate` needs two or more points",
        )?;
        let (xs, _) = self.points(&[from, std::slice::from_ref(x)].concat())?;
        let ((ys, ty), (x, xs)) = (self.points(to)?, xs.split_last().expect("x was added"));
        let constants = |values: &[Value]| -> Option<Vec<i64>> {
            values
                .iter()
                .map(|value| self.as_constant(value)?.word())
                .collect()
        };
        let points = constants(xs).zip(constants(&ys));
        require(
            points.is_some(),
            "the points of `interpolate` must be constants",
        )?;
        let (xs, ys) = points.unwrap_or_default();
        require(
            xs.is_sorted_by(|a, b| a < b),
            "the first list of `interpolate` must rise",
        )?;

        let within = self.program.with(Binary::Max, x.word(), xs[0]);
        let along = self.exact_with(
            Binary::Add,
            within,
            xs[0].checked_neg().ok_or_else(overflow)?,
        )?;
        let furthest = self.program.range(along).high;
        // Each line that x can reach: where it starts, its first value, its rise and its run.
        let lines = xs.windows(2).zip(ys.windows(2)).map(|(x, y)| {
            let start = x[0].checked_sub(xs[0])?;
            Some([
                start,
                y[0],
                y[1].checked_sub(y[0])?,
                x[1].checked_sub(x[0])?,
            ])
        });
        let mut lines: Vec<[i64; 4]> = lines.collect::<Option<_>>().ok_or_else(overflow)?;
        lines.retain(|line| line[0] <= furthest);
        let [start, first, rise, run] = lines[lines.len() - 1].map(i128::from);
        let last = first + ((i128::from(furthest) - start) * rise).div_euclid(run);
        let last = i64::try_from(last)
            .ok()
            .filter(|&last| last < i64::MAX)
            .ok_or_else(overflow)?;
        let ends: Vec<i64> = lines.iter().map(|line| line[1]).chain([last]).collect();

        let program = &mut *self.program;
        let index =
            program.step_index(&lines.iter().map(|line| line[0]).collect::<Vec<_>>(), along);
        let fields: [fn([i64; 4]) -> i64; 4] = [
            |[start, ..]| start,
            |[_, first, ..]| first,
            |[.., rise, run]| rise.div_euclid(run),
            // The rest of the slope, in 64 bits after the point.
            |[.., rise, run]| ((rise.rem_euclid(run) as u128) << 64).div_ceil(run as u128) as i64,
        ];
        let [start, first, whole, fraction] =
            fields.map(|field| program.tabulate(index, |at| field(lines[at as usize])));
        let past = program.binary(Binary::Sub, along, start);
        let past = program.assume(past, Interval::new(0, furthest));
        let rises = [(Binary::Mul, whole), (Binary::MulHigh64, fraction)];
        let rises = rises.map(|(op, slope)| program.binary(op, past, slope));
        let value = rises
            .into_iter()
            .fold(first, |sum, rise| program.binary(Binary::Add, sum, rise));
        // Over a run of billions, rounding can carry a value one past its end.
        let Interval { low, high } = Interval::of(&ends);
        let value = program.with(Binary::Min, value, high);
        let value = program.with(Binary::Max, value, low);
        match ty {
            Type::Date | Type::Timestamp => self.within_calendar(ty, value, &[x]),
            _ => Ok(self.derived(ty, value, &[x])),
        }
    }

    /// As numbers of one scale, dates or timestamps.
    fn points(&mut self, exprs: &[Expr]) -> Result<(Vec<Value>, Type)> {
        let mut values = self.compile_all(exprs)?;
        for value in values.iter_mut().filter(|value| value.ty.is_text()) {
            *value = self.temporal(value)?;
        }
        let values = self.unify(&values)?;
        let ty = values[0].ty.clone();
        require(
            ty.is_temporal() || matches!(ty, Type::Number(_)),
            "`interpolate` takes numbers or times",
        )?;
        Ok((values, ty))
    }
}

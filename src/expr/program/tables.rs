//! Operations that read arrays of constants: look-ups by index, and searches by value.
//!
//! Where the constants are evenly spaced, arithmetic takes the place of the array.

use std::sync::Arc;

use super::{Binary, Interval, Node, Op, Program, Steps, Table};

/// The guide of a search is thinned out until it has at most about twice this many entries.
const GUIDE_ENTRIES: i64 = 1 << 20;

impl Program {
    /// The values of `table`.
    pub fn table(&self, table: Table) -> &Arc<[i64]> {
        &self.tables[table.0 as usize]
    }

    /// Every table, with its values.
    pub fn tables(&self) -> impl Iterator<Item = (Table, &[i64])> {
        (0..)
            .map(Table)
            .zip(self.tables.iter().map(|values| &**values))
    }

    /// Gives the memory of the tables that it has made itself, which are all but the
    /// [stored](Self::stored) ones.
    pub fn own_table_bytes(&self) -> u64 {
        let tables = self.table_by_values.keys();
        tables.map(|values| size_of_val(&**values) as u64).sum()
    }

    /// Computes `values[index]`, where `index` ranges within `values`.
    pub fn lookup(&mut self, values: &[i64], index: Node) -> Node {
        self.tabulate(index, |index| values[index as usize])
    }

    /// Computes `values[index]` for a large table, whose values are known to lie in `range`.
    ///
    /// Unlike [`Self::lookup`], this neither copies the values nor compares them with other tables.
    pub fn stored(&mut self, values: &Arc<[i64]>, range: Interval, index: Node) -> Node {
        if let Some(index) = self.as_constant(index) {
            let value = values.get(index as usize).copied().unwrap_or(range.low);
            return self.constant(value);
        }

        let table = Table(self.tables.len() as u32);
        self.tables.push(values.clone());
        self.add_node(Op::Lookup(table, index), range)
    }

    /// Applies any `function` to a node with few values, by calling it now for each of them.
    pub fn tabulate(&mut self, argument: Node, function: impl FnMut(i64) -> i64) -> Node {
        let Interval { low, high } = self.range(argument);
        let values: Vec<i64> = (low..=high).map(function).collect();
        let range = Interval::of(&values);

        let index = self.offset(argument, low.wrapping_neg());

        // A straight line is cheaper to compute than to fetch.
        let node = if let Some(slope) = even_slope(&values) {
            self.line(values[0], slope, index)
        } else if let Some(slope) = even_slope(&values[1..]) {
            self.first_or_line(values[0], values[1], slope, index)
        } else {
            let table = self.find_or_add_table(values);
            self.add_node(Op::Lookup(table, index), range)
        };
        self.assume(node, range)
    }

    /// Computes `values[index]` without listing the values, where the `first` is anything and the
    /// rest go up by `slope` from the `second`. The range of `index` starts at 0, and goes past it.
    pub fn line_after_first(&mut self, first: i64, second: i64, slope: i64, index: Node) -> Node {
        let last = second + slope * (self.range(index).high - 1);
        let node = if second.wrapping_sub(first) == slope {
            self.line(first, slope, index)
        } else {
            self.first_or_line(first, second, slope, index)
        };
        self.assume(node, Interval::of(&[first, second, last]))
    }

    /// Computes `start + slope * index`.
    fn line(&mut self, start: i64, slope: i64, index: Node) -> Node {
        let scaled = self.with(Binary::Mul, index, slope);
        self.offset(scaled, start)
    }

    /// Gives `first` where `index` is 0, and elsewhere the line that has `second` where it is 1.
    fn first_or_line(&mut self, first: i64, second: i64, slope: i64, index: Node) -> Node {
        let index_past_first = self.offset(index, -1);
        let line = self.line(second, slope, index_past_first);

        let first = self.constant(first);
        let is_first = self.with(Binary::Equal, index, 0);
        self.select(is_first, first, line)
    }

    /// Finds the step that `value` lies in: the index of the last of `starts` that is at most
    /// `value`. The starts ascend, and the first of them is 0.
    pub fn step_index(&mut self, starts: &[i64], value: Node) -> Node {
        if starts.len() < 2 {
            return self.constant(0);
        }

        // Past the first, the steps of a regular feed are equally long.
        let length = match starts.get(2) {
            Some(third) => third - starts[1],
            None => self.range(value).high.max(1),
        };
        if length > 0 && gaps(&starts[1..]).all(|gap| gap == length) {
            self.even_step_index(starts[1], length, starts.len(), value)
        } else {
            self.step_index_by_search(starts, value)
        }
    }

    /// Computes [`Self::step_index`] by division, for a `count` of two or more steps. The second
    /// starts at `second_start`, and all but the first and last have the same `length`.
    pub fn even_step_index(
        &mut self,
        second_start: i64,
        length: i64,
        count: usize,
        value: Node,
    ) -> Node {
        let in_first_step = self.with(Binary::Less, value, second_start);

        let clamped = self.with(Binary::Max, value, second_start);
        let distance = self.offset(clamped, -second_start);
        let steps_past_second = self.floor_div(distance, length);
        // The last step has no end.
        let steps_past_second = self.with(Binary::Min, steps_past_second, count as i64 - 2);

        let reached_second = self.not(in_first_step);
        let index = self.binary(Binary::Add, steps_past_second, reached_second);
        self.often_uniform.insert(index);
        index
    }

    /// Computes [`Self::step_index`] for any two or more starts, by the search that [`Steps`] describes.
    fn step_index_by_search(&mut self, starts: &[i64], value: Node) -> Node {
        let high = self.range(value).high;

        // The guide's entries lie as close together as the starts do, unless that takes too many.
        let shortest_step = gaps(starts).min().expect("there are two starts");
        let shift_for_steps = shortest_step.max(1).ilog2();
        let shift_for_size = (high / GUIDE_ENTRIES).max(1).ilog2();
        let shift = shift_for_steps.max(shift_for_size);

        let step_of = |value: i64| starts.partition_point(|&start| start <= value) as i64 - 1;
        let last_entry = (high >> shift) + 1;
        let guide: Vec<i64> = (0..=last_entry)
            .map(|entry| step_of(entry << shift))
            .collect();
        let most_steps_between_entries = gaps(&guide).fold(0, i64::max);

        let steps = Steps {
            starts: self.find_or_add_table(starts.to_vec()),
            guide: self.find_or_add_table(guide),
            shift,
            probes: i64::BITS - most_steps_between_entries.leading_zeros(),
        };
        self.add_node(
            Op::StepIndex(steps, value),
            Interval::new(0, starts.len() as i64 - 1),
        )
    }

    /// Finds the table that has exactly these values, or else adds one.
    fn find_or_add_table(&mut self, values: Vec<i64>) -> Table {
        let values: Arc<[i64]> = values.into();
        *self
            .table_by_values
            .entry(values.clone())
            .or_insert_with(|| {
                self.tables.push(values);
                Table(self.tables.len() as u32 - 1)
            })
    }
}

/// Gives the step from each of `values` to the next, if they are evenly spaced.
fn even_slope(values: &[i64]) -> Option<i64> {
    let mut steps = values.windows(2).map(|pair| pair[1].wrapping_sub(pair[0]));
    let slope = steps.next().unwrap_or(0);
    steps.all(|step| step == slope).then_some(slope)
}

/// How far each of `values` lies above the one before it.
fn gaps(values: &[i64]) -> impl Iterator<Item = i64> {
    values.windows(2).map(|pair| pair[1] - pair[0])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::expr::program::lanes::{Input, Routine};

    /// Most steps are short, and one in thirty is thousands of times as long.
    fn step_length() -> impl Strategy<Value = i64> {
        (1i64..9, 0..30).prop_map(|(length, lot)| if lot == 29 { length << 14 } else { length })
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn step_index_matches_a_search(
            lengths in prop::collection::vec(step_length(), 1..40),
            regular in any::<bool>(),
        ) {
            let mut starts = Vec::new();
            let mut end = 0;
            for step in 0..lengths.len() {
                // Of regular steps, only the first and the last differ from the second.
                let is_last = step + 1 == lengths.len();
                starts.push(end);
                end += if regular && !is_last { lengths[step.min(1)] } else { lengths[step] };
            }

            let mut program = Program::default();
            let value = program.input(0, Interval::new(0, end - 1));
            let index = program.step_index(&starts, value);
            let routine = Routine::new(&program, &[index]);

            let edges: Vec<i64> =
                starts.iter().flat_map(|&start| [start, (start - 1).max(0)]).collect();
            let mut evaluator = routine.evaluator(&[]);
            evaluator.run(&[Input::Wide(&edges)], edges.len());

            for (row, &edge) in edges.iter().enumerate() {
                let expected = starts.iter().rposition(|&start| start <= edge).unwrap();
                prop_assert_eq!(evaluator.output(0).get(row), expected as i64);
            }
        }
    }
}

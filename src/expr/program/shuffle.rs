//! A random order of row ids, for rows that tie on a key.

use super::{Binary, Node, Program};

impl Program {
    /// Maps `id` to a value that differs for every id, and whose order says nothing about the order
    /// of the ids.
    ///
    /// It takes a 32-bit lane if the ids do. Two ids compare alike however many others there are, so
    /// a longer run orders its early rows as a shorter one does.
    pub fn shuffle(&mut self, stream: u64, id: Node) -> Node {
        let permuted = self.permute32(stream, id);
        if self.range(id).is_narrow() {
            return permuted;
        }

        // Only ids with different high halves can collide, so that half settles what is left.
        let high_half = self.with(Binary::Shift, id, 32);
        let high_halves = self.range(high_half).high + 1;
        let spaced = self.with(Binary::Mul, permuted, high_halves);
        self.binary(Binary::Add, spaced, high_half)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::reference::evaluate;
    use crate::expr::program::{Interval, hash32, permute32, stream};

    const MANY_ROWS: i64 = 1 << 44;
    const SEEDS: std::ops::Range<u64> = 0..3;
    /// How many rows, and how many columns, a table of counts has.
    const CLASSES: usize = 16;

    /// What each of `ids` is shuffled to, in a table of `rows` rows.
    fn words(seed: u64, rows: i64, ids: &[i64]) -> Vec<i64> {
        let mut program = Program::default();
        let id = program.input(0, Interval::new(0, rows - 1));
        let word = program.shuffle(stream(seed, "ties"), id);
        assert_eq!(program.range(word).is_narrow(), rows <= 1 << 32);
        evaluate(&program, &[word], ids).concat()
    }

    /// Where each of `ids` comes once they are shuffled.
    fn ranks(seed: u64, rows: i64, ids: &[i64]) -> Vec<usize> {
        let words = words(seed, rows, ids);
        let mut sorted = words.clone();
        sorted.sort_unstable();
        assert!(
            sorted.is_sorted_by(|earlier, later| earlier < later),
            "two ids tie"
        );
        words
            .iter()
            .map(|word| sorted.partition_point(|other| other < word))
            .collect()
    }

    /// Asserts that the two classes in each pair are independent, by Pearson's test at five standard
    /// deviations. Counts that are too even fail it as well.
    #[track_caller]
    fn assert_independent(pairs: impl Iterator<Item = [usize; 2]>, case: &str) {
        let mut counts = [[0.0; CLASSES]; CLASSES];
        for [row, column] in pairs {
            counts[row][column] += 1.0;
        }

        let total: f64 = counts.as_flattened().iter().sum();
        let mut statistic = 0.0;
        for row in &counts {
            for (column, count) in row.iter().enumerate() {
                let column_total: f64 = counts.iter().map(|row| row[column]).sum();
                let expected = row.iter().sum::<f64>() * column_total / total;
                statistic += (count - expected).powi(2) / expected;
            }
        }

        let freedom = (CLASSES - 1).pow(2) as f64;
        let deviations = (statistic - freedom) / (2.0 * freedom).sqrt();
        assert!(
            deviations.abs() < 5.0,
            "{case}: {deviations:.1} standard deviations"
        );
    }

    /// Evenly spaced ids.
    struct Ids {
        first: i64,
        step: i64,
        count: usize,
    }

    #[test]
    fn the_order_leaves_no_trace_of_arrival_or_of_a_column() {
        let cases = [
            Ids {
                first: 0,
                step: 1,
                count: 2048,
            },
            Ids {
                first: 0,
                step: 1,
                count: 200_000,
            },
            Ids {
                first: 0,
                step: 7,
                count: 50_000,
            },
            Ids {
                first: 0,
                step: 1 << 16,
                count: 1 << 16,
            },
            Ids {
                first: 3_000_000_000,
                step: 1,
                count: 50_000,
            },
            Ids {
                first: (1 << 32) - 25_000,
                step: 1,
                count: 50_000,
            },
            Ids {
                first: 5,
                step: 1 << 32,
                count: 4096,
            },
            Ids {
                first: 0,
                step: 199_999_999,
                count: 50_000,
            },
        ];
        for Ids { first, step, count } in cases {
            let ids: Vec<i64> = (0..count as i64).map(|at| first + at * step).collect();
            let class = |rank: usize| rank * CLASSES / count;
            for seed in SEEDS {
                let case = format!("{count} ids from {first} by {step}, on seed {seed}");
                let ranks = ranks(seed, ids[count - 1] + 1, &ids);

                let by_arrival = (0..count).map(|at| [class(at), class(ranks[at])]);
                assert_independent(by_arrival, &case);

                let neighbours = ranks
                    .windows(2)
                    .map(|pair| [class(pair[0]), class(pair[1])]);
                assert_independent(neighbours, &case);

                let column = stream(stream(seed, "column"), "a");
                let drawn = |at: usize| (hash32(column, ids[at]) as usize * CLASSES) >> 32;
                let by_column = (0..count).map(|at| [drawn(at), class(ranks[at])]);
                assert_independent(by_column, &case);
            }
        }
    }

    #[test]
    fn a_few_consecutive_ids_come_in_any_order() {
        for first in [0, 1 << 40] {
            let mut places = Vec::new();
            for start in (first..).step_by(CLASSES).take(2000) {
                let ids: Vec<i64> = (start..).take(CLASSES).collect();
                let ranks = ranks(0, MANY_ROWS, &ids);
                places.extend(ranks.into_iter().enumerate().map(<[usize; 2]>::from));
            }
            assert_independent(places.into_iter(), &format!("ids from {first}"));
        }
    }

    #[test]
    fn more_rows_leave_the_order_of_the_first_as_it_was() {
        let ids: Vec<i64> = (0..5000).collect();
        for rows in [1 << 32, (1 << 32) + 1, MANY_ROWS] {
            assert_eq!(ranks(0, rows, &ids), ranks(0, 5000, &ids));
        }
    }

    #[test]
    fn ids_whose_32_bits_collide_still_differ() {
        let ids: Vec<i64> = (0..500_000).map(|at| at * 19_999_999).collect();
        let mut permuted: Vec<u32> = ids
            .iter()
            .map(|&id| permute32(stream(0, "ties"), id))
            .collect();
        permuted.sort_unstable();
        permuted.dedup();
        assert!(permuted.len() < ids.len());

        let mut words = words(0, MANY_ROWS, &ids);
        words.sort_unstable();
        words.dedup();
        assert_eq!(words.len(), ids.len());
    }
}

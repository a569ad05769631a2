//! Draws the parameters of a query or a statement from random live rows, so that they follow the
//! data's skew. Single values come from the first such row, and lists from as many as it takes.

use indexmap::IndexSet;

use super::Ledger;
use crate::expr::program::lanes::{BATCH, Routine};
use crate::expr::program::{Binary, hash64, stream};
use crate::plan::{Params, Plan, uniforms};

/// Batches of random rows to try, for one that is live and can give the parameters.
const MAX_BATCHES: usize = 256;
/// The first batch is small, as it is usually enough.
const FIRST_BATCH: usize = 64;
/// A column may have fewer values than a list wants, so the search ends after this many usable
/// rows for each item of the longest list.
const ROWS_PER_ITEM: usize = 32;

/// When a query or a statement runs.
#[derive(Clone, Copy)]
pub struct Occasion {
    pub time: i64,
    /// Which of its runs this is.
    pub occurrence: i64,
    /// How many rows have been loaded, which are those with lower ids than this.
    pub born: u64,
}

/// The distinct values of one parameter. Each is its words, and then 1 if it is NULL.
type Values = IndexSet<Vec<i64>>;

/// The parameters of one occasion.
pub struct Drawn {
    /// The inputs of the program. A list with too few values repeats them.
    pub uniforms: Vec<i64>,
    /// The values of each parameter.
    pub values: Vec<Values>,
    /// Whether a live row gave them, or none was needed.
    pub is_found: bool,
}

/// The routine that says whether a row is unusable, and then gives its value of each parameter.
pub fn source(plan: &Plan, params: &Params) -> Routine {
    let mut outputs = vec![params.row_is_unusable];
    outputs.extend(params.each.iter().flat_map(|param| param.source.nodes()));
    Routine::new(&plan.program, &outputs)
}

/// Draws `params`, whose [`source`] is given, from the rows as the ledger's firings have left them.
pub fn draw(ledger: &Ledger, params: &Params, source: &Routine, occasion: Occasion) -> Drawn {
    let mut given = vec![0; uniforms::PARAMS];
    given[uniforms::NOW] = occasion.time;
    given[uniforms::OCCURRENCE] = occasion.occurrence;
    let mut evaluator = source.evaluator(&given);

    let longest_list = params.each.iter().filter_map(|param| param.count).max();
    let most_rows = ROWS_PER_ITEM * longest_list.unwrap_or(0);
    let row_stream = hash64(stream(params.stream, "row"), occasion.occurrence) as u64;
    let mut gathered = Gathered::new(params);
    let mut rows_used = 0;
    for batch in 0..MAX_BATCHES.min(occasion.born as usize) {
        if gathered.is_full() || rows_used > most_rows {
            break;
        }

        let mut cohort = ledger.cohort(random_ids(row_stream, batch, occasion.born));
        cohort.advance(ledger.firings.len());
        evaluator.run(&cohort.inputs(), cohort.ids.len());
        for (row, &is_alive) in cohort.alive.iter().enumerate() {
            if is_alive && evaluator.output(0).get(row) == 0 {
                rows_used += 1;
                gathered.take(&evaluator.row(row), false);
                if gathered.is_full() {
                    break;
                }
            }
        }
    }

    // With no row to go by, the first that was ever loaded stands in.
    gathered.take(&evaluator.single(&[]), true);
    Drawn {
        uniforms: given.iter().chain(gathered.words()).copied().collect(),
        values: gathered.values,
        is_found: rows_used > 0 || params.each.is_empty(),
    }
}

/// One batch of a stream of random ids below `born`.
fn random_ids(row_stream: u64, batch: usize, born: u64) -> Vec<i64> {
    let first = batch * BATCH;
    let size = if batch == 0 { FIRST_BATCH } else { BATCH };
    let id = |attempt| Binary::MulHigh64.apply(hash64(row_stream, attempt as i64), born as i64);
    (first..first + size).map(id).collect()
}

/// The values that have been found so far.
struct Gathered<'a> {
    params: &'a Params,
    /// One set for each parameter.
    values: Vec<Values>,
}

impl<'a> Gathered<'a> {
    fn new(params: &'a Params) -> Self {
        Self {
            params,
            values: vec![Values::new(); params.each.len()],
        }
    }

    /// Whether every parameter has all the values that it wants.
    fn is_full(&self) -> bool {
        let mut each = self.params.each.iter().zip(&self.values);
        each.all(|(param, values)| values.len() == param.count.unwrap_or(1))
    }

    /// Takes the values that are still wanted from a row's outputs of the [`source`]. A list takes
    /// no NULL, unless it is empty and this row `is_last_resort`.
    fn take(&mut self, outputs: &[i64], is_last_resort: bool) {
        let mut rest = &outputs[1..];
        for (param, values) in self.params.each.iter().zip(&mut self.values) {
            let value = rest.split_off(..=param.source.words.len());
            let value = value.expect("the source outputs every parameter");
            let is_null = value.last() != Some(&0);

            let is_wanted = match param.count {
                None => values.is_empty(),
                Some(count) => values.len() < count && !is_null,
            };
            if is_wanted || (is_last_resort && values.is_empty()) {
                values.insert(value.to_vec());
            }
        }
    }

    /// The words of every parameter in turn, with each list repeated to its full length.
    fn words(&self) -> impl Iterator<Item = &i64> {
        let each = self.params.each.iter().zip(&self.values);
        each.flat_map(|(param, values)| values.iter().cycle().take(param.count.unwrap_or(1)))
            .flatten()
    }
}

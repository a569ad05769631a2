//! Generates the WGSL that reduces rows to a [`Measure`]'s record, and decodes what that writes.
//!
//! Each thread first folds its rows into private variables, in `observe`. Then `combine` folds the
//! threads' results into one array of 32-bit words for the workgroup. There are only 32-bit
//! atomics, so a tuple is combined in rounds: in each, the threads that are still tied for the best
//! offer their next word to `atomicMax`. Values are coded so that the best is always the largest.
//!
//! The array's first word is not a reducer's. `shaders/rows_measure.wgsl` counts rows in it.

use super::wgsl::{Printer, Width};
use crate::engine::{Measure, Reducer};

/// How one value of a host record is coded in the words that a workgroup writes.
///
/// A wide value takes two words, the high one first, with its sign bit flipped so that it orders as
/// an unsigned number does.
#[derive(Clone, Copy)]
struct ValueCoding {
    width: Width,
    /// Whether every bit is flipped, which makes the least value the largest.
    is_inverted: bool,
}

/// How a whole record is coded in the words that a workgroup writes.
pub struct RecordCoding {
    values: Vec<ValueCoding>,
    /// How many words there are, with the count of rows.
    pub words: usize,
}

impl RecordCoding {
    /// Decodes one workgroup's words into `record`, and returns how many rows it saw.
    pub fn decode(&self, words: &[u32], record: &mut [i64]) -> u32 {
        debug_assert_eq!(words.len(), self.words);
        debug_assert_eq!(record.len(), self.values.len());

        let mut position = 1;
        for (value, coding) in record.iter_mut().zip(&self.values) {
            let plain = |word: u32| i64::from(if coding.is_inverted { !word } else { word });
            *value = match coding.width {
                Width::Narrow => plain(words[position]),
                Width::Wide => {
                    (plain(words[position]) << 32 | plain(words[position + 1])) ^ i64::MIN
                }
            };
            position += coding.width.words();
        }
        words[0]
    }
}

/// One word that a thread folds into its workgroup's record.
struct Offer {
    /// The name of the atomic function that folds it.
    atomic: &'static str,
    /// The expression for the word.
    word: String,
}

/// WGSL conditions that compare the current row's tuple with the best that its thread has seen.
struct Comparison {
    is_better: String,
    is_equal: String,
}

/// The generated code for all of a measure's reducers.
pub struct ReducerCode {
    /// The declarations of each thread's private results.
    variables: String,
    /// The body of `observe`.
    observe: String,
    /// The body of `combine`, in rounds. Round `r` offers word `r` of every reducer.
    rounds: Vec<String>,
    pub coding: RecordCoding,
}

impl ReducerCode {
    pub fn new(printer: &Printer, measure: &Measure) -> Self {
        let mut code = Self {
            variables: String::new(),
            observe: printer.blocks(&measure.nodes()).concat(),
            rounds: Vec::new(),
            coding: RecordCoding {
                values: Vec::new(),
                words: 1,
            },
        };
        for (index, (reducer, _)) in measure.reducers().enumerate() {
            code.add_reducer(printer, reducer, index);
        }
        code
    }

    /// The WGSL that defines `RECORD_WORDS`, `observe` and `combine`.
    pub fn source(&self) -> String {
        let Self {
            variables, observe, ..
        } = self;
        let record_words = self.coding.words;
        let combine = self.rounds.join("workgroupBarrier();\n");
        format!(
            "const RECORD_WORDS = {record_words}u;\n\
             {variables}\
             fn observe(row: Row) {{\n{observe}}}\n\
             fn combine() {{\n{combine}}}\n"
        )
    }

    /// Adds the code of one reducer. `index` keeps its variables apart from those of the others.
    fn add_reducer(&mut self, printer: &Printer, reducer: &Reducer, index: usize) {
        let Comparison {
            is_better,
            is_equal,
        } = compare_with_best(printer, reducer, index);
        let better = format!("better{index}");
        self.observe += &format!("let {better} = {is_better};\n");

        // The total is updated first, because `is_equal` reads the best tuple so far.
        let total = format!("total{index}");
        if reducer.totals() {
            let added = match reducer {
                Reducer::Sum(node) => printer.value(*node, Width::Narrow),
                _ => format!("u32({is_equal})"),
            };
            self.variables += &format!("var<private> {total}: u32;\n");
            // A better tuple starts the count of ties again. A sum has no tuple, so it never does.
            self.observe += &format!("{total} = select({total} + {added}, 1u, {better});\n");
        }

        let mut offers = Vec::new();
        for (position, &node) in reducer.tuple().iter().enumerate() {
            let best = best_variable(index, position);
            let width = printer.width(node);
            let worst = width.literal(reducer.worst_value());
            let value = printer.value(node, width);
            self.variables += &format!("var<private> {best}: {} = {worst};\n", width.type_name());
            self.observe += &format!("{best} = select({best}, {value}, {better});\n");

            let coding = ValueCoding {
                width,
                is_inverted: !reducer.is_greatest(),
            };
            offers.extend(offers_of_best(&best, coding));
            self.coding.values.push(coding);
        }

        // The total is offered last, so only threads that hold the best tuple add to it.
        if reducer.totals() {
            offers.push(Offer {
                atomic: "atomicAdd",
                word: total,
            });
            self.coding.values.push(ValueCoding {
                width: Width::Narrow,
                is_inverted: false,
            });
        }
        self.add_rounds(offers);
    }

    /// Gives each of one reducer's offers the next word of the record, and the next round. A thread
    /// makes an offer only if all its earlier ones equal the words that won.
    fn add_rounds(&mut self, offers: Vec<Offer>) {
        if self.rounds.len() < offers.len() {
            self.rounds.resize(offers.len(), String::new());
        }

        let mut is_tied = "true".to_owned();
        for (round, Offer { atomic, word }) in self.rounds.iter_mut().zip(offers) {
            let tied = format!("tied{}", self.coding.words);
            let target = format!("&record[{}]", self.coding.words);
            *round += &format!("let {tied} = {is_tied};\n");
            *round += &format!("if {tied} {{ {atomic}({target}, {word}); }}\n");

            is_tied = format!("{tied} && {word} == atomicLoad({target})");
            self.coding.words += 1;
        }
    }
}

/// The name of the variable that holds one value of a thread's best tuple for one reducer.
fn best_variable(reducer_index: usize, position: usize) -> String {
    format!("best{reducer_index}_{position}")
}

/// Compares tuples from their first value to their last, without a branch.
fn compare_with_best(printer: &Printer, reducer: &Reducer, index: usize) -> Comparison {
    let beats = if reducer.is_greatest() { ">" } else { "<" };

    let mut is_better = "false".to_owned();
    let mut is_equal = "true".to_owned();
    for (position, &node) in reducer.tuple().iter().enumerate() {
        let best = best_variable(index, position);
        let value = printer.value(node, printer.width(node));
        is_better = format!("({is_better} | ({is_equal} & ({value} {beats} {best})))");
        is_equal = format!("({is_equal} & ({value} == {best}))");
    }
    Comparison {
        is_better,
        is_equal,
    }
}

/// The one or two words that code the variable `best`, the more significant first.
fn offers_of_best(best: &str, coding: ValueCoding) -> Vec<Offer> {
    let invert = if coding.is_inverted { "~" } else { "" };
    let offer = |half: &str| Offer {
        atomic: "atomicMax",
        word: format!("{invert}{half}({best})"),
    };
    match coding.width {
        Width::Narrow => vec![offer("u32")],
        Width::Wide => vec![offer("high_half"), offer("u32")],
    }
}

//! A naive engine that tests hold the real ones to. It evaluates one row at a time, sorts
//! everything, and compares every interval with every other.
//!
//! Here a row is a `Vec` of its lanes: the id, and then any that hold updated values.

use std::collections::HashMap;

use super::store::{Arena, Place, Span};
use super::{
    Ends, Engine, EngineReport, Job, Measure, Overlap, Piece, Record, Reducer, Rewrite, Rows, Setup,
};
use crate::Result;
use crate::expr::program::{Binary, Node, Op, Program, hash32, hash64, permute32};

/// The rows of a page. Pages take no memory here, so one can be large enough for any test.
const PAGE_ROWS: u64 = 1 << 40;

/// The values of `nodes` for the fresh row with each of these ids.
pub fn evaluate(program: &Program, nodes: &[Node], ids: &[i64]) -> Vec<Vec<i64>> {
    let rows: Vec<Vec<i64>> = ids.iter().map(|&id| vec![id]).collect();
    evaluate_rows(program, nodes, &rows, &[])
}

/// The values of `nodes` for each row. Lanes that a row leaves out are zero.
///
/// It panics if any value lies outside the range that the program claims for its node.
pub fn evaluate_rows(
    program: &Program,
    nodes: &[Node],
    rows: &[Vec<i64>],
    uniforms: &[i64],
) -> Vec<Vec<i64>> {
    let (schedule, _) = program.schedule(nodes);
    let node_count = schedule
        .iter()
        .map(|node| node.index() + 1)
        .max()
        .unwrap_or(0);
    let mut values = vec![0; node_count];

    let mut results = Vec::with_capacity(rows.len());
    for row in rows {
        for &node in &schedule {
            let value = evaluate_node(program, node, &values, row, uniforms);
            assert!(
                program.range(node).contains(value),
                "{:?} gave {value}",
                program.op(node)
            );
            values[node.index()] = value;
        }
        results.push(nodes.iter().map(|node| values[node.index()]).collect());
    }
    results
}

/// The value of one node for one row. `values` holds those of its operands, by node index.
fn evaluate_node(
    program: &Program,
    node: Node,
    values: &[i64],
    row: &[i64],
    uniforms: &[i64],
) -> i64 {
    let value_of = |operand: Node| values[operand.index()];
    match program.op(node) {
        Op::Input(lane, _) => row.get(lane).copied().unwrap_or(0),
        Op::Uniform(index, _) => uniforms[index],
        Op::Constant(value) => value,
        // The engines multiply in 32-bit halves, so this checks them by the plain way.
        Op::Binary(Binary::MulHigh64, left, right) => {
            let product = u128::from(value_of(left) as u64) * u128::from(value_of(right) as u64);
            (product >> 64) as i64
        }
        Op::Binary(op, left, right) => op.apply(value_of(left), value_of(right)),
        Op::Select(condition, then, otherwise) => value_of(if value_of(condition) == 1 {
            then
        } else {
            otherwise
        }),
        Op::Hash32(stream, input) => hash32(stream, value_of(input)).into(),
        Op::Hash64(stream, input) => hash64(stream, value_of(input)),
        Op::Permute32(stream, input) => permute32(stream, value_of(input)).into(),
        Op::Lookup(table, index) => program.table(table)[value_of(index) as usize],
        Op::StepIndex(steps, input) => {
            let starts = program.table(steps.starts);
            starts.partition_point(|&start| start <= value_of(input)) as i64 - 1
        }
    }
}

/// Where a stored piece starts, which tells it from all others that are alive.
#[derive(PartialEq, Eq, Hash)]
struct Address {
    page: usize,
    start: u64,
}

/// The naive engine. It has no limit on memory or on the size of a job.
pub struct Reference {
    setup: Setup,
    /// This gives each piece an address, and backs it with nothing.
    arena: Arena,
    /// The lanes of the rows of each piece, end to end.
    stored: HashMap<Address, Vec<i64>>,
}

impl Reference {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            arena: Arena::new(PAGE_ROWS),
            stored: HashMap::new(),
        }
    }

    /// Measures some rows, of which there must be at least one.
    pub fn record(&self, rows: &[Vec<i64>], measure: &Measure, uniforms: &[i64]) -> Record {
        let mut record = Vec::new();
        for (reducer, _) in measure.reducers() {
            let tuples = evaluate_rows(&self.setup.program, reducer.nodes(), rows, uniforms);
            let least = tuples.iter().min().unwrap();
            match reducer {
                Reducer::Least(_) => record.extend(least),
                Reducer::Greatest(_) => record.extend(tuples.iter().max().unwrap()),
                Reducer::Ties(_) => {
                    let ties = tuples.iter().filter(|&tuple| tuple == least).count();
                    record.extend(least);
                    record.push(ties as i64);
                }
                Reducer::Sum(_) => record.push(tuples.iter().map(|tuple| tuple[0]).sum()),
            }
        }
        record.into()
    }

    /// Each row of a set.
    fn list_rows(&mut self, set: &Rows) -> Vec<Vec<i64>> {
        let lanes = self.fetch(set).unwrap();
        lanes
            .chunks(self.setup.format.lanes())
            .map(<[_]>::to_vec)
            .collect()
    }

    /// Stores `count` rows, whose lanes lie end to end.
    fn store(&mut self, count: u64, lanes: Vec<i64>) -> Rows {
        let slot = self.arena.lend(count);
        self.stored.insert(
            Address {
                page: slot.page,
                start: slot.range.start,
            },
            lanes,
        );
        slot.into()
    }

    /// The rows of a set as a rewrite changes them, in the order that they had before the change.
    fn sort_and_change(&mut self, set: &Rows, how: Rewrite) -> Vec<Vec<i64>> {
        let rows = self.list_rows(set);
        let values = |nodes| evaluate_rows(&self.setup.program, nodes, &rows, how.uniforms);
        let changed = if how.change.is_empty() {
            rows.clone()
        } else {
            values(how.change)
        };

        let mut by_key: Vec<_> = values(how.order).into_iter().zip(changed).collect();
        by_key.sort_unstable();
        by_key.into_iter().map(|(_key, row)| row).collect()
    }
}

impl Engine for Reference {
    fn measure(
        &mut self,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for set in sets {
            let rows = self.list_rows(set);
            records.push(self.record(&rows, measure, uniforms));
        }
        Ok(records)
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for job in jobs {
            let mut sorted = self.sort_and_change(&job.rows, how).into_iter();
            for size in job.sizes {
                let rows: Vec<Vec<i64>> = sorted.by_ref().take(size as usize).collect();
                let record = self.record(&rows, how.measure, how.uniforms);
                pieces.push(Piece {
                    rows: self.store(size, rows.concat()),
                    record,
                });
            }
        }
        Ok(pieces)
    }

    fn max_job_rows(&self) -> u64 {
        u64::MAX
    }

    fn sweep(&mut self, tables: &[&[Ends]]) -> Result<Vec<Vec<Overlap>>> {
        Ok(tables
            .iter()
            .map(|intervals| count_overlaps(intervals))
            .collect())
    }

    fn fetch(&mut self, rows: &Rows) -> Result<Vec<i64>> {
        let mut lanes = Vec::new();
        for span in rows.spans() {
            let Place { page, range } = span.place();
            match page {
                // This engine never divides a stored piece, so a span is all of one.
                Some(page) => lanes.extend(
                    &self.stored[&Address {
                        page,
                        start: range.start,
                    }],
                ),
                None => lanes.extend(range.flat_map(|id| self.setup.format.fresh(id))),
            }
        }
        Ok(lanes)
    }

    fn export(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>> {
        let mut exported = Vec::new();
        for span in spans {
            let lanes = self.fetch(&span.clone().into())?;
            exported.push(bytemuck::cast_slice(&lanes).to_vec());
        }
        Ok(exported)
    }

    fn import(&mut self, sizes: &[u64], packed: Vec<Vec<u8>>) -> Result<Vec<Rows>> {
        let mut sets = Vec::new();
        for (&size, bytes) in sizes.iter().zip(packed) {
            sets.push(self.store(size, bytemuck::pod_collect_to_vec(&bytes)));
        }
        Ok(sets)
    }

    fn report(&self) -> EngineReport {
        EngineReport::default()
    }
}

/// Finds the overlaps and the depth of each interval, by comparing it with all the others.
fn count_overlaps(intervals: &[Ends]) -> Vec<Overlap> {
    let meeting = |[open, close]: Ends| {
        intervals
            .iter()
            .filter(move |&&[other_open, other_close]| other_open <= close && open <= other_close)
    };

    // The cover of a point is how many intervals hold it. It rises only where one opens.
    let mut cover_at_opening = HashMap::new();
    for &[open, _] in intervals {
        cover_at_opening.insert(open, meeting([open, open]).count() as u32);
    }

    let mut overlaps = Vec::new();
    for &[open, close] in intervals {
        let covers =
            meeting([open, close]).map(|&[other_open, _]| cover_at_opening[&other_open.max(open)]);
        overlaps.push(Overlap {
            // Every interval meets itself.
            overlaps: meeting([open, close]).count() as u32 - 1,
            depth: covers.max().unwrap(),
        });
    }
    overlaps
}

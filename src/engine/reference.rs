//! A naive engine for tests: it evaluates one row at a time, and sorts everything.

use std::collections::HashMap;

use super::store::{Arena, Place, Span};
use super::{
    Ends, Engine, EngineReport, Job, Measure, Overlap, Piece, Record, Reducer, Rewrite, Rows, Setup,
};
use crate::Result;
use crate::expr::program::{Binary, Node, Op, Program, hash32, hash64, permute32};

/// The values of `nodes` for each fresh row.
pub fn evaluate(program: &Program, nodes: &[Node], ids: &[i64]) -> Vec<Vec<i64>> {
    evaluate_rows(
        program,
        nodes,
        &ids.iter().map(|&id| vec![id]).collect::<Vec<_>>(),
        &[],
    )
}

/// It panics on any value outside its node's range.
pub fn evaluate_rows(
    program: &Program,
    nodes: &[Node],
    rows: &[Vec<i64>],
    uniforms: &[i64],
) -> Vec<Vec<i64>> {
    let (order, _) = program.schedule(nodes);
    let mut values = vec![0; order.iter().map(|node| node.index() + 1).max().unwrap_or(0)];
    let row = |lanes: &Vec<i64>| {
        for &node in &order {
            let of = |operand: Node| values[operand.index()];
            let value = match program.op(node) {
                Op::Input(lane, _) => lanes.get(lane).copied().unwrap_or(0),
                Op::Uniform(index, _) => uniforms[index],
                Op::Constant(value) => value,
                Op::Binary(Binary::MulHigh64, a, b) => {
                    ((u128::from(of(a) as u64) * u128::from(of(b) as u64)) >> 64) as i64
                }
                Op::Binary(op, a, b) => op.apply(of(a), of(b)),
                Op::Select(condition, a, b) => of(if of(condition) == 1 { a } else { b }),
                Op::Hash32(stream, x) => hash32(stream, of(x)).into(),
                Op::Hash64(stream, x) => hash64(stream, of(x)),
                Op::Permute32(stream, x) => permute32(stream, of(x)).into(),
                Op::Lookup(table, index) => program.table(table)[of(index) as usize],
                Op::StepIndex(steps, x) => {
                    program
                        .table(steps.starts)
                        .partition_point(|&start| start <= of(x)) as i64
                        - 1
                }
            };
            assert!(
                program.range(node).contains(value),
                "{:?} gave {value}",
                program.op(node)
            );
            values[node.index()] = value;
        }
        nodes.iter().map(|node| values[node.index()]).collect()
    };
    rows.iter().map(row).collect()
}

pub struct Reference {
    setup: Setup,
    arena: Arena,
    /// By page and place.
    stored: HashMap<(usize, u64), Vec<i64>>,
}

impl Reference {
    pub fn new(setup: Setup) -> Self {
        Self {
            setup,
            arena: Arena::new(1 << 40),
            stored: HashMap::new(),
        }
    }

    pub fn record(&self, rows: &[Vec<i64>], measure: &Measure, uniforms: &[i64]) -> Record {
        let reduce = |(reducer, _): (&Reducer, _)| {
            let rows = evaluate_rows(&self.setup.program, reducer.nodes(), rows, uniforms);
            let least = rows.iter().min().unwrap();
            match reducer {
                Reducer::Least(_) => least.clone(),
                Reducer::Greatest(_) => rows.iter().max().unwrap().clone(),
                Reducer::Ties(_) => [
                    &least[..],
                    &[rows.iter().filter(|&row| row == least).count() as i64],
                ]
                .concat(),
                Reducer::Sum(_) => vec![rows.iter().map(|row| row[0]).sum()],
            }
        };
        measure.reducers().flat_map(reduce).collect()
    }

    fn rows(&mut self, rows: &Rows) -> Vec<Vec<i64>> {
        self.fetch(rows)
            .unwrap()
            .chunks(self.setup.format.lanes())
            .map(<[_]>::to_vec)
            .collect()
    }
}

impl Engine for Reference {
    fn measure(
        &mut self,
        sets: &[Rows],
        measure: &Measure,
        uniforms: &[i64],
    ) -> Result<Vec<Record>> {
        let sets: Vec<_> = sets.iter().map(|rows| self.rows(rows)).collect();
        Ok(sets
            .iter()
            .map(|rows| self.record(rows, measure, uniforms))
            .collect())
    }

    fn rewrite(&mut self, jobs: Vec<Job>, how: Rewrite) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        for job in jobs {
            let rows = self.rows(&job.rows);
            let values = |nodes| evaluate_rows(&self.setup.program, nodes, &rows, how.uniforms);
            let written = if how.change.is_empty() {
                rows.clone()
            } else {
                values(how.change)
            };
            let mut keyed: Vec<_> = values(how.order).into_iter().zip(written).collect();
            keyed.sort_unstable();
            let mut sorted = keyed.into_iter().map(|(_, row)| row);
            for size in job.sizes {
                let (rows, slot): (Vec<_>, _) = (
                    sorted.by_ref().take(size as usize).collect(),
                    self.arena.lend(size),
                );
                let record = self.record(&rows, how.measure, how.uniforms);
                self.stored
                    .insert((slot.page, slot.range.start), rows.concat());
                pieces.push(Piece {
                    rows: slot.into(),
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
        Ok(tables.iter().map(|intervals| sweep(intervals)).collect())
    }

    fn fetch(&mut self, rows: &Rows) -> Result<Vec<i64>> {
        let ids = rows.spans().iter().flat_map(|span| match span.place() {
            Place {
                page: Some(page),
                range,
            } => self.stored[&(page, range.start)].clone(),
            Place { range, .. } => range.flat_map(|id| self.setup.format.fresh(id)).collect(),
        });
        Ok(ids.collect())
    }

    fn export(&mut self, spans: &[Span]) -> Result<Vec<Vec<u8>>> {
        let bytes = |lanes: Vec<i64>| bytemuck::cast_slice(&lanes).to_vec();
        spans
            .iter()
            .map(|span| self.fetch(&span.clone().into()).map(bytes))
            .collect()
    }

    fn import(&mut self, sizes: &[u64], packed: Vec<Vec<u8>>) -> Result<Vec<Rows>> {
        let store = |(&size, bytes): (&u64, Vec<u8>)| {
            let slot = self.arena.lend(size);
            self.stored.insert(
                (slot.page, slot.range.start),
                bytemuck::pod_collect_to_vec(&bytes),
            );
            slot.into()
        };
        Ok(sizes.iter().zip(packed).map(store).collect())
    }

    fn report(&self) -> EngineReport {
        EngineReport::default()
    }
}

fn sweep(intervals: &[Ends]) -> Vec<Overlap> {
    let meeting = |[open, close]: Ends| {
        intervals
            .iter()
            .filter(move |other| other[0] <= close && open <= other[1])
    };
    let cover: HashMap<u32, u32> = intervals
        .iter()
        .map(|&[open, _]| (open, meeting([open, open]).count() as u32))
        .collect();
    let overlap = |&ends: &Ends| Overlap {
        overlaps: meeting(ends).count() as u32 - 1,
        depth: meeting(ends)
            .map(|other| cover[&other[0].max(ends[0])])
            .max()
            .unwrap(),
    };
    intervals.iter().map(overlap).collect()
}

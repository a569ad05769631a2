//! The integer program that every column, key and filter is lowered to.
//!
//! A program is a graph of 64-bit integer operations. Each node carries the range of values it can
//! take, which folds constants, detects overflow and lets the engines use 32-bit lanes.

mod arithmetic;
pub mod lanes;
mod op;
mod shuffle;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use op::{Binary, Interval, Node, Op, Steps, Table, hash32, hash64, permute32, stream};

/// A graph of integer operations in which equal expressions are the same node.
#[derive(Clone, Debug, Default)]
pub struct Program {
    nodes: Vec<(Op, Interval)>,
    known: HashMap<Op, Node>,
    tables: Vec<Arc<[i64]>>,
    known_tables: HashMap<Arc<[i64]>, Table>,
    /// Nodes that often have one value in a whole batch of rows, which is worth checking for.
    often_uniform: HashSet<Node>,
}

impl Program {
    pub fn op(&self, node: Node) -> Op {
        self.nodes[node.index()].0
    }

    pub fn range(&self, node: Node) -> Interval {
        self.nodes[node.index()].1
    }

    pub fn table(&self, table: Table) -> &Arc<[i64]> {
        &self.tables[table.0 as usize]
    }

    pub fn tables(&self) -> impl Iterator<Item = (Table, &[i64])> {
        (0..)
            .map(Table)
            .zip(self.tables.iter().map(|values| &**values))
    }

    /// How many of them it reads.
    pub fn uniforms(&self) -> usize {
        let index = |(op, _): &(Op, _)| {
            if let Op::Uniform(index, _) = op {
                index + 1
            } else {
                0
            }
        };
        self.nodes.iter().map(index).max().unwrap_or(0)
    }

    pub fn as_constant(&self, node: Node) -> Option<i64> {
        let range = self.range(node);
        (range.low == range.high).then_some(range.low)
    }

    /// The nodes that `roots` need, operands first, and for each root how many of them it takes.
    pub fn schedule(&self, roots: &[Node]) -> (Vec<Node>, Vec<usize>) {
        let mut seen = vec![false; self.nodes.len()];
        let (mut order, mut ends) = (Vec::new(), Vec::new());
        for &root in roots {
            // Depth first, so that a value is computed just before its use and few are held at once.
            let mut path = Vec::from_iter((!seen[root.index()]).then_some(root));
            while let Some(&node) = path.last() {
                match self
                    .op(node)
                    .operands()
                    .into_iter()
                    .find(|operand| !seen[operand.index()])
                {
                    Some(operand) => path.push(operand),
                    None => {
                        seen[node.index()] = true;
                        order.extend(path.pop());
                    }
                }
            }
            ends.push(order.len());
        }
        (order, ends)
    }

    pub fn constant(&mut self, value: i64) -> Node {
        self.intern(Op::Constant(value), Interval::new(value, value))
    }

    pub fn uniform(&mut self, index: usize, range: Interval) -> Node {
        self.push(Op::Uniform(index, range), range)
    }

    pub fn input(&mut self, index: usize, range: Interval) -> Node {
        self.push(Op::Input(index, range), range)
    }

    /// Applies `op`, wrapping on overflow.
    pub fn binary(&mut self, op: Binary, a: Node, b: Node) -> Node {
        let (left, right) = (self.range(a), self.range(b));
        let range = op.range(left, right).unwrap_or(Interval::FULL);
        match (op, self.as_constant(a), self.as_constant(b)) {
            (_, Some(a), Some(b)) => self.constant(op.apply(a, b)),
            (Binary::Add | Binary::Mul | Binary::And, Some(_), None) => self.binary(op, b, a),
            (Binary::Add | Binary::Shift, _, Some(0)) | (Binary::Mul, _, Some(1)) => a,
            (Binary::Sub, _, Some(b)) => self.offset(a, b.wrapping_neg()),
            (Binary::Add, _, Some(outer)) => match self.op(a) {
                Op::Binary(Binary::Add, x, inner) if self.as_constant(inner).is_some() => {
                    let sum = self.offset(x, self.range(inner).low.wrapping_add(outer));
                    self.assume(sum, range)
                }
                _ => self.push(Op::Binary(op, a, b), range),
            },
            (Binary::Min, ..) if left.high <= right.low => a,
            (Binary::Min, ..) if right.high <= left.low => b,
            (Binary::Max, ..) if left.low >= right.high => a,
            (Binary::Max, ..) if right.low >= left.high => b,
            _ => self.push(Op::Binary(op, a, b), range),
        }
    }

    /// Applies `op`, or gives `None` if some operands could overflow it.
    pub fn checked(&mut self, op: Binary, a: Node, b: Node) -> Option<Node> {
        op.range(self.range(a), self.range(b))
            .map(|_| self.binary(op, a, b))
    }

    pub fn select(&mut self, condition: Node, then: Node, otherwise: Node) -> Node {
        match self.as_constant(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => {
                let range = self.range(then).hull(self.range(otherwise));
                self.push(Op::Select(condition, then, otherwise), range)
            }
        }
    }

    pub fn hash32(&mut self, stream: u64, x: Node) -> Node {
        match self.as_constant(x) {
            Some(x) => self.constant(hash32(stream, x).into()),
            None => self.push(Op::Hash32(stream, x), Interval::NARROW),
        }
    }

    pub fn hash64(&mut self, stream: u64, x: Node) -> Node {
        match self.as_constant(x) {
            Some(x) => self.constant(hash64(stream, x)),
            None => self.push(Op::Hash64(stream, x), Interval::FULL),
        }
    }

    fn permute32(&mut self, stream: u64, x: Node) -> Node {
        match self.as_constant(x) {
            Some(x) => self.constant(permute32(stream, x).into()),
            None => self.push(Op::Permute32(stream, x), Interval::NARROW),
        }
    }

    /// `values[index]`, where `index` ranges within `values`.
    pub fn lookup(&mut self, values: &[i64], index: Node) -> Node {
        self.tabulate(index, |index| values[index as usize])
    }

    /// The same for a large table, whose `range` is known. It is shared, and never searched for a twin.
    pub fn stored(&mut self, values: &Arc<[i64]>, range: Interval, index: Node) -> Node {
        match self.as_constant(index) {
            Some(index) => self.constant(values.get(index as usize).copied().unwrap_or(range.low)),
            None => {
                self.tables.push(values.clone());
                self.push(
                    Op::Lookup(Table(self.tables.len() as u32 - 1), index),
                    range,
                )
            }
        }
    }

    /// Any function of a node with few values, computed here once for each of them.
    pub fn tabulate(&mut self, x: Node, function: impl FnMut(i64) -> i64) -> Node {
        let Interval { low, high } = self.range(x);
        let values: Vec<i64> = (low..=high).map(function).collect();
        let range = Interval::of(&values);
        let index = self.offset(x, low.wrapping_neg());
        let past_first = self.offset(index, -1);
        // A straight line is cheaper to compute than to fetch. That is also how a regular feed's
        // loads look, after the existing table.
        let node = if let Some(line) = self.line(&values, index) {
            line
        } else if let Some(line) = self.line(&values[1..], past_first) {
            let first = self.constant(values[0]);
            let is_first = self.with(Binary::Equal, index, 0);
            self.select(is_first, first, line)
        } else {
            let table = self.add_table(values);
            self.push(Op::Lookup(table, index), range)
        };
        self.assume(node, range)
    }

    /// The index of the last of the ascending `starts` that is at most `x`. The first is 0.
    pub fn step_index(&mut self, starts: &[i64], x: Node) -> Node {
        const MAX_GUIDE: i64 = 1 << 20;
        if starts.len() < 2 {
            return self.constant(0);
        }
        let high = self.range(x).high;
        // Past the first, the steps of a regular feed are equally long.
        let length = starts.get(2).map_or(high.max(1), |third| third - starts[1]);
        if length > 0
            && starts[1..]
                .windows(2)
                .all(|pair| pair[1] - pair[0] == length)
        {
            let (before, later) = (
                self.with(Binary::Less, x, starts[1]),
                self.with(Binary::Max, x, starts[1]),
            );
            let after = self.offset(later, -starts[1]);
            let further = self.floor_div(after, length);
            let (further, reached) = (
                self.with(Binary::Min, further, starts.len() as i64 - 2),
                self.not(before),
            );
            let index = self.binary(Binary::Add, further, reached);
            self.often_uniform.insert(index);
            return index;
        }
        let shortest = starts
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .min()
            .unwrap_or(1);
        let shift = shortest
            .max(1)
            .ilog2()
            .max((high / MAX_GUIDE).max(1).ilog2());
        let index_of = |x: i64| starts.partition_point(|&start| start <= x) as i64 - 1;
        let guide: Vec<i64> = (0..=(high >> shift) + 1)
            .map(|at| index_of(at << shift))
            .collect();
        let widest = guide
            .windows(2)
            .map(|pair| pair[1] - pair[0])
            .max()
            .unwrap_or(0);
        let steps = Steps {
            starts: self.add_table(starts.to_vec()),
            guide: self.add_table(guide),
            shift,
            probes: i64::BITS - widest.leading_zeros(),
        };
        self.push(
            Op::StepIndex(steps, x),
            Interval::new(0, starts.len() as i64 - 1),
        )
    }

    /// Records what range analysis cannot see: that `node` always lies in `range`.
    pub fn assume(&mut self, node: Node, range: Interval) -> Node {
        let known = self.range(node);
        let range = Interval::new(known.low.max(range.low), known.high.min(range.high));
        if range.low == range.high {
            return self.constant(range.low);
        }
        self.nodes[node.index()].1 = range;
        node
    }

    /// `values[index]` by arithmetic, if they lie on a straight line.
    fn line(&mut self, values: &[i64], index: Node) -> Option<Node> {
        let step = values
            .get(1)
            .map_or(0, |second| second.wrapping_sub(values[0]));
        values
            .windows(2)
            .all(|pair| pair[1].wrapping_sub(pair[0]) == step)
            .then(|| {
                let scaled = self.with(Binary::Mul, index, step);
                self.offset(scaled, values[0])
            })
    }

    fn add_table(&mut self, values: Vec<i64>) -> Table {
        let values: Arc<[i64]> = values.into();
        *self.known_tables.entry(values.clone()).or_insert_with(|| {
            self.tables.push(values);
            Table(self.tables.len() as u32 - 1)
        })
    }

    fn push(&mut self, op: Op, range: Interval) -> Node {
        if range.low == range.high {
            self.constant(range.low)
        } else {
            self.intern(op, range)
        }
    }

    fn intern(&mut self, op: Op, range: Interval) -> Node {
        *self.known.entry(op).or_insert_with(|| {
            self.nodes.push((op, range));
            Node(self.nodes.len() as u32 - 1)
        })
    }
}

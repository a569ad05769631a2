//! The integer program that every column, key and filter is lowered to.
//!
//! A program is a graph of 64-bit integer operations, which is computed once for each row. Each node
//! carries the range of values it can take, which folds constants, detects overflow and lets the
//! engines use 32-bit lanes.
//!
//! This file holds the graph and adds the primitive operations to it. `arithmetic`, `tables` and
//! `shuffle` compose others from those, and [`lanes`] runs a program on the CPU.

mod arithmetic;
pub mod lanes;
mod op;
mod shuffle;
mod tables;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub use op::{Binary, Interval, Node, Op, Steps, Table, hash32, hash64, permute32, stream};

/// A graph of integer operations in which equal expressions are the same node.
///
/// A method that adds an operation returns the node that has its value. That is an existing node or
/// a constant wherever the ranges of the operands allow it.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// The definition of each node, by its index.
    nodes: Vec<Definition>,
    node_by_op: HashMap<Op, Node>,
    /// The values of each table, by its index.
    tables: Vec<Arc<[i64]>>,
    table_by_values: HashMap<Arc<[i64]>, Table>,
    /// Nodes that often have one value in a whole batch of rows, which is worth checking for.
    often_uniform: HashSet<Node>,
}

/// What a program knows about one node.
#[derive(Clone, Copy, Debug)]
struct Definition {
    op: Op,
    range: Interval,
}

impl Program {
    /// The operation that computes `node`.
    pub fn op(&self, node: Node) -> Op {
        self.nodes[node.index()].op
    }

    /// A range that holds every value of `node`.
    pub fn range(&self, node: Node) -> Interval {
        self.nodes[node.index()].range
    }

    /// How many uniforms a caller must give: one more than the highest index that a node reads.
    pub fn uniforms(&self) -> usize {
        let indices = self
            .nodes
            .iter()
            .filter_map(|definition| match definition.op {
                Op::Uniform(index, _) => Some(index),
                _ => None,
            });
        indices.max().map_or(0, |highest| highest + 1)
    }

    /// The value of `node`, if it can have only one.
    pub fn as_constant(&self, node: Node) -> Option<i64> {
        let range = self.range(node);
        (range.low == range.high).then_some(range.low)
    }

    /// Lists the nodes that `roots` need, each after its operands. The second list says, for each
    /// root, how many nodes of the first have been computed by the time that the root is known.
    pub fn schedule(&self, roots: &[Node]) -> (Vec<Node>, Vec<usize>) {
        let mut scheduled = vec![false; self.nodes.len()];
        let mut order = Vec::new();
        let mut ends = Vec::new();

        for &root in roots {
            // Depth first, so that a value is computed just before its use and few are held at once.
            let mut path = Vec::new();
            if !scheduled[root.index()] {
                path.push(root);
            }
            while let Some(&node) = path.last() {
                let operands = self.op(node).operands();
                match operands
                    .into_iter()
                    .find(|operand| !scheduled[operand.index()])
                {
                    Some(missing) => path.push(missing),
                    None => {
                        scheduled[node.index()] = true;
                        order.push(node);
                        path.pop();
                    }
                }
            }
            ends.push(order.len());
        }
        (order, ends)
    }

    pub fn constant(&mut self, value: i64) -> Node {
        self.find_or_add(Op::Constant(value), Interval::new(value, value))
    }

    /// Reads uniform number `index`: a value in `range` that the caller gives once for all rows.
    pub fn uniform(&mut self, index: usize, range: Interval) -> Node {
        self.add_node(Op::Uniform(index, range), range)
    }

    /// Reads input number `index`: a value in `range` that the caller gives for each row.
    pub fn input(&mut self, index: usize, range: Interval) -> Node {
        self.add_node(Op::Input(index, range), range)
    }

    /// Computes `left op right`, wrapping on overflow.
    pub fn binary(&mut self, op: Binary, left: Node, right: Node) -> Node {
        let left_range = self.range(left);
        let right_range = self.range(right);
        let range = op.range(left_range, right_range).unwrap_or(Interval::FULL);

        match (op, self.as_constant(left), self.as_constant(right)) {
            (_, Some(left), Some(right)) => self.constant(op.apply(left, right)),

            // A constant goes on the right, where the rules below look for it.
            (Binary::Add | Binary::Mul | Binary::And, Some(_), None) => {
                self.binary(op, right, left)
            }
            (Binary::Add | Binary::Shift, _, Some(0)) | (Binary::Mul, _, Some(1)) => left,
            (Binary::Sub, _, Some(amount)) => self.offset(left, amount.wrapping_neg()),
            (Binary::Add, _, Some(outer)) => {
                // `(base + inner) + outer` takes only one addition.
                if let Op::Binary(Binary::Add, base, inner) = self.op(left)
                    && let Some(inner) = self.as_constant(inner)
                {
                    let sum = self.offset(base, inner.wrapping_add(outer));
                    self.assume(sum, range)
                } else {
                    self.add_node(Op::Binary(op, left, right), range)
                }
            }

            // Ranges that do not overlap settle which operand is the lesser.
            (Binary::Min, ..) if left_range.high <= right_range.low => left,
            (Binary::Min, ..) if right_range.high <= left_range.low => right,
            (Binary::Max, ..) if left_range.low >= right_range.high => left,
            (Binary::Max, ..) if right_range.low >= left_range.high => right,

            _ => self.add_node(Op::Binary(op, left, right), range),
        }
    }

    /// Computes `left op right`, or gives `None` if some values of the operands could overflow it.
    pub fn checked(&mut self, op: Binary, left: Node, right: Node) -> Option<Node> {
        let may_overflow = op.range(self.range(left), self.range(right)).is_none();
        if may_overflow {
            None
        } else {
            Some(self.binary(op, left, right))
        }
    }

    /// Gives `then` where `condition` is 1, and `otherwise` where it is 0.
    pub fn select(&mut self, condition: Node, then: Node, otherwise: Node) -> Node {
        match self.as_constant(condition) {
            Some(0) => otherwise,
            Some(_) => then,
            None if then == otherwise => then,
            None => {
                let range = self.range(then).hull(self.range(otherwise));
                self.add_node(Op::Select(condition, then, otherwise), range)
            }
        }
    }

    /// Draws 32 random bits for each value of `counter`, as [`hash32`] does.
    pub fn hash32(&mut self, stream: u64, counter: Node) -> Node {
        match self.as_constant(counter) {
            Some(counter) => self.constant(hash32(stream, counter).into()),
            None => self.add_node(Op::Hash32(stream, counter), Interval::NARROW),
        }
    }

    /// Draws 64 random bits for each value of `counter`, as [`hash64`] does.
    pub fn hash64(&mut self, stream: u64, counter: Node) -> Node {
        match self.as_constant(counter) {
            Some(counter) => self.constant(hash64(stream, counter)),
            None => self.add_node(Op::Hash64(stream, counter), Interval::FULL),
        }
    }

    /// Scrambles `counter` into 32 bits, as [`permute32`] does.
    fn permute32(&mut self, stream: u64, counter: Node) -> Node {
        match self.as_constant(counter) {
            Some(counter) => self.constant(permute32(stream, counter).into()),
            None => self.add_node(Op::Permute32(stream, counter), Interval::NARROW),
        }
    }

    /// Records what range analysis cannot see: that `node` always lies in `range`.
    pub fn assume(&mut self, node: Node, range: Interval) -> Node {
        let known = self.range(node);
        let narrowed = Interval::new(known.low.max(range.low), known.high.min(range.high));
        if narrowed.low == narrowed.high {
            return self.constant(narrowed.low);
        }

        self.nodes[node.index()].range = narrowed;
        node
    }

    /// Gives a node for `op`, whose values lie in `range`. If that is one value, it is a constant.
    fn add_node(&mut self, op: Op, range: Interval) -> Node {
        if range.low == range.high {
            self.constant(range.low)
        } else {
            self.find_or_add(op, range)
        }
    }

    /// Finds the node that computes exactly `op`, or else adds one.
    fn find_or_add(&mut self, op: Op, range: Interval) -> Node {
        *self.node_by_op.entry(op).or_insert_with(|| {
            self.nodes.push(Definition { op, range });
            Node(self.nodes.len() as u32 - 1)
        })
    }
}

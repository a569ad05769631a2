//! Prints programs as WGSL, in 32-bit arithmetic wherever their ranges allow.

use std::collections::HashMap;

use crate::expr::program::{Binary, Interval, Node, Op, Program, Table};

/// Where the program's tables lie in the one buffer that all kernels share, after its uniforms.
pub struct Tables {
    pub uniforms: usize,
    /// The first word of each, and whether its entries take one word or two.
    places: HashMap<Table, (usize, bool)>,
    pub words: usize,
}

impl Tables {
    pub fn new(program: &Program) -> Self {
        // A binding cannot be empty.
        let uniforms = program.uniforms().max(1);
        let (mut words, mut places) = (2 * uniforms, HashMap::new());
        for (table, values) in program.tables() {
            let narrow = Interval::of(values).is_narrow();
            places.insert(table, (words, narrow));
            words += values.len() * if narrow { 1 } else { 2 };
        }
        Self {
            uniforms,
            places,
            words,
        }
    }

    /// Shows the words of all tables, some at a time, each with its offset.
    pub fn contents(&self, program: &Program, mut take: impl FnMut(usize, &[u32])) {
        const CHUNK: usize = 1 << 20;
        for (table, values) in program.tables() {
            let (offset, narrow) = self.places[&table];
            for (at, chunk) in (0..).step_by(CHUNK).zip(values.chunks(CHUNK)) {
                match narrow {
                    true => take(
                        offset + at,
                        &chunk.iter().map(|&value| value as u32).collect::<Vec<_>>(),
                    ),
                    false => take(offset + 2 * at, bytemuck::cast_slice(chunk)),
                }
            }
        }
    }
}

/// Prints the statements that compute some nodes.
pub struct Printer<'a> {
    pub program: &'a Program,
    pub tables: &'a Tables,
}

impl Printer<'_> {
    pub fn is_narrow(&self, node: Node) -> bool {
        self.program.range(node).is_narrow()
    }

    /// For each root, the statements that it needs beyond those of the roots before it.
    pub fn statements(&self, roots: &[Node]) -> Vec<String> {
        let (order, ends) = self.program.schedule(roots);
        let starts = std::iter::once(&0).chain(&ends);
        let block = |(&start, &end)| {
            order[start..end]
                .iter()
                .map(|&node| self.statement(node))
                .collect()
        };
        starts.zip(&ends).map(block).collect()
    }

    /// The node's value as a `u32`, or as an `i64`.
    pub fn value(&self, node: Node, narrow: bool) -> String {
        convert(&format!("n{}", node.index()), self.is_narrow(node), narrow)
    }

    fn statement(&self, node: Node) -> String {
        let op = self.program.op(node);
        let narrow = op
            .operands()
            .into_iter()
            .chain([node])
            .all(|node| self.is_narrow(node));
        let (name, mut lead_up) = (format!("n{}", node.index()), String::new());
        let expression = match op {
            Op::Input(lane, _) => format!("row[{lane}]"),
            Op::Uniform(index, _) => format!("wide_entry(0u, {index}u)"),
            Op::Constant(value) => return format!("let {name} = {};\n", literal(value, narrow)),
            Op::Binary(op, a, b) => {
                binary(op, &self.value(a, narrow), &self.value(b, narrow), narrow)
            }
            Op::Select(condition, a, b) => {
                let (a, b) = (self.value(a, narrow), self.value(b, narrow));
                format!("select({b}, {a}, n{} != 0u)", condition.index())
            }
            Op::Hash32(stream, x) => format!("hash32({stream}lu, {})", self.value(x, false)),
            Op::Hash64(stream, x) => format!("hash64({stream}lu, {})", self.value(x, false)),
            Op::Permute32(stream, x) => format!("permute32({stream}lu, {})", self.value(x, false)),
            Op::Lookup(table, index) => self.entry(table, &self.value(index, true)),
            Op::StepIndex(steps, x) => {
                let (x, last) = (
                    self.value(x, false),
                    self.program.table(steps.starts).len() - 1,
                );
                let guess = self.entry(steps.guide, &format!("u32({x} >> {}u)", steps.shift));
                lead_up = format!("var {name}_at = {guess};\n");
                for probe in (0..steps.probes).rev() {
                    let next = format!("min({name}_at + {}u, {last}u)", 1 << probe);
                    let start = self.entry(steps.starts, &next);
                    lead_up += &format!(
                        "{name}_at = select({name}_at, {next}, i64(u64({start})) <= {x});\n"
                    );
                }
                format!("{name}_at")
            }
        };
        // Either conversion leaves an expression of the right type as it is.
        let value = convert(&expression, !self.is_narrow(node), self.is_narrow(node));
        format!("{lead_up}let {name} = {value};\n")
    }

    fn entry(&self, table: Table, index: &str) -> String {
        let (offset, narrow) = self.tables.places[&table];
        format!(
            "{}_entry({offset}u, {index})",
            if narrow { "narrow" } else { "wide" }
        )
    }
}

pub fn type_name(narrow: bool) -> &'static str {
    if narrow { "u32" } else { "i64" }
}

/// Widening goes through `u64`, because naga 31 extends the sign in a direct `i64(x)`.
fn convert(value: &str, from_narrow: bool, to_narrow: bool) -> String {
    match (from_narrow, to_narrow) {
        (true, false) => format!("i64(u64({value}))"),
        (false, true) => format!("u32({value})"),
        _ => value.to_owned(),
    }
}

pub fn literal(value: i64, narrow: bool) -> String {
    match value {
        _ if narrow => format!("{}u", value as u32),
        i64::MIN => format!("i64({} - 1)", i64::MIN + 1),
        _ => format!("{value}li"),
    }
}

fn binary(op: Binary, a: &str, b: &str, narrow: bool) -> String {
    match op {
        Binary::Add => format!("{a} + {b}"),
        Binary::Sub => format!("{a} - {b}"),
        Binary::Mul => format!("{a} * {b}"),
        Binary::MulHigh32 => format!("mul_high32(u32({a}), u32({b}))"),
        Binary::MulHigh64 => format!("mul_high64(i64(u64({a})), i64(u64({b})))"),
        Binary::Div if narrow => format!("{a} / {b}"),
        Binary::Div => format!("u64({a}) / u64({b})"),
        Binary::Shift => format!("{a} >> u32({b})"),
        Binary::And => format!("{a} & {b}"),
        Binary::Min => format!("min({a}, {b})"),
        Binary::Max => format!("max({a}, {b})"),
        Binary::Less => format!("u32({a} < {b})"),
        Binary::Equal => format!("u32({a} == {b})"),
    }
}

//! Prints programs as WGSL, in 32-bit arithmetic wherever their ranges allow.
//!
//! Each node becomes one `let`, named after its index: `let n7 = n3 + n5;`. The statements expect
//! the row in a variable `row`, and call the functions of `shaders/program.wgsl`.

use super::tables::{TableLayout, TablePlace};
use crate::engine::RowFormat;
use crate::expr::program::{Binary, Interval, Node, Op, Program, Steps, Table};

/// The WGSL type that holds a value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    /// A `u32`.
    Narrow,
    /// An `i64`.
    Wide,
}

impl Width {
    /// The narrower type that holds every value in `range`.
    pub fn of_range(range: Interval) -> Self {
        if range.is_narrow() {
            Self::Narrow
        } else {
            Self::Wide
        }
    }

    /// The type of each lane of a stored row.
    pub fn of_lanes(format: RowFormat) -> Self {
        match format {
            RowFormat::Narrow => Self::Narrow,
            RowFormat::Wide(_) => Self::Wide,
        }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Narrow => "u32",
            Self::Wide => "i64",
        }
    }

    /// The word that tells apart the two versions of a shader's function, as in `narrow_entry`.
    pub fn adjective(self) -> &'static str {
        match self {
            Self::Narrow => "narrow",
            Self::Wide => "wide",
        }
    }

    /// How many 32-bit words a value takes.
    pub fn words(self) -> usize {
        match self {
            Self::Narrow => 1,
            Self::Wide => 2,
        }
    }

    /// `value` as a constant of this type. A narrow one keeps its low 32 bits.
    pub fn literal(self, value: i64) -> String {
        match self {
            Self::Narrow => format!("{}u", value as u32),
            // A minus sign is an operator, and the least value's magnitude does not fit.
            Self::Wide if value == i64::MIN => format!("i64({} - 1)", i64::MIN + 1),
            Self::Wide => format!("{value}li"),
        }
    }

    /// Converts an integer expression of any type to this one.
    fn convert(self, expression: &str) -> String {
        match self {
            Self::Narrow => format!("u32({expression})"),
            // Widening goes through `u64`, because naga 31 extends the sign in a direct `i64(x)`.
            Self::Wide => format!("i64(u64({expression}))"),
        }
    }
}

/// Prints the statements that compute some of a program's nodes.
pub struct Printer<'a> {
    pub program: &'a Program,
    pub table_layout: &'a TableLayout,
}

impl Printer<'_> {
    /// The type of the node's variable.
    pub fn width(&self, node: Node) -> Width {
        Width::of_range(self.program.range(node))
    }

    /// One block of statements for each root. A block computes what its root needs beyond what the
    /// blocks before it have computed.
    pub fn blocks(&self, roots: &[Node]) -> Vec<String> {
        let (schedule, block_ends) = self.program.schedule(roots);

        let mut blocks = Vec::new();
        let mut start = 0;
        for end in block_ends {
            blocks.push(
                schedule[start..end]
                    .iter()
                    .map(|&node| self.statement(node))
                    .collect(),
            );
            start = end;
        }
        blocks
    }

    /// An expression for the value of a node that has been computed, as the type `width`.
    pub fn value(&self, node: Node, width: Width) -> String {
        let name = variable(node);
        if self.width(node) == width {
            name
        } else {
            width.convert(&name)
        }
    }

    /// The statement that defines the node's variable from those of its operands.
    fn statement(&self, node: Node) -> String {
        let name = variable(node);
        let working_width = self.working_width(node);
        let operand = |operand| self.value(operand, working_width);
        let wide = |operand| self.value(operand, Width::Wide);

        let mut lead_up = String::new();
        let expression = match self.program.op(node) {
            Op::Input(lane, _) => format!("row[{lane}]"),
            Op::Uniform(index, _) => format!("wide_entry(0u, {index}u)"),
            Op::Constant(value) => {
                return format!("let {name} = {};\n", working_width.literal(value));
            }
            Op::Binary(op, left, right) => {
                binary_expression(op, &operand(left), &operand(right), working_width)
            }
            Op::Select(condition, then, otherwise) => {
                let condition = variable(condition);
                format!(
                    "select({}, {}, {condition} != 0u)",
                    operand(otherwise),
                    operand(then)
                )
            }
            Op::Hash32(stream, input) => format!("hash32({stream}lu, {})", wide(input)),
            Op::Hash64(stream, input) => format!("hash64({stream}lu, {})", wide(input)),
            Op::Permute32(stream, input) => format!("permute32({stream}lu, {})", wide(input)),
            Op::Lookup(table, index) => self.table_entry(table, &self.value(index, Width::Narrow)),
            Op::StepIndex(steps, input) => {
                let step = format!("{name}_at");
                lead_up = self.step_search(steps, &wide(input), &step);
                step
            }
        };

        // The conversion costs nothing if the expression has the right type already.
        let value = self.width(node).convert(&expression);
        format!("{lead_up}let {name} = {value};\n")
    }

    /// The type that a node's arithmetic is done in. It is narrow only if the node and all of its
    /// operands are.
    fn working_width(&self, node: Node) -> Width {
        let mut involved = self.program.op(node).operands().into_iter().chain([node]);
        if involved.all(|node| self.width(node) == Width::Narrow) {
            Width::Narrow
        } else {
            Width::Wide
        }
    }

    /// Statements that leave, in a new variable named `step`, the index of the last step that
    /// starts at or before `input`. They begin at the guide's guess, and then bisect without a
    /// loop.
    fn step_search(&self, steps: Steps, input: &str, step: &str) -> String {
        let last_step = self.program.table(steps.starts).len() - 1;
        let guess = self.table_entry(steps.guide, &format!("u32({input} >> {}u)", steps.shift));

        let mut code = format!("var {step} = {guess};\n");
        for probe in (0..steps.probes).rev() {
            let candidate = format!("min({step} + {}u, {last_step}u)", 1 << probe);
            let start = Width::Wide.convert(&self.table_entry(steps.starts, &candidate));
            code += &format!("{step} = select({step}, {candidate}, {start} <= {input});\n");
        }
        code
    }

    /// An expression for the entry of `table` at `index`, which is a `u32` expression.
    fn table_entry(&self, table: Table, index: &str) -> String {
        let TablePlace { first_word, width } = self.table_layout.place(table);
        format!("{}_entry({first_word}u, {index})", width.adjective())
    }
}

/// The name of the variable that holds a node's value.
fn variable(node: Node) -> String {
    format!("n{}", node.index())
}

/// An expression that applies `op` to two expressions of the type `width`.
fn binary_expression(op: Binary, left: &str, right: &str, width: Width) -> String {
    match op {
        Binary::Add => format!("{left} + {right}"),
        Binary::Sub => format!("{left} - {right}"),
        Binary::Mul => format!("{left} * {right}"),
        Binary::MulHigh32 => format!("mul_high32(u32({left}), u32({right}))"),
        Binary::MulHigh64 => format!("mul_high64(i64(u64({left})), i64(u64({right})))"),
        Binary::Div if width == Width::Narrow => format!("{left} / {right}"),
        Binary::Div => format!("u64({left}) / u64({right})"),
        Binary::Shift => format!("{left} >> u32({right})"),
        Binary::And => format!("{left} & {right}"),
        Binary::Min => format!("min({left}, {right})"),
        Binary::Max => format!("max({left}, {right})"),
        Binary::Less => format!("u32({left} < {right})"),
        Binary::Equal => format!("u32({left} == {right})"),
    }
}

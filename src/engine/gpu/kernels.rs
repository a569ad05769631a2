//! Keeps the kernels that touch rows, each compiled when it is first needed.

use std::collections::HashMap;
use std::sync::Arc;

use super::compiler::{Kernel, shaders};
use super::context::Context;
use super::measure::{Measurer, Purpose};
use super::sort::Sorter;
use super::wgsl::Printer;
use crate::engine::{Measure, Rewrite, Setup};
use crate::expr::program::Node;

/// The WGSL of the kernel that gathers rows.
pub const GATHER_SOURCE: &str = shaders!("rows", "rows_gather");

/// The kernels that have been compiled so far.
#[derive(Default)]
pub struct Kernels {
    gather: Option<Arc<Kernel>>,
    /// The sort's kernels for each order.
    sorters: HashMap<Vec<Node>, Arc<Sorter>>,
    measurers: HashMap<Purpose, Arc<Measurer>>,
}

/// The kernels that carry out one rewrite.
pub struct RewriteKernels {
    pub gather: Arc<Kernel>,
    pub sorter: Arc<Sorter>,
    pub measurer: Arc<Measurer>,
}

impl Kernels {
    /// How many sorters and measurers there are. It grows whenever anything is compiled.
    pub fn count(&self) -> usize {
        self.sorters.len() + self.measurers.len()
    }

    /// The kernel that measures rows and changes none.
    pub fn for_measure(
        &mut self,
        context: &Context,
        setup: &Setup,
        measure: &Measure,
    ) -> Arc<Measurer> {
        let purpose = Purpose {
            measure: measure.clone(),
            change: Vec::new(),
        };
        let printer = printer(context, setup);
        let compile = |purpose: &Purpose| {
            Measurer::new(&context.compiler, &printer, purpose, setup.format).into()
        };
        Arc::clone(self.measurers.entry(purpose).or_insert_with_key(compile))
    }

    /// The kernels of a rewrite. Those that are missing are compiled at the same time.
    pub fn for_rewrite(
        &mut self,
        context: &Context,
        setup: &Setup,
        how: Rewrite,
    ) -> RewriteKernels {
        let purpose = Purpose {
            measure: how.measure.clone(),
            change: how.change.to_vec(),
        };
        let compiler = &context.compiler;
        let printer = &printer(context, setup);
        let Self {
            gather,
            sorters,
            measurers,
        } = self;

        rayon::in_place_scope(|scope| {
            if gather.is_none() {
                scope.spawn(|_| {
                    *gather = Some(
                        compiler
                            .compile_for_rows("rows_gather", GATHER_SOURCE)
                            .into(),
                    );
                });
            }
            if !sorters.contains_key(how.order) {
                scope.spawn(|_| {
                    let sorter = Sorter::new(compiler, printer, how.order);
                    sorters.insert(how.order.to_vec(), sorter.into());
                });
            }
            if !measurers.contains_key(&purpose) {
                let measurer = Measurer::new(compiler, printer, &purpose, setup.format);
                measurers.insert(purpose.clone(), measurer.into());
            }
        });

        RewriteKernels {
            gather: self.gather.clone().expect("it has been compiled"),
            sorter: Arc::clone(&self.sorters[how.order]),
            measurer: Arc::clone(&self.measurers[&purpose]),
        }
    }
}

fn printer<'a>(context: &'a Context, setup: &'a Setup) -> Printer<'a> {
    Printer {
        program: &setup.program,
        table_layout: &context.table_layout,
    }
}

//! A scenario as it was written: a [`Spec`] has a typed field for each field of the file.
//!
//! Parse one, change its fields, and compile it with [`Plan::compile`](crate::Plan::compile). The
//! result of a run records the edits as overrides of the file, so its folder opens again and its
//! report says truly how to reproduce it.
//!
//! ```
//! use clustersim::spec::{Count, KeyText, Layout, Period};
//! use clustersim::{Device, Options, Outcome, Plan, Spec};
//!
//! let text = r#"
//!     start = 2027-01-01
//!     end = "1 day"
//!     table.row_bytes = 2000
//!     columns.customer = "uniform(1, 500)"
//!     load = [{ every = "12 hours", rows = 100 }]
//! "#;
//! let mut spec = Spec::parse(text, "orders.toml", &[])?;
//! spec.load[0].rows = Some(Count(5000).into());
//! spec.load[0].every = Some("6 hours".parse::<Period>()?.into());
//! let cluster_by = Some(KeyText::from("customer").into());
//! spec.layout.push(Layout { cluster_by, ..Layout::default() }.into());
//!
//! // It can be written out as a file that reads the same.
//! assert_eq!(Spec::parse(&spec.to_toml()?, "copy.toml", &[])?, spec);
//!
//! let folder = tempfile::tempdir()?;
//! let out = folder.path().join("result");
//! let options = Options { device: Device::Cpu, out: Some(out.clone()), ..Options::default() };
//! clustersim::run(&Plan::compile(spec)?, &options)?;
//!
//! let manifest = Outcome::read(out, &[])?.manifest;
//! assert_eq!(manifest.source, text);
//! assert_eq!(
//!     manifest.overrides,
//!     [r#"load.0.every="6 hours""#, "load.0.rows=5000", r#"layout=[{ cluster_by = "customer" }]"#]
//! );
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An [`Override`] is an edit that was typed as text, as `--set` takes it.

pub(crate) mod advice;
mod edits;
pub(crate) mod mentions;
mod overrides;
mod problem;
#[cfg(test)]
pub(crate) mod schema;
pub(crate) mod sections;
pub(crate) mod settings;
pub(crate) mod source;
pub(crate) mod spanned;
mod times;
pub(crate) mod units;

pub use advice::{Allowances, Edition, Loader, Materialization, MinSaving, TableKind};
pub use overrides::Override;
pub use sections::{
    Definitions, Derived, Existing, Layout, Load, Param, Params, Query, Rebuild, Rekey, Spec,
    Statement, Suspension, Table,
};
pub use settings::{
    Arrival, Budget, Delay, Gain, Generation, PolicyFields, Prices, Service, ServiceSettings,
    Warehouse, WarehouseSize,
};
pub use spanned::Spanned;
pub use times::{Interval, Period, Time};
pub use units::{Amount, AtLeastOne, Bytes, Count, Estimate, Growth, KeyText, Rate, Share, Text};
pub(crate) use units::{parse_count, parse_size};

#[cfg(test)]
mod tests;

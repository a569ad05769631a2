//! Tests of what only the GPU backend has. Its results are tested in `src/engine/tests.rs`.

use super::stretch::Stretch;
use super::tables::TableLayout;
use super::wgsl::Printer;
use super::{Gpu, kernel, sort};
use crate::Error;
use crate::engine::device::{self, Device};
use crate::engine::pager::Pager;
use crate::engine::tests::{KeyedTable, both_engines, open};
use crate::engine::{Engine, Job, Record, RowFormat, Rows, Setup};

/// The size in bytes of the struct that some WGSL declares under `name`.
fn struct_size(source: &str, name: &str) -> u64 {
    let module = naga::front::wgsl::parse_str(source).unwrap();
    let mut types = module.types.iter().map(|(_, declared)| declared);
    let found = types
        .find(|declared| declared.name.as_deref() == Some(name))
        .unwrap();
    found.inner.size(module.to_ctx()).into()
}

/// One job, which cuts the first `rows` fresh rows into pieces of at most `capacity`.
fn one_job(rows: u64, capacity: u64) -> Vec<Job> {
    vec![Job::stream(Rows::fresh(0..rows), capacity)]
}

#[test]
fn the_host_and_the_shaders_agree_on_sizes() {
    let table = KeyedTable::new(0, "uuid");
    let program = &*table.scenario.program;
    let printer = Printer {
        program,
        table_layout: &TableLayout::new(program),
    };
    let order = &table.key.order;
    let source = kernel::prelude(RowFormat::Narrow, 1) + &sort::shared_source(&printer, order);

    assert_eq!(struct_size(&source, "Stretch"), size_of::<Stretch>() as u64);
    assert_eq!(struct_size(&source, "Work"), sort::WORK_BYTES);
    assert_eq!(
        struct_size(&source, "Digit"),
        sort::digit_bytes(order.len())
    );
}

#[test]
fn a_lost_device_is_an_error_from_every_primitive() {
    let table = KeyedTable::new(0, "narrow");
    let gpu = Gpu::new(&device::allotted_adapters()[0], table.setup()).unwrap();
    let device = gpu.context.device.clone();
    let mut engine = Pager::new(gpu, &table.setup());
    let stored = engine.rewrite(one_job(5000, 100), table.sort()).unwrap();

    device.destroy();

    let errors = [
        engine.rewrite(one_job(5000, 100), table.sort()).err(),
        engine
            .measure(&[Rows::fresh(0..10)], &table.measure, &[])
            .err(),
        engine.sweep(&[&[[0, 1]]]).err(),
        engine.fetch(&stored[0].rows).err(),
        engine.export(stored[0].rows.spans()).err(),
    ];
    for error in errors {
        let says_lost = matches!(&error, Some(Error::Device(cause)) if cause.contains("lost"));
        assert!(says_lost, "{error:?}");
    }
}

#[test]
fn a_key_that_defeats_sampling_takes_more_levels_and_is_still_right() {
    // Each word sets apart a tenth of the rows, at the far ends of its range.
    let terms: Vec<String> = (0..12)
        .map(|term| format!("iff(hash(narrow, {term}) % 20 = 0, hash(narrow), 0)"))
        .collect();
    let table = KeyedTable::new(0, &terms.join(", "));
    let sorted_records = |engine: &mut dyn Engine| -> Vec<Record> {
        let pieces = engine
            .rewrite(one_job(60_000, 30_000), table.sort())
            .unwrap();
        pieces.into_iter().map(|piece| piece.record).collect()
    };

    let [mut cpu, mut gpu] = both_engines(&table.setup());
    assert_eq!(sorted_records(&mut *gpu), sorted_records(&mut *cpu));
    assert!(gpu.report().read_backs > 1);
}

#[test]
fn a_profile_times_each_kernel_that_ran() {
    let table = KeyedTable::new(0, "narrow");
    let setup = Setup {
        profile: true,
        max_page_rows: 1 << 20,
        ..table.setup()
    };
    let mut engine = open(Device::Gpu, setup);
    engine.rewrite(one_job(50_000, 1000), table.sort()).unwrap();

    let mut profile = engine.report().profile.unwrap();
    profile.kernel_seconds.sort_keys();
    let kernels = [
        "rows_gather",
        "rows_store",
        "sort_count",
        "sort_plan",
        "sort_scan",
        "sort_scatter",
    ];
    assert!(profile.kernel_seconds.keys().eq(kernels), "{profile:?}");
    assert!(profile.copy_rate > 0.0, "{profile:?}");
}

#[cfg(target_os = "linux")]
#[test]
fn vulkan_says_how_much_memory_an_adapter_has() {
    let adapter = &device::allotted_adapters()[0];
    assert!(device::vulkan::largest_heap(adapter).unwrap() >= 1 << 28);
}

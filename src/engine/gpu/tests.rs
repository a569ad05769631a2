use super::*;
use crate::Error;
use crate::engine::pager::Pager;
use crate::engine::tests::{setup, table};
use crate::engine::{Engine, RowFormat, Rows};

fn struct_size(source: &str, name: &str) -> u64 {
    let module = naga::front::wgsl::parse_str(source).unwrap();
    let (_, found) = module
        .types
        .iter()
        .find(|(_, ty)| ty.name.as_deref() == Some(name))
        .unwrap();
    found.inner.size(module.to_ctx()).into()
}

#[test]
fn the_host_and_the_shaders_agree_on_sizes() {
    let (scenario, key, _) = table(0, "uuid");
    let (program, tables) = (&*scenario.program, &wgsl::Tables::new(&scenario.program));
    let keys = sort::key_functions(&wgsl::Printer { program, tables }, &key.order);
    let source = kernel::prelude(RowFormat::Narrow, 1) + &keys;
    assert_eq!(struct_size(&source, "Stretch"), size_of::<Stretch>() as u64);
    assert_eq!(struct_size(&source, "Work"), WORK_BYTES);
    assert_eq!(
        struct_size(&source, "Digit"),
        sort::digit_bytes(key.order.len())
    );
}

#[test]
fn a_lost_device_is_an_error_from_every_primitive() {
    let (scenario, key, measure) = table(0, "narrow");
    let gpu = Gpu::new(&crate::engine::device::enumerate()[0], setup(&scenario)).unwrap();
    let (device, mut engine) = (gpu.gpu.device.clone(), Pager::new(gpu, &setup(&scenario)));
    let job = || vec![Job::stream(Rows::fresh(0..5000), 100)];
    let stored = engine
        .rewrite(job(), Rewrite::sort(&key.order, &measure))
        .unwrap();
    device.destroy();
    let errors = [
        engine
            .rewrite(job(), Rewrite::sort(&key.order, &measure))
            .err(),
        engine.measure(&[Rows::fresh(0..10)], &measure, &[]).err(),
        engine.sweep(&[&[[0, 1]]]).err(),
        engine.fetch(&stored[0].rows).err(),
        engine.export(stored[0].rows.spans()).err(),
    ];
    for error in errors {
        assert!(
            matches!(&error, Some(Error::Device(cause)) if cause.contains("lost")),
            "{error:?}"
        );
    }
}

#[test]
fn a_key_that_defeats_sampling_takes_more_levels_and_is_still_right() {
    // Each word sets apart a tenth of the rows, at the far ends of its range.
    let terms: Vec<String> = (0..12)
        .map(|term| format!("iff(hash(narrow, {term}) % 20 = 0, hash(narrow), 0)"))
        .collect();
    let (scenario, key, measure) = table(0, &terms.join(", "));
    let sort = |engine: &mut dyn Engine| {
        let pieces = engine
            .rewrite(
                vec![Job::stream(Rows::fresh(0..60_000), 30_000)],
                Rewrite::sort(&key.order, &measure),
            )
            .unwrap();
        pieces
            .into_iter()
            .map(|piece| piece.record)
            .collect::<Vec<_>>()
    };
    let [mut cpu, mut gpu] = crate::engine::tests::both_engines(&setup(&scenario));
    assert_eq!(sort(&mut *gpu), sort(&mut *cpu));
    assert!(gpu.report().read_backs > 1);
}

#[test]
fn a_profile_times_each_kernel_that_ran() {
    let (scenario, key, measure) = table(0, "narrow");
    let setup = Setup {
        profile: true,
        max_page_rows: 1 << 20,
        ..setup(&scenario)
    };
    let mut engine = crate::engine::tests::open(crate::Device::Gpu, setup);
    engine
        .rewrite(
            vec![Job::stream(Rows::fresh(0..50_000), 1000)],
            Rewrite::sort(&key.order, &measure),
        )
        .unwrap();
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
    assert!(
        profile.kernel_seconds.keys().eq(kernels) && profile.copy_rate > 0.0,
        "{profile:?}"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn vulkan_says_how_much_memory_an_adapter_has() {
    let adapter = &crate::engine::device::enumerate()[0];
    assert!(crate::engine::device::largest_heap(adapter).unwrap() >= 1 << 28);
}

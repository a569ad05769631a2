//! Tests of what only the GPU backend has. Its results are tested in `src/engine/tests.rs`.

use std::cell::RefCell;

use naga::back::{hlsl, msl};
use naga::valid::{Capabilities, ValidationFlags, Validator};

use super::batch::{Cut, Segment};
use super::compiler::{self, shaders};
use super::kernels::GATHER_SOURCE;
use super::measure::Purpose;
use super::stretch::Stretch;
use super::tables::TableLayout;
use super::tuning::{MAX_ROUTES, SOLO_ROWS, SOURCE_PAGES, TILE_ROWS};
use super::wgsl::Printer;
use super::{Gpu, sort};
use crate::Error;
use crate::engine::device::{self, Device};
use crate::engine::pager::Pager;
use crate::engine::tests::{KeyedTable, both_engines, contents, open};
use crate::engine::{Engine, Job, Record, RowFormat, Rows, Setup};

/// Every kernel of a table whose rows have this format, parsed.
fn kernels_of(table: &KeyedTable, format: RowFormat) -> Vec<naga::Module> {
    let program = &*table.scenario.program;
    let printer = Printer {
        program,
        table_layout: &TableLayout::new(program),
    };
    let purpose = Purpose {
        measure: table.measure.clone(),
        change: Vec::new(),
    };
    let fixed = [
        GATHER_SOURCE,
        shaders!("depth_tree", "depth_mark"),
        shaders!("depth_tree", "depth_reduce"),
        shaders!("depth_tree", "depth_query"),
        shaders!("copy"),
    ];

    let mut sources = Vec::from(sort::sources(&printer, &table.key.order).map(|(_, code)| code));
    sources.push(purpose.source(&printer, format).0);
    sources.extend(fixed.map(String::from));

    let parse = |source: &String| {
        let whole = compiler::prelude(format, 1) + source;
        let parsed = naga::front::wgsl::parse_str(&whole);
        parsed.unwrap_or_else(|error| panic!("{}", error.emit_to_string(&whole)))
    };
    sources.iter().map(parse).collect()
}

/// The size in bytes of the struct that a module declares under `name`.
fn struct_size(module: &naga::Module, name: &str) -> usize {
    let mut types = module.types.iter().map(|(_, declared)| declared);
    let found = types
        .find(|declared| declared.name.as_deref() == Some(name))
        .unwrap();
    found.inner.size(module.to_ctx()) as usize
}

/// One job, which cuts the first `rows` fresh rows into pieces of at most `capacity`.
fn one_job(rows: u64, capacity: u64) -> Vec<Job> {
    vec![Job::stream(Rows::fresh(0..rows), capacity)]
}

#[test]
fn the_host_and_the_shaders_agree_on_sizes() {
    let table = KeyedTable::new(0, "uuid");
    let module = &kernels_of(&table, RowFormat::Narrow)[0];

    assert_eq!(struct_size(module, "Stretch"), size_of::<Stretch>());
    assert_eq!(struct_size(module, "Cut"), size_of::<Cut>());
    assert_eq!(struct_size(module, "Segment"), size_of::<Segment>());
    assert_eq!(struct_size(module, "Level"), size_of::<sort::Level>());
    let plan_bytes = sort::plan_bytes(table.key.order.len());
    assert_eq!(struct_size(module, "Plan"), plan_bytes as usize);
}

#[test]
fn every_kernel_translates_for_metal_and_direct3d() {
    let metal = msl::Options {
        lang_version: (2, 4),
        ..Default::default()
    };
    let direct3d = hlsl::Options {
        shader_model: hlsl::ShaderModel::V6_0,
        immediates_target: Some(Default::default()),
        ..Default::default()
    };
    let capabilities = Capabilities::SHADER_INT64 | Capabilities::IMMEDIATES;

    let table = KeyedTable::new(0, "mixed, skewed, ratio");
    let formats = [RowFormat::Narrow, RowFormat::Wide(2)];
    for module in formats
        .iter()
        .flat_map(|&format| kernels_of(&table, format))
    {
        let mut validator = Validator::new(ValidationFlags::all(), capabilities);
        let info = validator.validate(&module).unwrap();

        let (_, translated) =
            msl::write_string(&module, &info, &metal, &Default::default()).unwrap();
        assert!(translated.entry_point_names[0].is_ok());

        let mut text = String::new();
        let pipeline = Default::default();
        let mut writer = hlsl::Writer::new(&mut text, &direct3d, &pipeline);
        let translated = writer.write(&module, &info, None).unwrap();
        assert!(translated.entry_point_names[0].is_ok());
    }
}

/// Asserts that both engines make the same pieces of the jobs that `jobs_for` gives each.
fn assert_engines_agree(
    table: &KeyedTable,
    setup: &Setup,
    jobs_for: impl Fn(&mut dyn Engine) -> Vec<Job>,
) {
    let [on_cpu, on_gpu] = both_engines(setup).map(|mut engine| {
        let jobs = jobs_for(&mut *engine);
        let pieces = engine.rewrite(jobs, table.sort()).unwrap();
        contents(&mut *engine, &pieces)
    });
    assert!(on_cpu == on_gpu, "{}", table.key.sql);
}

#[test]
fn jobs_at_each_cliff_of_the_tiles_are_right() {
    let table = KeyedTable::new(1_000_000, "whale, narrow");
    let most_pieces_with_routes = MAX_ROUTES / 2;
    let shapes = [
        (SOLO_ROWS, 3),
        (SOLO_ROWS + 1, 2),
        (10 * TILE_ROWS, most_pieces_with_routes),
        (10 * TILE_ROWS + 1, most_pieces_with_routes + 1),
        (3 * SOLO_ROWS, 1),
    ];
    assert_engines_agree(&table, &table.setup(), |_| {
        let job = |(rows, pieces)| Job::streams(Rows::fresh(0..rows), pieces, u64::MAX);
        shapes.map(job).into()
    });
}

#[test]
fn a_long_job_is_right_from_more_pages_than_a_dispatch_can_read() {
    const PAGE_ROWS: u64 = 100_000;
    let page_count = 2 * SOURCE_PAGES as u64 + 2;
    let table = KeyedTable::new(page_count * PAGE_ROWS, "tied, late");
    let setup = Setup {
        max_page_rows: PAGE_ROWS,
        ..table.setup()
    };

    // Each page gives a long span and a short one, and keeps too much for the next job to join it.
    let kept = RefCell::new(Vec::new());
    assert_engines_agree(&table, &setup, |engine| {
        let mut rows = Rows::fresh(0..TILE_ROWS + 1);
        for page in 1..page_count {
            let filling = Job {
                rows: Rows::fresh(page * PAGE_ROWS..(page + 1) * PAGE_ROWS),
                sizes: vec![9000, 100, PAGE_ROWS - 9100],
            };
            let mut pieces = engine.rewrite(vec![filling], table.sort()).unwrap();
            kept.borrow_mut().push(pieces.pop());
            rows.append(pieces.into_iter().map(|piece| piece.rows).collect());
        }
        vec![Job::stream(rows, 5000)]
    });
}

#[test]
fn a_small_round_is_five_dispatches_and_one_wait() {
    let table = KeyedTable::new(0, "tied, late");
    let mut gpu = open(Device::Gpu, table.setup());
    let pieces = gpu.rewrite(one_job(9000, 500), table.sort()).unwrap();
    assert_eq!(gpu.report().dispatches, 5);

    // Jobs that need no cut are only gathered and measured.
    let rows = pieces.into_iter().map(|piece| piece.rows).collect();
    gpu.rewrite(vec![Job::stream(rows, 9000)], table.sort())
        .unwrap();
    assert_eq!(gpu.report().dispatches, 5 + 2);
    assert_eq!(gpu.report().read_backs, 2);
}

#[test]
fn a_lost_device_is_an_error_from_every_primitive() {
    let table = KeyedTable::new(0, "narrow");
    let gpu = Gpu::new(&device::allotted_adapters()[0], table.setup()).unwrap();
    let device = gpu.device();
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

    // Many launches of one call that fall short together need no more levels than one does.
    let one_job_a_launch = Setup {
        max_page_rows: 3000,
        ..table.setup()
    };
    assert_engines_agree(&table, &one_job_a_launch, |_| {
        let job = |index: u64| Job::stream(Rows::fresh(600 * index..600 * (index + 1)), 300);
        (0..20).map(job).collect()
    });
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
        "rows_measure",
        "sort_count",
        "sort_level",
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
    assert!(crate::engine::vulkan::free_bytes(adapter).unwrap() >= 1 << 28);
}

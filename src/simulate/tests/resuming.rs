//! A run that is saved and taken up again, over and over, against one that is never broken.

use std::fs::File;
use std::path::PathBuf;

use proptest::prelude::*;

use super::properties::any_scenario;
use super::*;
use crate::checkpoint::{FrameReader, FrameWriter};
use crate::engine::Setup;
use crate::engine::reference::Reference;
use crate::engine::tests::within;

/// One stretch of a run, from the start or from a checkpoint.
struct Sitting {
    engine: Box<dyn Engine>,
    steps: u32,
    /// Whether it ends as if the device had been lost, and not with a checkpoint.
    is_lost: bool,
}

/// An observer that ends each sitting after so many steps.
struct Breaker {
    /// Where the checkpoint is kept.
    path: PathBuf,
    steps_left: u32,
    is_lost: bool,
    contents: Contents,
}

impl Breaker {
    fn save(&self, state: &mut RunState) -> Result<()> {
        let mut survey = Archive::default();
        state.persist(&mut survey)?;

        let file = File::create(&self.path).unwrap();
        let mut archive = survey.writing(FrameWriter::new(file, &self.path, None));
        state.persist(&mut archive)?;
        archive.finish()
    }
}

impl Observer for Breaker {
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        levels: &[u32],
        engine: &mut dyn Engine,
    ) -> Result<()> {
        self.contents.table_at_end(layout, table, levels, engine)
    }

    fn resumed(&mut self) -> Option<Archive> {
        FrameReader::open(&self.path).ok().map(Archive::reading)
    }

    fn between_steps(&mut self, state: &mut RunState) -> Result<()> {
        if self.steps_left > 0 {
            self.steps_left -= 1;
            return Ok(());
        }
        if self.is_lost {
            return Err(Error::Device("lost".into()));
        }
        self.save(state)?;
        Err(Error::Interrupted)
    }

    fn salvage(&mut self, state: &mut RunState) {
        if self.is_lost {
            self.contents.layouts.truncate(state.layouts_finished());
            self.save(state).unwrap();
        }
    }
}

/// All of a simulation, as text to compare.
fn described(simulation: &Simulation) -> String {
    let draws = serde_json::json!(simulation.draws);
    format!(
        "{:?} {draws} {:?}",
        simulation.histories, simulation.warnings
    )
}

/// Asserts that a plan, run in the sittings that `sitting` gives by number, takes at least three of
/// them and ends as it does unbroken.
fn assert_resumes(plan: &Plan, mut sitting: impl FnMut(usize) -> Sitting) {
    let (unbroken, unbroken_contents) = simulate_on(plan, &mut Reference::new(setup(plan)));
    let folder = tempfile::tempdir().unwrap();
    let mut breaker = Breaker {
        path: folder.path().join("saved"),
        steps_left: 0,
        is_lost: false,
        contents: Contents::new(plan),
    };

    for number in 0.. {
        let mut sitting = sitting(number);
        breaker.steps_left = sitting.steps;
        breaker.is_lost = sitting.is_lost;
        match simulate_with(plan, &mut *sitting.engine, &mut breaker) {
            Ok(simulation) => {
                assert!(number > 1);
                assert!(described(&simulation) == described(&unbroken));
                assert!(breaker.contents == unbroken_contents);
                return;
            }
            Err(Error::Interrupted | Error::Device(_)) => {}
            Err(error) => panic!("{error}"),
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(24))]

    #[test]
    fn a_run_can_be_broken_at_any_step_and_go_on_at_any_budget(
        text in any_scenario(),
        sittings in prop::collection::vec((1u32..16, any::<bool>()), 7),
        losses in [0usize..10, 0..60],
    ) {
        let plan = scenario(&text);
        assert_resumes(&plan, |number| {
            let (steps, is_cramped) = sittings[number % sittings.len()];
            let setup = if is_cramped {
                within(&plan, 2000 * plan.format.bytes(), 1000)
            } else {
                setup(&plan)
            };
            Sitting { engine: open(Device::Cpu, setup), steps, is_lost: losses.contains(&number) }
        });
    }
}

proptest! {
    #![proptest_config(crate::seeded(2))]

    #[test]
    fn either_engine_takes_up_what_the_other_saved(text in any_scenario(), steps in 50u32..90) {
        let plan = scenario(&text);
        let cramped = within(&plan, 9000 * plan.format.bytes(), 1000);
        let setup = Setup { max_page_rows: 3000, ..cramped };
        assert_resumes(&plan, |number| {
            let device = [Device::Gpu, Device::Cpu][number % 2];
            Sitting { engine: open(device, setup.clone()), steps, is_lost: false }
        });
    }
}

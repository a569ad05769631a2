//! A run that is saved and taken up again, over and over, against one that is never broken.

use std::path::PathBuf;

use proptest::prelude::*;

use super::properties::any_scenario;
use super::*;
use crate::checkpoint::{FrameReader, FrameWriter};
use crate::engine::Setup;
use crate::engine::reference::Reference;
use crate::engine::tests::within;

/// Ends each sitting after so many steps: with a checkpoint, or as if the device had been lost.
struct Breaker {
    path: PathBuf,
    steps_left: u32,
    is_lost: bool,
    contents: Contents,
}

impl Breaker {
    fn save(&self, moment: &mut Moment) -> Result<()> {
        let (mut survey, file) = (Tape::default(), std::fs::File::create(&self.path).unwrap());
        moment.persist(&mut survey)?;
        let mut tape = survey.writing(FrameWriter::new(file, &self.path, None));
        moment.persist(&mut tape).and_then(|()| tape.finish())
    }
}

impl Observer for Breaker {
    fn table_at_end(
        &mut self,
        layout: &Layout,
        table: &Table,
        engine: &mut dyn Engine,
    ) -> Result<()> {
        self.contents.table_at_end(layout, table, engine)
    }

    fn resumed(&mut self) -> Option<Tape> {
        FrameReader::open(&self.path).ok().map(Tape::reading)
    }

    fn between_steps(&mut self, moment: &mut Moment) -> Result<()> {
        match self.steps_left.checked_sub(1) {
            Some(left) => self.steps_left = left,
            None if self.is_lost => return Err(Error::Device("lost".into())),
            None => return self.save(moment).and(Err(Error::Interrupted)),
        }
        Ok(())
    }

    fn salvage(&mut self, moment: &mut Moment) {
        if self.is_lost {
            self.contents.layouts.truncate(moment.layouts_finished());
            self.save(moment).unwrap();
        }
    }
}

/// `sitting` gives the engine of each, its steps, and whether it ends in a loss.
fn assert_resumes(scenario: &Plan, mut sitting: impl FnMut(usize) -> (Box<dyn Engine>, u32, bool)) {
    let outcome = |(simulation, contents): (Simulation, Contents)| {
        let draws = serde_json::json!(simulation.draws);
        (
            format!(
                "{:?} {draws} {:?}",
                simulation.histories, simulation.warnings
            ),
            contents,
        )
    };
    let expected = outcome(simulate_on(scenario, &mut Reference::new(setup(scenario))));
    let (folder, contents) = (tempfile::tempdir().unwrap(), Contents::new(scenario));
    let mut breaker = Breaker {
        path: folder.path().join("saved"),
        steps_left: 0,
        is_lost: false,
        contents,
    };
    for number in 0.. {
        let mut engine;
        (engine, breaker.steps_left, breaker.is_lost) = sitting(number);
        match simulate(scenario, &mut *engine, &Progress::default(), &mut breaker) {
            Ok(simulation) => {
                return assert!(number > 1 && outcome((simulation, breaker.contents)) == expected);
            }
            Err(error) => {
                assert!(
                    matches!(error, Error::Interrupted | Error::Device(_)),
                    "{error}"
                )
            }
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
        let scenario = scenario(&text);
        assert_resumes(&scenario, |number| {
            let (steps, is_cramped) = sittings[number % sittings.len()];
            let cramped = within(&scenario, 2000 * scenario.format.bytes(), 1000);
            (open(Device::Cpu, if is_cramped { cramped } else { setup(&scenario) }), steps, losses.contains(&number))
        });
    }
}

proptest! {
    #![proptest_config(crate::seeded(2))]

    #[test]
    fn either_engine_takes_up_what_the_other_saved(text in any_scenario(), steps in 50u32..90) {
        let scenario = scenario(&text);
        let setup = Setup { max_page_rows: 3000, ..within(&scenario, 9000 * scenario.format.bytes(), 1000) };
        assert_resumes(&scenario, |number| (open([Device::Gpu, Device::Cpu][number % 2], setup.clone()), steps, false));
    }
}

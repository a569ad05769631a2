//! The agenda, against a list of every event that is made whole and then sorted.

use proptest::prelude::*;

use super::properties::any_scenario;
use super::*;
use crate::checkpoint::FrameWriter;
use crate::simulate::agenda::{Action, Agenda};

/// The order of events at one instant.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Control,
    HeldLoads,
    Statements,
    Loads,
    Rebuilds,
}

/// Every action of a layout in order, each with its time. A held load is listed on its own, at the
/// time of its commit.
fn listed(plan: &Plan, layout: &Layout) -> Vec<(i64, String)> {
    let mut events = Vec::new();
    for (index, rekey) in layout.rekeys.iter().enumerate() {
        events.push((rekey.time, Turn::Control, format!("rekey {index}")));
    }
    for suspension in &layout.suspensions {
        events.push((suspension.from, Turn::Control, "suspend".to_owned()));
        if let Some(until) = suspension.until {
            events.push((until, Turn::Control, "resume".to_owned()));
        }
    }

    let mut releases = vec![(plan.clock.end, Turn::Loads)];
    for (index, statement) in plan.statements.iter().enumerate() {
        for (occurrence, (time, _)) in (1..).zip(statement.schedule.firings()) {
            events.push((
                time,
                Turn::Statements,
                format!("statement {index} {occurrence}"),
            ));
            releases.push((time, Turn::HeldLoads));
        }
    }
    for (time, cadence) in layout
        .rebuild
        .iter()
        .flat_map(|write| write.schedule.firings())
    {
        events.push((time, Turn::Rebuilds, format!("rebuild {cadence:?}")));
        releases.push((time, Turn::Loads));
    }
    for (time, _) in layout.batches.iter().flat_map(|batches| batches.firings()) {
        releases.push((time, Turn::Loads));
    }
    releases.sort();

    for load in plan.loads.after_existing() {
        let mut commit = (load.commit(), Turn::Loads);
        if layout.batches.is_some() {
            commit = *releases.iter().find(|&&release| release >= commit).unwrap();
        }
        events.push((commit.0, commit.1, format!("load {:?}", load.ids)));
    }
    for (index, derived) in layout.derived.iter().enumerate() {
        for (time, cadence) in derived.write.schedule.firings() {
            events.push((time, Turn::Rebuilds, format!("derive {index} {cadence:?}")));
        }
    }

    events.retain(|&(time, ..)| time <= plan.clock.end);
    events.sort_by_key(|&(time, turn, _)| (time, turn));
    events
        .into_iter()
        .map(|(time, _, name)| (time, name))
        .collect()
}

/// An action, in the words of [`listed`].
fn names(action: Action, plan: &Plan) -> Vec<String> {
    vec![match action {
        Action::Load(commit) => {
            let loads = commit.loads(plan);
            return loads.map(|load| format!("load {:?}", load.ids)).collect();
        }
        Action::Rekey { index } => format!("rekey {index}"),
        Action::Suspend { .. } => "suspend".to_owned(),
        Action::Resume => "resume".to_owned(),
        Action::Statement { index, occurrence } => format!("statement {index} {occurrence}"),
        Action::Rebuild(cadence) => format!("rebuild {cadence:?}"),
        Action::Derive { index, cadence } => format!("derive {index} {cadence:?}"),
    }]
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn merging_as_it_goes_gives_the_order_of_a_sorted_list(text in any_scenario()) {
        let plan = scenario(&text);
        for layout in &plan.layouts {
            let expected = listed(&plan, layout);
            let mut agenda = Agenda::new(&plan, layout);
            prop_assert_eq!(agenda.count_instants(), expected.chunk_by(|a, b| a.0 == b.0).count());

            let mut found = Vec::new();
            while let Some(time) = agenda.next_time() {
                let mut rest = expected[found.len()..].iter();
                let reader = rest.find(|(_, name)| !name.starts_with("load"));
                prop_assert_eq!(agenda.horizon(), reader.map_or(plan.clock.end + 1, |event| event.0));

                let action = agenda.take_at(time).unwrap();
                found.extend(names(action, &plan).into_iter().map(|name| (time, name)));
            }
            prop_assert_eq!(found, expected);
        }
    }
}

#[test]
fn millions_of_firings_take_no_room() {
    let plan = scenario(
        "end = '100 days'\ntable.row_bytes = 1\nload = [{ every = '1 s', rows = 1 }]\n\
         delete = [{ every = '1 s', rows = 1 }]\nlayout = [{ batch_loads = '3 s' }]",
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    let frames = FrameWriter::new(file.reopen().unwrap(), file.path(), None);
    let mut archive = Archive::default().writing(frames);
    Agenda::new(&plan, &plan.layouts[0])
        .persist(&mut archive)
        .unwrap();
    archive.finish().unwrap();

    assert!(plan.statements[0].schedule.in_run > 8_000_000);
    assert!(file.as_file().metadata().unwrap().len() < 200);
}

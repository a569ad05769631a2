//! Editing a spec, writing it back, and the places of its mistakes.

use std::path::Path;

use super::*;
use crate::{Error, Mistake, Place, Plan};

const ORDERS: &str = r#"start = 2027-01-01
end = "2 days"
table.row_bytes = 100
prices.credit = 3
columns = { region = "choice('a', 'b')", amount = "uniform(1, 9)" }
existing = { rows = 50, covers = "1 day" }
load = [{ name = "feed", every = "1 day", rows = 10, covers = "1 hour" }]
query = [{ where = "region = :wanted", per_day = 1, params.wanted = "region" }]
"#;

fn orders() -> Spec {
    Spec::parse(ORDERS, "data/orders.toml", &["seed=3".parse().unwrap()]).unwrap()
}

/// Compiles an edit, checks that the plan's source reads as the edited spec, and gives the plan.
fn edited(edit: impl Fn(&mut Spec)) -> Plan {
    let mut spec = orders();
    edit(&mut spec);
    let plan = Plan::compile(spec.clone()).unwrap();

    let source = plan.source();
    let overrides = Override::spell_all(&source.overrides);
    let reopened = Plan::parse(&source.text, &source.path, &overrides).unwrap();
    assert_eq!(reopened.name(), "orders");
    assert_eq!(reopened.spec, plan.spec);
    assert_eq!(
        Spec {
            name: None,
            ..reopened.to_spec()
        },
        spec
    );
    plan
}

fn mistake(spec: crate::Result<Spec>) -> Mistake {
    match spec.and_then(Plan::compile) {
        Err(Error::Scenario(mistake)) => *mistake,
        other => panic!("{other:?}"),
    }
}

/// Checks that each scenario in a folder, or below it, reads back. Gives how many there are.
fn count_round_trips(folder: &Path) -> usize {
    let mut count = 0;
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            count += count_round_trips(&path);
        } else if path
            .extension()
            .is_some_and(|extension| extension == "toml")
        {
            let spec = Spec::read(&path, &[]).unwrap();
            let text = spec.to_toml().unwrap();
            let again = Spec::parse(&text, "copy.toml", &[]).unwrap();
            assert_eq!(again, spec, "{}", path.display());
            assert_eq!(again.to_toml().unwrap(), text);
            count += 1;
        }
    }
    count
}

#[test]
fn every_shipped_scenario_is_written_back_as_toml_that_reads_the_same() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios");
    assert!(count_round_trips(&folder) >= crate::init::EXAMPLES.len());
}

#[test]
fn edits_are_recorded_as_overrides_of_the_file() {
    let check = |edit: fn(&mut Spec), expected: &[&str]| {
        let source = edited(edit).source().clone();
        assert_eq!(source.text, ORDERS);
        assert_eq!(
            Override::spell_all(&source.overrides),
            [&["seed=3"], expected].concat()
        );
    };

    check(|_| {}, &[]);
    check(
        |spec| spec.load[0].via = Some(Loader::Copy),
        &["load.0.via=copy"],
    );
    check(|spec| spec.query.clear(), &["query=[]"]);
    check(
        |spec| spec.prices.credit.high = 4.0,
        &["prices.credit={ low = 3.0, mid = 3.0, high = 4.0 }"],
    );
    check(
        |spec| *spec.columns["region"] = "'\"'".into(),
        &[r#"columns.region="'\"'""#],
    );
    check(
        |spec| *spec.columns["amount"] = "true".into(),
        &[r#"columns.amount="true""#],
    );
    check(
        |spec| spec.query[0].params["wanted"].draw = "'a'".into(),
        &[r#"query.0.params.wanted={ draw = "'a'" }"#],
    );
}

#[test]
fn a_removed_field_is_recorded_by_replacing_what_held_it() {
    let source = edited(|spec| spec.load[0].covers = None).source().clone();
    assert!(
        source.overrides[1]
            .as_str()
            .starts_with("load=[{ name = \"feed\"")
    );
}

#[test]
fn edits_that_overrides_cannot_say_are_recorded_as_another_file() {
    let edits: [fn(&mut Spec); 3] = [
        |spec| spec.existing = None,
        |spec| spec.columns.reverse(),
        |spec| {
            _ = spec
                .columns
                .insert("\"a.b\"".into(), Text::from("1").into())
        },
    ];
    for edit in edits {
        let source = edited(edit).source().clone();
        assert_eq!(
            Path::new(&source.path),
            Path::new("data/orders-edited.toml")
        );
        assert!(source.overrides.is_empty());
    }
}

#[test]
fn a_spec_that_serde_read_compiles() {
    let spec: Spec = toml::from_str(ORDERS).unwrap();
    assert_eq!(Plan::compile(spec).unwrap().rows_loaded(), 70);
}

#[test]
fn an_edited_value_is_checked_like_a_written_one() {
    let check = |edit: fn(&mut Spec), path: &str, cause: &str| {
        let mut spec = orders();
        edit(&mut spec);
        let mistake = mistake(Ok(spec));
        assert!(
            matches!(&mistake.place, Place::Override(typed) if typed.starts_with(path)),
            "{mistake}"
        );
        assert!(mistake.cause.contains(cause), "{mistake}");
    };

    check(
        |spec| spec.load[0].writers.0 = 0,
        "load.0.writers=",
        "at least 1",
    );
    check(
        |spec| spec.query[0].per_day.0 = f64::NAN,
        "query.0.per_day=",
        "a number",
    );
    check(
        |spec| spec.warehouse.size.0 = 99,
        "warehouse.size=",
        "a warehouse size",
    );
    check(|spec| *spec.end = Time::At(i64::MAX), "end=", "a time");
    check(|spec| *spec.end = Time::At(0), "end=", "before `start`");
}

#[test]
fn overrides_apply_after_edits() {
    let mut spec = orders();
    spec.seed = 4;
    spec.query.push(Query::new("amount > 2", 5.0).into());

    let overrides = [Override::new("query.1.per_day", "6")];
    let spec = spec.with_overrides(&overrides).unwrap();
    assert_eq!(spec.seed, 4);
    assert_eq!(spec.query[1].per_day, Amount(6.0));
}

#[test]
fn an_override_is_stored_as_it_was_typed() {
    let setting: Override = " query . 0.where = a = 1 ".parse().unwrap();
    assert_eq!(setting.steps(), ["query", "0", "where"]);
    assert_eq!(setting.value(), "a = 1");

    let stored = serde_json::to_string(&setting).unwrap();
    assert_eq!(stored, "\" query . 0.where = a = 1 \"");
    assert_eq!(serde_json::from_str::<Override>(&stored).unwrap(), setting);
    assert!(serde_json::from_str::<Override>("\"seed\"").is_err());
}

#[test]
fn a_mistake_has_the_place_that_its_message_shows() {
    let text = ORDERS.replace("region = :wanted", "'é' = regoin or region = :wanted");
    let in_sql = mistake(Spec::parse(&text, "orders.toml", &[]));
    let file = "orders.toml".to_owned();
    assert_eq!(
        in_sql.place,
        Place::Line {
            file,
            line: 8,
            column: 27
        }
    );
    assert!(in_sql.to_string().contains("orders.toml:8:27"), "{in_sql}");
    assert_eq!(in_sql.help.unwrap(), "did you mean `region`?");

    let unreadable = mistake(Spec::read("missing.toml", &[]));
    assert_eq!(unreadable.place, Place::File("missing.toml".into()));
    assert_eq!(
        unreadable.to_string(),
        format!("cannot read missing.toml: {}", unreadable.cause)
    );
}

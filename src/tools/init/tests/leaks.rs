//! A user's strings stay out of the draft, and out of the results of running it.

use parquet::file::reader::{FileReader, SerializedFileReader};

use super::*;
use crate::tools::init::profile::fractions;
use crate::{Device, Options};

/// Every planted string holds this, and nothing else does.
const MARK: &str = "QZJX";
const PEOPLE: &str = "create table T cluster by (EMAIL) (ID INT, EMAIL VARCHAR, TOKEN VARCHAR, CITY VARCHAR, SEEN TIMESTAMP);";

/// A sample of PEOPLE in which EMAIL and TOKEN are made of these secrets.
fn sample_with(secrets: &[String]) -> String {
    let row = |row: usize| {
        let token = if row.is_multiple_of(4) {
            secrets[0].clone()
        } else {
            format!("{}{}", secrets[1], row * 37 % 301)
        };
        format!("{row},\"{}\",\"{token}\"\n", secrets[row % secrets.len()])
    };
    format!("ID,EMAIL,TOKEN\n{}", (0..300).map(row).collect::<String>())
}

/// A saved profile of PEOPLE, in which EMAIL is a short list of these secrets, and TOKEN a long one
/// with one frequent value.
fn profile_with(secrets: &[String]) -> String {
    let mut rows = vec![
        "column_name,stat,fraction,amount,label,first_seen,last_seen".to_owned(),
        ",rows,,300,t,,\n,sampled,,300,email,,".to_owned(),
    ];
    let columns = [
        ("email", 1.0 / secrets.len() as f64, secrets),
        ("token", 0.25, &secrets[..1]),
    ];
    for (name, share, frequent) in columns {
        rows.push(format!(
            "{name},present,,300,text,,\n{name},distinct,,200,,,"
        ));
        rows.push(format!(
            "{name},least,,9,\":{0}1\",,\n{name},greatest,,9,\":{0}9\",,",
            secrets[1]
        ));
        rows.extend(
            fractions()
                .iter()
                .map(|fraction| format!("{name},displacement,{fraction},0,,,")),
        );
        rows.extend(
            frequent
                .iter()
                .map(|value| format!("{name},frequent,{share},,\":{value}\",0,1")),
        );
    }
    rows.join("\n")
}

/// Queries that hold a secret in each place where a string can stand.
fn queries_with(secret: &str) -> Vec<String> {
    let value = sql::Datum::Text(secret.into()).to_sql();
    let pattern = sql::Datum::Text(format!("{secret}%")).to_sql();
    let filters = [
        format!("email = {value} -- {MARK}"),
        format!("city = {value} /* {MARK} */"),
        format!("city in ({value}, 'b{MARK}') and token >= {value}"),
        format!("token like {pattern} and city ilike {pattern}"),
        format!("coalesce(city, {value}) = {value}"),
        format!("udf(email, {value}) = $${MARK}$$ and city = \"{MARK}\""),
        format!("seen > convert_timezone({value}, current_timestamp())"),
        format!("seen > date_trunc({value}, current_date) and id = {value}"),
        format!("seen > iff({value} = 'c{MARK}', current_date, current_date - 1)"),
        format!("id in (select id from other where name = {value})"),
        format!(r"udf(email, 'a\\', '{MARK}', 'b\\') = 1"),
        format!("{value} (("),
    ];
    filters
        .iter()
        .map(|filter| format!("select {value} from t where {filter}"))
        .collect()
}

/// The text of every file that a run of this scenario writes, with Parquet decoded.
fn results_of(text: &str, folder: &TempDir) -> String {
    let out = folder.path().join("result");
    let plan = Plan::parse(text, "t.toml", &["end=3 hours".into()]).unwrap();
    let options = Options {
        device: Device::Cpu,
        out: Some(out.clone()),
        dump_rows: true,
        ..Options::default()
    };
    crate::run(&plan, &options).unwrap();

    let mut all = String::new();
    let mut unread = vec![out];
    while let Some(path) = unread.pop() {
        if path.is_dir() {
            unread.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|end| end == "parquet") {
            let reader = SerializedFileReader::new(std::fs::File::open(path).unwrap()).unwrap();
            all.extend(
                reader
                    .get_row_iter(None)
                    .unwrap()
                    .map(|row| row.unwrap().to_string()),
            );
        } else {
            all += &String::from_utf8_lossy(&std::fs::read(path).unwrap());
        }
    }
    all
}

proptest::proptest! {
    #![proptest_config(crate::seeded(8))]

    #[test]
    fn no_planted_string_reaches_a_draft_or_a_result(
        secrets in proptest::collection::btree_set("[a-c]{0,2}QZJX[a-z0-9@.'\\\\%é]{1,8}", 2..6),
        from_profile: bool,
    ) {
        let secrets = Vec::from_iter(secrets);
        let folder = tempdir().unwrap();
        let queries: Vec<String> = secrets.iter().flat_map(|secret| queries_with(secret)).collect();
        let queries: Vec<&str> = queries.iter().map(String::as_str).collect();
        let mut sources = Sources { rows: Some(300), ..sources(&folder, PEOPLE, &queries) };
        if from_profile {
            sources.profile = Some(save(&folder, "profile.csv", profile_with(&secrets)));
        } else {
            sources.sample = Some(save(&folder, "sample.csv", sample_with(&secrets)));
        }

        let Drafted { text, notes, .. } = sources.draft().unwrap();
        for output in [&text, &notes.concat(), &results_of(&text, &folder)] {
            assert!(!output.to_uppercase().contains(MARK), "{text}");
        }

        // The same search does find the real strings.
        let kept = Sources { keep_strings: true, ..sources }.draft().unwrap().text;
        assert!(results_of(&kept, &folder).contains(MARK));
    }
}

/// The strings of an expression, in its order.
fn strings_at(scenario: &Table, path: &str) -> Vec<String> {
    value_at(scenario, path)
        .split('\'')
        .skip(1)
        .step_by(2)
        .map(str::to_owned)
        .collect()
}

#[test]
fn filters_and_columns_have_the_same_stand_ins() {
    let folder = tempdir().unwrap();
    let rows: String = (0..400)
        .map(|row| format!("{row},user{}@example.com\n", row % 4))
        .collect();
    let sample = Some(save(&folder, "people.csv", format!("ID,EMAIL\n{rows}")));
    let of = |queries: &[&str]| {
        drafted(Sources {
            sample: sample.clone(),
            ..sources(&folder, "", queries)
        })
        .0
    };

    let unqueried = of(&[]);
    assert_eq!(columns_of(&unqueried), ["id", "email"]);
    assert!(!unqueried.to_string().contains("example"));

    let queried = of(&["select 1 from people where email = 'user2@example.com'"]);
    let values = strings_at(&queried, "columns.email");
    assert_eq!(values.len(), 4);
    assert_eq!(strings_at(&queried, "query.0.params.email"), values[2..3]);
}

#[test]
fn the_strings_of_todays_key_stay_in_the_key_and_in_its_column() {
    let ddl = "create table T cluster by (iff(REGION = 'north', 0, 1)) (REGION VARCHAR);";
    let queries = ["north", "south"].map(|name| format!("select 1 from t where region = '{name}'"));
    let scenario = draft_of(ddl, &[&queries[0], &queries[1]]);

    assert_eq!(strings_at(&scenario, "layout.0.cluster_by"), ["north"]);
    assert!(strings_at(&scenario, "columns.region").contains(&"north".to_owned()));
    assert!(!scenario.to_string().contains("south"));
}

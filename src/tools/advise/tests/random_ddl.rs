//! For any DDL, every statement that could be printed parses, and names only what the DDL spelled.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::drafts::{Exports, range_of};
use super::{ALLOW_ALL, without_comments};
use crate::formats::snowflake::Scripts;
use crate::formats::snowflake::vetting::Step;
use crate::plan::Plan;
use crate::tools::advise::layouts::plan_with;
use crate::tools::advise::proposal::Candidate;
use crate::tools::advise::space::Space;
use crate::tools::advise::why_not_advise;

/// Names as a DDL would spell them. Each but the reserved words holds the mark `zq`, by which the
/// test finds it in a script whatever became of its case and quotes.
const NAMES: [&str; 16] = [
    "ZQ_PLAIN",
    "zq_lower",
    "ZQ$1",
    "\"zq\"",
    "\"zqCamel\"",
    "\"ZQ SPACE\"",
    "\"zq.dot\"",
    "\"zq:colon\"",
    "\"zq\"\"quote\"",
    "\"zq\"\"\"\"two\"",
    "\"zq'; --\"",
    "\"zq$$ {{ x }}\"",
    "\"zq\\\"\"slash\"",
    "\"zqé表\"",
    "\"ORDER\"",
    "\"group\"",
];
const PATHS: [&str; 4] = ["", ":zqId", ":zq.InnerZq", ":\"zq Key\""];
/// What follows CREATE, and what follows the columns.
const KINDS: [(&str, &str); 9] = [
    ("table", ""),
    ("transient table", ""),
    ("table", "with row access policy p on (x)"),
    (
        "dynamic table",
        "target_lag = '1 hour' warehouse = w as select 1",
    ),
    (
        "iceberg table",
        "catalog = 'SNOWFLAKE' external_volume = 'v'",
    ),
    ("iceberg table", "catalog = 'GLUE' external_volume = 'v'"),
    ("event table", ""),
    ("hybrid table", ""),
    ("external table", "location = @s"),
];

#[derive(Clone, Debug)]
struct Table {
    kind: (&'static str, &'static str),
    name: Vec<&'static str>,
    /// A time, a number or a VARIANT, and a string.
    columns: Vec<&'static str>,
    /// Into the second column, if that is a VARIANT.
    path: &'static str,
    has_key: bool,
    has_virtual_column: bool,
}

fn tables() -> impl Strategy<Value = Table> {
    let names = |count| subsequence(NAMES.to_vec(), count).prop_shuffle();
    let flags = (any::<bool>(), proptest::bool::weighted(0.2));
    // Half are plain tables, as only those have every kind of script.
    let kind = prop_oneof![Just(KINDS[0]), select(&KINDS[..])];
    (kind, names(1..=3), names(3..=3), select(&PATHS[..]), flags).prop_map(
        |(kind, name, columns, path, (has_key, has_virtual_column))| Table {
            kind,
            name,
            columns,
            path,
            has_key,
            has_virtual_column,
        },
    )
}

impl Table {
    fn exports(&self) -> Exports {
        let [time, number, text] = self.columns[..] else {
            unreachable!()
        };
        let (kind, properties) = self.kind;
        let name = self.name.join(".");
        let key = if self.has_key {
            format!("cluster by ({text})")
        } else {
            String::new()
        };
        let number_type = if self.path.is_empty() {
            "NUMBER(38,0)"
        } else {
            "VARIANT"
        };
        let computed = if self.has_virtual_column {
            ", TWICE NUMBER AS (2 * 1)"
        } else {
            ""
        };
        let ddl = format!(
            "create or replace {kind} {name} {key}(
            {time} TIMESTAMP_NTZ(9), {number} {number_type}, {text} VARCHAR(9){computed}) {properties};"
        );

        let cast = if self.path.is_empty() { "" } else { "::number" };
        let number = format!("{number}{}{cast}", self.path);
        Exports::new(&ddl, |count| match count % 3 {
            0 => range_of(&name, &number, count),
            1 => format!("select 1 from {name} where {text} = 'v{count}'"),
            _ => format!("select 1 from {name} where {time} >= current_date - 3"),
        })
    }

    fn may_be_overwritten(&self) -> bool {
        KINDS[..2].contains(&self.kind) && !self.has_virtual_column
    }

    /// Every name that a script may hold, as Snowflake would resolve it.
    fn names(&self) -> BTreeSet<String> {
        let table = &names_in(self.name[self.name.len() - 1])[0];
        let ours = ["_clustersim_backup", "_clustersim_sort"]
            .into_iter()
            .flat_map(|suffix| [suffix.to_owned(), suffix.to_uppercase()])
            .map(|suffix| format!("{table}{suffix}"));
        let path = format!("v{}", self.path);
        let spelled = self
            .name
            .iter()
            .copied()
            .chain(self.columns.clone())
            .chain([&*path]);
        spelled.flat_map(names_in).chain(ours).collect()
    }
}

fn tokens(sql: &str) -> Vec<Token> {
    let tokens = Tokenizer::new(&SnowflakeDialect, sql).tokenize();
    let mut tokens = tokens.unwrap_or_else(|error| panic!("{error}: {sql}"));
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    tokens
}

/// The test's own names in `sql`, as Snowflake resolves them: in capitals, unless they are quoted
/// or in a path.
fn names_in(sql: &str) -> Vec<String> {
    let tokens = tokens(sql);
    let mut names = Vec::new();
    let mut is_in_path = false;
    for (at, token) in tokens.iter().enumerate() {
        let Token::Word(word) = token else {
            is_in_path = *token == Token::Colon || (is_in_path && *token == Token::Period);
            continue;
        };
        let is_keyword = ["ORDER", "GROUP"].contains(&&*word.value.to_uppercase())
            && tokens
                .get(at + 1)
                .is_none_or(|next| next.to_string() != "BY");
        assert!(
            !is_keyword || word.quote_style.is_some(),
            "`{word}` needs quotes in {sql}"
        );
        if word.quote_style.is_some() || (is_in_path && word.value.to_lowercase().contains("zq")) {
            names.push(word.value.clone());
        } else if word.value.to_lowercase().contains("zq") {
            names.push(word.value.to_uppercase());
        }
    }
    // These are columns of SHOW STREAMS.
    names.retain(|name| !["table_name", "base_tables"].contains(&name.as_str()));
    names
}

/// The statements of a script, and those of each scripting block in it.
fn statements(script: &str) -> Vec<String> {
    let tokens = Tokenizer::new(&SnowflakeDialect, script)
        .with_unescape(false)
        .tokenize()
        .unwrap();
    let mut found = Vec::new();
    for statement in tokens.split(|token| *token == Token::SemiColon) {
        let text: String = statement.iter().map(Token::to_string).collect();
        let text = text.trim();
        if text.contains("EXECUTE IMMEDIATE") {
            let block = match self::tokens(text).pop() {
                Some(Token::DollarQuotedString(block)) => block.value,
                Some(Token::SingleQuotedString(block)) => block,
                other => panic!("{other:?} is no block"),
            };
            let (_, body) = block.split_once("\nBEGIN\n").unwrap();
            found.extend(statements(body));
        }
        found.extend((!text.is_empty()).then(|| text.to_owned()));
    }
    found
}

/// sqlparser lacks some of Snowflake's grammar. This turns each such statement into the nearest
/// one that it has, with every name and expression left in its place.
fn in_known_grammar(statement: &str) -> Option<String> {
    let is_control_flow = ["IF (hits", "END", "sort_id :=", "SHOW STREAMS"]
        .iter()
        .any(|start| statement.starts_with(start));
    if is_control_flow {
        return None;
    }
    if let Some(task) = statement.strip_prefix("CREATE TASK ") {
        let (name, rest) = task.split_once("\n  SCHEDULE").unwrap();
        let (_, body) = rest.split_once("\n  AS ").unwrap();
        return Some(format!("DROP TABLE {name}; {body}"));
    }
    let rewrites = [
        ("ALTER DYNAMIC TABLE", "ALTER TABLE"),
        ("DROP TASK", "DROP TABLE"),
        ("ALTER TASK", "ALTER TABLE"),
        ("ADD SEARCH OPTIMIZATION ON EQUALITY", "CLUSTER BY "),
        ("DROP SEARCH OPTIMIZATION ON EQUALITY", "CLUSTER BY "),
        (" INTO :hits", ""),
    ];
    let mut known = rewrites
        .iter()
        .fold(statement.to_owned(), |sql, (from, to)| {
            sql.replace(from, to)
        });
    if known.ends_with(" RESUME") {
        known += " RECLUSTER";
    }
    Some(known)
}

/// The scripts of each first candidate and of all the neighbours of one, if they can be advised.
fn all_scripts(plan: &Plan) -> Vec<Scripts> {
    let space = Space::new(plan);
    let mut proposals: indexmap::IndexSet<_> = space.seeds().into_iter().collect();
    let keyed = proposals
        .iter()
        .find(|proposal| proposal.clusters && proposal.key.len() == 2)
        .unwrap()
        .clone();
    proposals.extend(space.neighbours(&keyed, f64::INFINITY));
    proposals.extend(space.neighbours(
        &crate::tools::advise::proposal::Proposal {
            clusters: false,
            ..keyed
        },
        f64::INFINITY,
    ));

    let mut candidates = vec![Candidate::Given("today".to_owned())];
    candidates.extend(proposals.into_iter().map(Candidate::Proposed));
    let plan = &plan_with(plan, &candidates).unwrap();
    let steps = plan.layouts[1..].iter().map(|to| Step {
        plan,
        today: &plan.layouts[0],
        to,
    });
    steps
        .filter(|step| step.needs().is_ok_and(|needs| needs.is_empty()))
        .map(Scripts::new)
        .collect()
}

proptest! {
    #![proptest_config(crate::seeded(64))]

    #[test]
    fn every_statement_parses_and_names_only_what_the_ddl_spelled(table in tables()) {
        let scenario = table.exports().scenario(&ALLOW_ALL);
        prop_assert!(scenario.spec.advice.missing.is_empty(), "{}", scenario.source().text);
        let takes_no_key = table.kind.1.contains("GLUE") || KINDS[7..].contains(&table.kind);
        prop_assert_eq!(why_not_advise(&scenario).is_some(), takes_no_key);
        if takes_no_key {
            return Ok(());
        }

        let scripts = all_scripts(&scenario);
        let overwrites = scripts.iter().any(|sql| sql.apply.contains("INSERT OVERWRITE"));
        prop_assert_eq!(overwrites, table.may_be_overwritten());

        let printed = scripts.iter().flat_map(|sql| [&sql.apply, &sql.undo, &sql.check]);
        let printed: BTreeSet<String> =
            printed.flat_map(|script| statements(&without_comments(script))).collect();
        let keyword = table.kind.0.replace("transient ", "").replace("event ", "").to_uppercase();
        let allowed = table.names();
        let mut seen = BTreeSet::new();
        for statement in &printed {
            if let Some(known) = in_known_grammar(statement) {
                let parsed = Parser::parse_sql(&SnowflakeDialect, &known);
                prop_assert!(parsed.is_ok(), "{parsed:?}: {statement}");
            }
            if statement.contains(" CLUSTER") || statement.contains(" SEARCH ") {
                let start = format!("ALTER {keyword} {} ", table.name.join("."));
                prop_assert!(statement.to_uppercase().starts_with(&start.to_uppercase()), "{statement}");
            }
            for name in names_in(statement) {
                prop_assert!(allowed.contains(&name), "`{name}` in {statement}");
                seen.insert(name);
            }
        }
        let columns: BTreeSet<String> = table.columns.iter().copied().flat_map(names_in).collect();
        prop_assert!(seen.is_superset(&columns), "{seen:?}");
    }
}

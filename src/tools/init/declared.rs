//! What a table's definition says of it: `GET_DDL` output, or a dbt model.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use sqlparser::dialect::SnowflakeDialect;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::Result;
use crate::expr::sql::{REAL_SCALE, fold_name};
use crate::input::{Kind, TableName, fault, read_text};

#[derive(Default)]
pub struct Declared {
    /// Each part as SQL.
    pub name: Vec<String>,
    /// Each name as SQL, with its kind if it has one that can be simulated.
    pub columns: Vec<(String, Option<Kind>)>,
    /// Whether those are all of its columns.
    pub is_complete: bool,
    pub cluster_by: Option<String>,
    pub transient: bool,
    pub retention_days: Option<u32>,
    pub build: Option<Build>,
}

/// How dbt writes it.
#[derive(Clone, Copy, PartialEq)]
pub enum Build {
    Whole,
    Append,
    Merge,
    DeleteInsert,
}

/// A name as SQL: bare if it can be.
pub fn identifier(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_$".contains(letter));
    if is_plain {
        name.to_owned()
    } else {
        quoted(name)
    }
}

pub fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// The text of a file; or if it is a worksheet's download, that of its cell that starts with `opening`.
pub fn read_cell(path: &Path, opening: &str) -> Result<String> {
    let text = read_text(path)?;
    let starts = |cell: &str| {
        cell.trim_start()
            .get(..opening.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(opening))
    };
    let is_download = !starts(&text)
        && text
            .lines()
            .any(|line| line.strip_prefix('"').is_some_and(starts));
    let rows = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    let mut cells = rows
        .into_records()
        .take(if is_download { usize::MAX } else { 0 })
        .flatten();
    Ok(cells
        .find_map(|row| row.iter().find(|cell| starts(cell)).map(str::to_owned))
        .unwrap_or(text))
}

fn kind_of(declared: &str) -> Option<Kind> {
    let declared = declared.to_lowercase();
    let mut words = declared
        .split(['(', ',', ')', ' '])
        .filter(|word| !word.is_empty());
    Some(match words.next()? {
        "number" | "decimal" | "numeric" | "dec" => Kind::Number(
            words
                .nth(1)
                .and_then(|scale| scale.parse().ok())
                .unwrap_or(0)
                .min(REAL_SCALE),
        ),
        "int" | "integer" | "bigint" | "smallint" | "tinyint" | "byteint" => Kind::Number(0),
        "float" | "float4" | "float8" | "double" | "real" => Kind::Number(REAL_SCALE),
        "varchar" | "char" | "character" | "string" | "text" | "nvarchar" | "nchar" => Kind::Text,
        "boolean" => Kind::Boolean,
        "date" => Kind::Date,
        word if word == "datetime" || word.starts_with("timestamp") => Kind::Timestamp,
        _ => return None,
    })
}

fn is_word(token: &Token, wanted: &str) -> bool {
    matches!(token, Token::Word(word) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(wanted))
}

fn spelled(token: &Token) -> Option<String> {
    let Token::Word(word) = token else {
        return None;
    };
    Some(if word.quote_style.is_some() {
        quoted(&word.value.replace("\"\"", "\""))
    } else {
        word.value.clone()
    })
}

/// A token, or a group in brackets with what is inside it.
fn pieces(mut tokens: &[Token]) -> Vec<(&Token, &[Token])> {
    let mut found = Vec::new();
    while let Some(first) = tokens.first() {
        let mut depth = 0;
        let closes = |token: &Token| {
            depth += i32::from(*token == Token::LParen) - i32::from(*token == Token::RParen);
            depth <= 0
        };
        let last = tokens.iter().position(closes).unwrap_or(tokens.len() - 1);
        found.extend(
            (!matches!(first, Token::Whitespace(_))).then(|| (first, &tokens[1..last.max(1)])),
        );
        tokens = &tokens[last + 1..];
    }
    found
}

fn text_of(tokens: &[Token]) -> String {
    let text = |token: &Token| {
        if let Token::Whitespace(_) = token {
            " ".into()
        } else {
            token.to_string()
        }
    };
    tokens
        .iter()
        .map(text)
        .collect::<String>()
        .trim()
        .to_owned()
}

impl Declared {
    pub fn table(&self) -> TableName {
        TableName::new(self.name.iter().map(String::as_str))
    }

    pub fn kind(&self, name: &str) -> Option<Kind> {
        self.columns
            .iter()
            .find(|(own, _)| fold_name(own) == name)?
            .1
    }

    /// A whole schema holds procedures and policies that no parser knows, so this goes by tokens.
    pub fn from_ddl(path: &Path, wanted: Option<&TableName>) -> Result<Self> {
        let text = read_cell(path, "create")?;
        let tokens = Tokenizer::new(&SnowflakeDialect, &text)
            .with_unescape(false)
            .tokenize();
        let tokens = tokens.map_err(|error| {
            fault(
                path,
                format!("line {}: {}", error.location.line, error.message),
            )
        })?;
        let tables: Vec<Self> = tokens
            .split(|token| *token == Token::SemiColon)
            .filter_map(Self::from_statement)
            .collect();
        if tables.is_empty() {
            return Err(fault(
                path,
                "it has no CREATE TABLE with columns; save the output of select get_ddl('table', 'NAME')",
            ));
        }
        let names: Vec<TableName> = tables.iter().map(Self::table).collect();
        let chosen = TableName::choose(wanted, &names, path)?;
        Ok(tables
            .into_iter()
            .rfind(|table| table.table() == *chosen)
            .expect("it was chosen from these"))
    }

    fn from_statement(tokens: &[Token]) -> Option<Self> {
        let all = pieces(tokens);
        let find = |within: &[(&Token, _)], word| {
            within.iter().position(|(token, _)| is_word(token, word))
        };
        let all = &all[find(&all, "create")?..];
        let at = find(&all[..all.len().min(6)], "table")?;
        let transient = find(&all[..at], "transient").is_some();
        let mut rest = &all[at + 1..];
        rest = if is_word(rest.first()?.0, "if") {
            rest.get(3..)?
        } else {
            rest
        };
        let mut table = Self {
            transient,
            is_complete: true,
            ..Self::default()
        };
        loop {
            table.name.push(spelled(rest.split_off_first()?.0)?);
            match rest.first()? {
                (Token::Period, _) => rest = &rest[1..],
                _ => break,
            }
        }
        while !rest.is_empty() && !is_word(rest[0].0, "as") {
            match rest {
                [(cluster, _), (by, _), key @ ..]
                    if is_word(cluster, "cluster") && is_word(by, "by") =>
                {
                    let at = key.iter().position(|(token, _)| **token == Token::LParen)?;
                    (table.cluster_by, rest) = (Some(text_of(key[at].1)), &key[at..]);
                }
                [(Token::LParen, columns), ..] if table.columns.is_empty() => {
                    table.columns = pieces(columns)
                        .split(|piece| *piece.0 == Token::Comma)
                        .filter_map(column)
                        .collect();
                }
                [(name, _), _, (Token::Number(days, _), _), ..]
                    if is_word(name, "data_retention_time_in_days") =>
                {
                    table.retention_days = days.parse().ok();
                }
                _ => {}
            }
            rest = &rest[1..];
        }
        (!table.columns.is_empty()).then_some(table)
    }

    pub fn from_dbt(path: &Path, model: Option<&str>) -> Result<Self> {
        let manifest: Manifest = serde_json::from_str(&read_text(path)?)
            .map_err(|cause| fault(path, format!("it is not a dbt manifest.json: {cause}")))?;
        let models = || {
            manifest
                .nodes
                .iter()
                .filter(|(_, node)| ["model", "snapshot"].contains(&&*node.resource_type))
        };
        let is_wanted = |(id, node): &(&String, &Node)| {
            let names = [
                id.as_str(),
                &node.name,
                node.alias.as_deref().unwrap_or_default(),
            ];
            model.is_none_or(|model| names.iter().any(|name| name.eq_ignore_ascii_case(model)))
        };
        let node = match &models().filter(is_wanted).collect::<Vec<_>>()[..] {
            [(_, only)] => *only,
            [] => {
                let (model, names) = (
                    model.unwrap_or_default(),
                    models().map(|(_, node)| &*node.name),
                );
                let help =
                    crate::base::error::did_you_mean(model, names).map(|help| format!("; {help}"));
                return Err(fault(
                    path,
                    format!(
                        "it has no model named `{model}`{}",
                        help.unwrap_or_default()
                    ),
                ));
            }
            many => {
                let ids: Vec<&str> = many.iter().take(12).map(|(id, _)| id.as_str()).collect();
                return Err(fault(
                    path,
                    format!(
                        "it has {} such models; choose one with --model, as {}",
                        many.len(),
                        ids.join(", ")
                    ),
                ));
            }
        };
        let build = match (
            node.config.materialized.as_deref(),
            node.config.incremental_strategy.as_deref(),
        ) {
            (Some(kind @ ("view" | "ephemeral")), _) => {
                return Err(fault(
                    path,
                    format!(
                        "`{}` is materialized as {kind}, so it stores no rows",
                        node.name
                    ),
                ));
            }
            (Some("table"), _) | (_, Some("insert_overwrite")) => Build::Whole,
            (_, Some("microbatch")) => Build::DeleteInsert,
            (_, strategy) if strategy == Some("append") || node.config.unique_key.is_null() => {
                Build::Append
            }
            (_, Some("delete+insert")) => Build::DeleteInsert,
            _ => Build::Merge,
        };
        let key = match &node.config.cluster_by {
            serde_json::Value::Array(terms) => terms
                .iter()
                .flat_map(|term| term.as_str())
                .collect::<Vec<_>>()
                .join(", "),
            other => other.as_str().unwrap_or_default().to_owned(),
        };
        let name = [
            node.database.as_ref(),
            node.schema.as_ref(),
            node.alias.as_ref().or(Some(&node.name)),
        ];
        let column = |(name, column): (&String, &DbtColumn)| {
            (
                identifier(name),
                column.data_type.as_deref().and_then(kind_of),
            )
        };
        Ok(Self {
            name: name
                .into_iter()
                .flatten()
                .map(|part| identifier(part))
                .collect(),
            columns: node.columns.iter().map(column).collect(),
            cluster_by: Some(key).filter(|key| !key.trim().is_empty()),
            transient: node.config.transient.unwrap_or(true),
            build: Some(build),
            ..Self::default()
        })
    }
}

fn column(definition: &[(&Token, &[Token])]) -> Option<(String, Option<Kind>)> {
    let (name, rest) = (definition.first()?.0, &definition[1..]);
    let declared: Vec<String> = match rest {
        [(ty, _), (Token::LParen, size), ..] => vec![ty.to_string(), text_of(size)],
        _ => rest.iter().take(1).map(|(ty, _)| ty.to_string()).collect(),
    };
    let is_constraint = ["constraint", "primary", "foreign", "unique"]
        .iter()
        .any(|word| is_word(name, word));
    Some((
        spelled(name).filter(|_| !is_constraint)?,
        kind_of(&declared.join(" ")),
    ))
}

#[derive(Deserialize)]
struct Manifest {
    nodes: BTreeMap<String, Node>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    resource_type: String,
    name: String,
    alias: Option<String>,
    database: Option<String>,
    schema: Option<String>,
    config: Config,
    columns: indexmap::IndexMap<String, DbtColumn>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    materialized: Option<String>,
    incremental_strategy: Option<String>,
    unique_key: serde_json::Value,
    cluster_by: serde_json::Value,
    transient: Option<bool>,
}

#[derive(Deserialize)]
struct DbtColumn {
    data_type: Option<String>,
}

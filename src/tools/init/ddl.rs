//! Reads a table's definition from the output of Snowflake's `GET_DDL`, by its tokens.
//!
//! The parser of `sqlparser` 0.64 cannot do it, even a statement at a time. It refuses these forms:
//!
//! - a key that is printed as `cluster by LINEAR(...)`;
//! - a virtual column, as in `NET NUMBER(12,2) AS (AMOUNT * 0.8)`;
//! - a dynamic table's list of columns with no types;
//! - an Iceberg table with `ICEBERG_VERSION` or `CATALOG_TABLE_NAME`, or with no `BASE_LOCATION`;
//! - hybrid and event tables, and an external table's `PARTITION BY`;
//! - `WITH JOIN POLICY`, and an aggregation policy's `ENTITY KEY`;
//! - an `ALTER TABLE` that sets a tag or a masking policy, or that adds a row access policy or
//!   search optimization on some columns;
//! - a schema's `WITH TAG`, and the procedures that the dump of a whole schema holds.

use std::path::Path;

use sqlparser::tokenizer::Token;

use super::declared::{Declared, DeclaredColumn};
use super::tokens::{
    is_any_word, is_word, relations, starts_with, table_at_start, tokenize, visible,
};
use super::worksheet::cell_starting;
use crate::Result;
use crate::expr::sql::Identifier;
use crate::input::{TableName, fault, read_text};
use crate::spec::TableKind;

/// The most words from CREATE or ALTER to the kind of object, as in `create or replace transient
/// dynamic iceberg table`.
const LONGEST_OPENING: usize = 8;
/// After these words, `policy` is the name of a column or a table.
const BEFORE_NAMES: [&str; 9] = [
    "references",
    "column",
    "add",
    "drop",
    "alter",
    "modify",
    "default",
    "constraint",
    "to",
];
/// After these words, a bracket holds something other than the columns.
const BEFORE_LISTS: [&str; 6] = ["by", "on", "tag", "key", "where", "contact"];
/// An item of the column list that starts with one of these words is not a column.
const CONSTRAINTS: [&str; 6] = [
    "constraint",
    "primary",
    "foreign",
    "unique",
    "check",
    "index",
];
/// The features that only the Enterprise edition has.
const ENTERPRISE_FEATURES: [Feature; 3] = [
    Feature {
        words: ["masking", "policy"],
        description: "a masking policy",
    },
    Feature {
        words: ["access", "policy"],
        description: "a row access policy",
    },
    Feature {
        words: ["search", "optimization"],
        description: "search optimization",
    },
];

/// Something that a table can have, with the two words that show it in DDL.
struct Feature {
    words: [&'static str; 2],
    description: &'static str,
}

/// A table that a statement creates.
struct CreatedTable {
    name: TableName,
    definition: Declared,
}

/// A view, with the tables and views that its query names.
struct View<'a> {
    name: &'a TableName,
    sources: Vec<TableName>,
}

/// A CREATE or an ALTER.
struct Statement {
    /// Its words from the verb to the kind of object, as in `create transient table`.
    opening: Vec<Token>,
    name: TableName,
    /// What follows the name, with its spaces.
    body: Vec<Token>,
}

/// A token, or an opening bracket with what is inside it.
struct Piece<'a> {
    token: &'a Token,
    /// The tokens between the brackets. It is empty for any other token.
    inside: &'a [Token],
}

/// Reads the definition of the `wanted` table, or of the only one, from a file of DDL.
pub fn read(path: &Path, wanted: Option<&TableName>) -> Result<Declared> {
    let text = read_text(path)?;
    let mut statements = statements_of(&text, path);
    // A worksheet's download has the whole DDL in one cell.
    let has_table = statements
        .as_ref()
        .is_ok_and(|found| found.iter().any(Statement::creates_table));
    if !has_table && let Some(cell) = cell_starting(&text, "create") {
        statements = statements_of(&cell, path);
    }
    let statements = statements?;

    let tables = tables_in(&statements);
    if tables.is_empty() {
        let cause = "it has no CREATE TABLE with columns; save the output of select get_ddl('table', 'NAME')";
        return Err(fault(path, cause));
    }

    let names = tables.iter().map(|table| &table.name);
    let chosen = TableName::choose(wanted, names, path)?.clone();

    // If the table is created more than once, the last definition stands.
    let created = tables.into_iter().rfind(|table| table.name == chosen);
    let mut table = created.expect("it was chosen from these").definition;
    table.views = views_over(&chosen, &statements);
    table.has_policies |= statements.iter().any(Statement::tags_every_table);
    if table.retention_days.is_some_and(|days| days > 1) {
        table.enterprise_feature = Some("retention of over a day");
    }
    Ok(table)
}

/// Lists each table that is created, as the later statements leave it.
fn tables_in(statements: &[Statement]) -> Vec<CreatedTable> {
    let mut tables: Vec<CreatedTable> = Vec::new();
    for statement in statements {
        if statement.creates_table() {
            if let Some(definition) = statement.table() {
                let name = statement.name.clone();
                tables.push(CreatedTable { name, definition });
            }
        } else if statement.is("alter", "table") {
            let altered = tables
                .iter_mut()
                .rfind(|table| table.name.may_be(&statement.name));
            if let Some(table) = altered {
                statement.alter(&mut table.definition);
            }
        }
    }
    tables
}

/// Lists the CREATE and ALTER statements of tables, views, schemas and databases in `text`.
fn statements_of(text: &str, path: &Path) -> Result<Vec<Statement>> {
    // GET_DDL prints #UNKNOWN_POLICY for one that the role cannot see, and `#` would start a
    // comment.
    let tokens = tokenize(&text.replace("#UNKNOWN_", "UNKNOWN_")).map_err(|error| {
        fault(
            path,
            format!("line {}: {}", error.location.line, error.message),
        )
    })?;
    Ok(tokens
        .split(|token| *token == Token::SemiColon)
        .filter_map(Statement::read)
        .collect())
}

/// Lists the views that read the table, directly or through each other.
fn views_over(table: &TableName, statements: &[Statement]) -> Vec<TableName> {
    // A materialized view has its own rows.
    let views = statements
        .iter()
        .filter(|statement| statement.is("create", "view") && !statement.says("materialized"));
    let mut unreached: Vec<View> = views
        .map(|statement| View {
            name: &statement.name,
            sources: relations(&visible(&statement.body)),
        })
        .collect();

    // Each name that is reached brings in the views that read it.
    let mut reached = vec![table.clone()];
    let mut next = 0;
    while let Some(source) = reached.get(next).cloned() {
        let reads_source = |view: &mut View| view.sources.iter().any(|name| name.may_be(&source));
        let readers = unreached.extract_if(.., reads_source);
        reached.extend(readers.map(|view| view.name.clone()));
        next += 1;
    }

    // The first is the table itself.
    reached.split_off(1)
}

impl Statement {
    /// Reads the tokens between two semicolons, or returns `None` if they are any other statement.
    fn read(tokens: &[Token]) -> Option<Self> {
        // `words` leaves out spaces and comments, and `places` says where each word is in `tokens`.
        let words = visible(tokens);
        let places: Vec<usize> = (0..tokens.len())
            .filter(|&at| !matches!(tokens[at], Token::Whitespace(_)))
            .collect();

        let verb_at = words
            .iter()
            .position(|token| is_any_word(token, &["create", "alter"]))?;
        let is_object =
            |token: &Token| is_any_word(token, &["table", "view", "schema", "database"]);
        let mut from_verb = words[verb_at..].iter().take(LONGEST_OPENING);
        let object_at = verb_at + from_verb.position(is_object)?;

        let mut name_at = object_at + 1;
        for condition in [&["if", "not", "exists"][..], &["if", "exists"]] {
            if starts_with(&words[name_at..], condition) {
                name_at += condition.len();
            }
        }
        let (name, name_words) = table_at_start(&words[name_at..])?;
        let end_of_name = places[name_at + name_words - 1];

        Some(Self {
            opening: words[verb_at..=object_at].to_vec(),
            name,
            body: tokens[end_of_name + 1..].to_vec(),
        })
    }

    /// Whether its opening has this word.
    fn says(&self, word: &str) -> bool {
        self.opening.iter().any(|token| is_word(token, word))
    }

    /// Whether it does this to this kind of object, as in `is("alter", "table")`.
    fn is(&self, verb: &str, object: &str) -> bool {
        is_word(&self.opening[0], verb) && self.says(object)
    }

    fn creates_table(&self) -> bool {
        self.is("create", "table")
    }

    /// Whether it tags a schema or a database, whose tables inherit the tag.
    fn tags_every_table(&self) -> bool {
        (self.says("schema") || self.says("database")) && has_tag(&visible(&self.body))
    }

    /// Gives the table that this CREATE TABLE defines, or `None` for a standard one that lists no
    /// columns.
    fn table(&self) -> Option<Declared> {
        // What follows AS is a query, whose brackets and words say nothing of the table.
        let mut pieces = pieces(&self.body);
        let query = pieces.iter().position(|piece| is_word(piece.token, "as"));
        pieces.truncate(query.unwrap_or(pieces.len()));

        let mut table = Declared {
            name: Some(self.name.clone()),
            has_ddl: true,
            kind: self.kind(&pieces),
            transient: self.says("transient"),
            columns: column_list(&pieces).map(columns_in).unwrap_or_default(),
            ..Declared::default()
        };
        // An external table also has VALUE, which its DDL leaves out.
        table.is_complete = !table.columns.is_empty() && !self.says("external");
        read_options(&pieces, &mut table);
        read_features(&visible(&self.body), &mut table);

        // The other kinds may take their columns from a query, a catalog or Snowflake itself.
        (table.is_complete || table.kind != TableKind::Standard).then_some(table)
    }

    /// Tells what kind of table this creates, given the `pieces` of its body. An Iceberg table that
    /// another catalog manages counts as external.
    fn kind(&self, pieces: &[Piece]) -> TableKind {
        let catalog = option(pieces, "catalog").map(ToString::to_string);
        let is_in_other_catalog = catalog
            .is_some_and(|name| !name.trim_matches('\'').eq_ignore_ascii_case("snowflake"))
            || option(pieces, "catalog_table_name").is_some()
            || option(pieces, "metadata_file_path").is_some();

        if self.says("dynamic") {
            TableKind::Dynamic
        } else if self.says("external") || is_in_other_catalog {
            TableKind::External
        } else if self.says("iceberg") {
            TableKind::Iceberg
        } else if self.says("hybrid") {
            TableKind::Hybrid
        } else if self.says("event") {
            TableKind::Event
        } else {
            TableKind::Standard
        }
    }

    /// Applies this ALTER TABLE to the table's definition.
    fn alter(&self, table: &mut Declared) {
        let words = visible(&self.body);
        let pieces = pieces(&self.body);
        read_options(&pieces, table);
        read_features(&words, table);

        if starts_with(&words, &["drop", "clustering", "key"]) {
            table.cluster_by = None;
        }
        if starts_with(&words, &["add", "column"]) {
            let has_condition = starts_with(&words[2..], &["if", "not", "exists"]);
            let opening_words = if has_condition { 5 } else { 2 };
            table.columns.extend(columns_in(&words[opening_words..]));
        }
    }
}

/// Splits tokens into pieces, so that each outermost bracket is one. Spaces are left out.
fn pieces(mut tokens: &[Token]) -> Vec<Piece<'_>> {
    let mut found = Vec::new();
    while let Some(token) = tokens.first() {
        let last = end_of_piece(tokens);
        if !matches!(token, Token::Whitespace(_)) {
            found.push(Piece {
                token,
                inside: &tokens[1..last.max(1)],
            });
        }
        tokens = &tokens[last + 1..];
    }
    found
}

/// Gives the index of the last token of the piece that `tokens` start with. A bracket that is never
/// closed takes them all.
fn end_of_piece(tokens: &[Token]) -> usize {
    let mut open_brackets = 0;
    for (at, token) in tokens.iter().enumerate() {
        match token {
            Token::LParen => open_brackets += 1,
            Token::RParen => open_brackets -= 1,
            _ => {}
        }
        if open_brackets <= 0 {
            return at;
        }
    }
    tokens.len() - 1
}

/// Gives the SQL of some tokens, with a space for each comment.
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

/// Finds the value in `name = value`.
fn option<'a>(pieces: &[Piece<'a>], name: &str) -> Option<&'a Token> {
    let is_it = |three: &&[Piece]| is_word(three[0].token, name) && *three[1].token == Token::Eq;
    pieces.windows(3).find(is_it).map(|three| three[2].token)
}

/// Reads the clustering key and the days of Time Travel into `table`.
fn read_options(pieces: &[Piece], table: &mut Declared) {
    let is_key = |pair: &[Piece]| is_word(pair[0].token, "cluster") && is_word(pair[1].token, "by");
    if let Some(at) = pieces.windows(2).position(is_key) {
        let key = pieces[at..]
            .iter()
            .find(|piece| *piece.token == Token::LParen);
        table.cluster_by = key.map(|key| text_of(key.inside));
    }
    if let Some(Token::Number(days, _)) = option(pieces, "data_retention_time_in_days") {
        table.retention_days = days.parse().ok();
    }
}

/// Notes policies, tags and search optimization, on the table or on any column. One that a later
/// statement removes still counts, since that only stops the advice from overwriting the table.
fn read_features(words: &[Token], table: &mut Declared) {
    table.has_policies |= has_tag(words);
    for pair in words.windows(2) {
        // Any other word before `policy` is taken for a kind of policy, so that new kinds count too.
        let is_kind = matches!(pair[0], Token::Word(_)) && !is_any_word(&pair[0], &BEFORE_NAMES);
        table.has_policies |= is_kind && is_word(&pair[1], "policy");

        for feature in &ENTERPRISE_FEATURES {
            if starts_with(pair, &feature.words) {
                table.enterprise_feature = Some(feature.description);
            }
        }
    }
}

/// Whether these words attach a tag, as `SET TAG` or `TAG (...)` does.
fn has_tag(words: &[Token]) -> bool {
    words.windows(2).any(|pair| {
        starts_with(pair, &["set", "tag"]) || (is_word(&pair[0], "tag") && pair[1] == Token::LParen)
    })
}

/// Finds the list of columns: it is inside the first bracket that belongs to no clause.
fn column_list<'a>(pieces: &[Piece<'a>]) -> Option<&'a [Token]> {
    let is_owned = |at: usize| {
        let before = pieces[..at].last().map(|piece| piece.token);
        before.is_some_and(|token| {
            *token == Token::Eq || is_word(token, "linear") || is_any_word(token, &BEFORE_LISTS)
        })
    };
    let at = (0..pieces.len()).find(|&at| *pieces[at].token == Token::LParen && !is_owned(at))?;
    Some(pieces[at].inside)
}

/// Reads the columns in a list of definitions that commas separate.
fn columns_in(list: &[Token]) -> Vec<DeclaredColumn> {
    pieces(list)
        .split(|piece| *piece.token == Token::Comma)
        .filter_map(column)
        .collect()
}

/// Reads one item of a column list, or returns `None` if it is a constraint.
fn column(definition: &[Piece]) -> Option<DeclaredColumn> {
    let (first, rest) = definition.split_first()?;
    let Token::Word(name) = first.token else {
        return None;
    };

    let sql_type = match rest {
        [name, size, ..] if *size.token == Token::LParen => {
            format!("{}({})", name.token, text_of(size.inside))
        }
        [name, ..] => name.token.to_string(),
        [] => String::new(),
    };
    let mut column = DeclaredColumn::new(Identifier::of_word(name), &sql_type);

    // INDEX may also be the name of a column, which then has a type or nothing after it.
    let is_column_named_index =
        is_word(first.token, "index") && (column.kind.is_some() || rest.len() < 2);
    if is_any_word(first.token, &CONSTRAINTS) && !is_column_named_index {
        return None;
    }

    // A virtual column is computed `AS` an expression. `AS IDENTITY` only numbers the rows.
    column.is_virtual = rest
        .windows(2)
        .any(|pair| is_word(pair[0].token, "as") && !is_word(pair[1].token, "identity"));
    Some(column)
}

//! Keeps users' text inert in SQL, in comments and in Jinja.

use crate::expr::sql::{Datum, QualifiedName};

/// Comments are wrapped at this many characters.
const COMMENT_WIDTH: usize = 100;

pub fn literal(text: &str) -> String {
    Datum::Text(text.to_owned()).to_sql()
}

/// The text of a scripting block as one string: between dollar signs, unless a name has those.
pub fn block_literal(block: &str) -> String {
    if block.contains("$$") {
        literal(block)
    } else {
        format!("$$\n{block}\n$$")
    }
}

/// A test that finds an object in a view of `ACCOUNT_USAGE`, by as much of its name as is known.
/// `columns` are those of its own name, its schema's and its database's.
pub fn is_named(name: &QualifiedName, columns: [&str; 3]) -> String {
    let tests: Vec<String> = (columns.iter().zip(name.parts().iter().rev()))
        .map(|(column, part)| format!("{column} = {}", literal(&part.stored())))
        .collect();
    tests.join(" AND ")
}

/// Sentences as a comment. Every line break in them is ours, so no text can end it.
pub fn note(text: &str) -> String {
    let mut lines = vec!["--".to_owned()];
    for word in one_line(text).split_whitespace() {
        let line = lines.last_mut().expect("there is always a line");
        if line.len() > "--".len() && line.len() + word.len() >= COMMENT_WIDTH {
            lines.push(format!("-- {word}"));
        } else {
            *line += &format!(" {word}");
        }
    }
    lines.join("\n")
}

/// A comment that introduces some SQL, and that SQL as an indented comment for the reader to place.
pub fn example(introduction: &str, sql: &str) -> String {
    format!("{}\n--   {}", note(introduction), one_line(sql))
}

fn one_line(text: &str) -> String {
    text.replace(
        |letter: char| letter.is_whitespace() || letter.is_control(),
        " ",
    )
}

/// A Jinja string. JSON's escapes are Jinja's too.
pub fn jinja_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// SQL that Jinja will render as it stands.
pub fn inert(sql: &str) -> String {
    sql.replace('{', "{{ '{' }}")
}

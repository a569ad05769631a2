//! A scenario's text, in which every value says where it came from.

use std::fmt::Display;

/// A comment that would pass this column goes above its line.
const WIDTH: usize = 110;

#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    Measured,
    Assumed,
}

#[derive(Clone, Default)]
pub struct Page {
    pub text: String,
    pub measured: usize,
    pub assumed: usize,
}

/// A TOML string in double quotes, where SQL's own quotes need no escapes.
pub fn text(value: &str) -> String {
    serde_json::Value::from(value)
        .to_string()
        .replace('\u{7f}', "\\u007f")
}

/// A TOML string that holds a name, in single quotes if that spares its own quotes an escape.
pub fn name_text(name: &str) -> String {
    let can_be_literal = !name.contains(|letter: char| letter == '\'' || letter.is_control());
    if name.contains('"') && can_be_literal {
        format!("'{name}'")
    } else {
        text(name)
    }
}

pub fn key(name: &str) -> String {
    let is_bare = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_bare && !name.is_empty() {
        name.to_owned()
    } else {
        name_text(name)
    }
}

impl Page {
    /// Users' text cannot end the comment.
    pub fn comment(&mut self, comment: &str) {
        self.text += &format!("# {}\n", comment.replace(char::is_control, " "));
    }

    pub fn append(&mut self, other: &Self) {
        self.text += &other.text;
        self.measured += other.measured;
        self.assumed += other.assumed;
    }

    pub fn section(&mut self, header: &str) {
        self.text += &format!("\n{header}\n");
    }

    pub fn name(&mut self, name: &str) {
        self.text += &format!("name = {}\n", name_text(name));
    }

    pub fn set(&mut self, key: &str, value: impl Display, basis: Basis, why: &str) {
        let (count, word) = match basis {
            Basis::Measured => (&mut self.measured, "measured"),
            Basis::Assumed => (&mut self.assumed, "assumed"),
        };
        *count += 1;
        let (line, comment) = (format!("{key} = {value}"), format!("{word}: {why}"));
        if line.len().max(36) + comment.len() + 4 > WIDTH {
            self.comment(&comment);
            self.text += &(line + "\n");
        } else {
            self.text += &format!("{line:36}  ");
            self.comment(&comment);
        }
    }
}

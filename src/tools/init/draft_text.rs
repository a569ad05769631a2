//! The TOML of a drafted scenario, in which a comment says where each value came from.

use std::fmt::Display;

/// A comment that would pass this column goes above its line.
const WIDTH: usize = 110;
/// A shorter line is padded to this width, so that the comments line up.
const SETTING_WIDTH: usize = 36;
/// The two spaces before a comment on the same line, and its `# `.
const COMMENT_MARGIN: usize = 4;

/// Whether a value was measured in the user's files, or is a guess that they should check.
#[derive(Clone, Copy, PartialEq)]
pub enum Basis {
    Measured,
    Assumed,
}

/// Some lines of a draft, with how many of their values were measured and how many assumed.
#[derive(Clone, Default)]
pub struct DraftText {
    pub text: String,
    pub measured: usize,
    pub assumed: usize,
}

/// Writes a TOML string in double quotes, where SQL's own quotes need no escapes.
pub fn toml_string(value: &str) -> String {
    // TOML escapes what JSON does, and also the character DEL.
    let json = serde_json::Value::from(value).to_string();
    json.replace('\u{7f}', "\\u007f")
}

/// Writes a SQL name as a TOML string, in single quotes if that spares its own quotes an escape.
pub fn toml_name(name: &str) -> String {
    let can_be_literal = !name.contains(|letter: char| letter == '\'' || letter.is_control());
    if name.contains('"') && can_be_literal {
        format!("'{name}'")
    } else {
        toml_string(name)
    }
}

/// Writes a SQL name as a TOML key, which is quoted only if it has to be.
pub fn toml_key(name: &str) -> String {
    let is_bare = name
        .chars()
        .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    if is_bare && !name.is_empty() {
        name.to_owned()
    } else {
        toml_name(name)
    }
}

impl DraftText {
    /// Adds a comment. Line breaks become spaces, so that a user's text cannot end it.
    pub fn comment(&mut self, comment: &str) {
        self.text += &format!("# {}\n", comment.replace(char::is_control, " "));
    }

    pub fn append(&mut self, other: &Self) {
        self.text += &other.text;
        self.measured += other.measured;
        self.assumed += other.assumed;
    }

    /// Starts a section, whose `header` has its brackets.
    pub fn section(&mut self, header: &str) {
        self.text += &format!("\n{header}\n");
    }

    /// Adds the section's `name`, which is the one value that is neither measured nor assumed.
    pub fn name(&mut self, name: &str) {
        self.text += &format!("name = {}\n", toml_name(name));
    }

    /// Adds `key = value`, both already in TOML, with a comment that gives the basis and `why`.
    pub fn set(&mut self, key: &str, value: impl Display, basis: Basis, why: &str) {
        let comment = match basis {
            Basis::Measured => {
                self.measured += 1;
                format!("measured: {why}")
            }
            Basis::Assumed => {
                self.assumed += 1;
                format!("assumed: {why}")
            }
        };

        let setting = format!("{key} = {value}");
        if setting.len().max(SETTING_WIDTH) + COMMENT_MARGIN + comment.len() > WIDTH {
            self.comment(&comment);
            self.text += &format!("{setting}\n");
        } else {
            self.text += &format!("{setting:SETTING_WIDTH$}  ");
            self.comment(&comment);
        }
    }
}

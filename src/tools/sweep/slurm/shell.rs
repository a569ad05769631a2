//! Runs Slurm's programs, and spells commands as a POSIX shell reads them.

use std::process::{Command, Stdio};

use crate::{Error, Result};

/// Besides letters and digits, these mean nothing special to a shell inside an argument.
const PLAIN_PUNCTUATION: &str = "-_=/.,:%@";

/// Spells a word so that a shell reads it unchanged. It gets quotes only if it needs them.
pub fn quoted(word: &str) -> String {
    let is_plain =
        |letter: char| letter.is_ascii_alphanumeric() || PLAIN_PUNCTUATION.contains(letter);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else {
        // Nothing escapes a quote inside quotes, so they close before it and open again after it.
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// Joins words into a line that a shell splits back into the same words.
pub fn command_line(words: &[String]) -> String {
    let quoted_words: Vec<String> = words.iter().map(|word| quoted(word)).collect();
    quoted_words.join(" ")
}

/// Runs a program, and gives what it printed. What it says of a failure goes straight to the user.
pub fn call(program: &str, arguments: &[String]) -> Result<String> {
    let output = Command::new(program)
        .args(arguments)
        .stderr(Stdio::inherit())
        .output()
        .map_err(|cause| {
            Error::Refused(format!(
                "cannot run {program}: {cause}. Without Slurm, use --shard I/N"
            ))
        })?;

    if !output.status.success() {
        let arguments = command_line(arguments);
        return Err(Error::Sweep(format!("this failed: {program} {arguments}")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_shell_reads_quoted_words_as_they_were() {
        let words = [
            "",
            "a b",
            "it's",
            "$(exit 1)`x`",
            "\"\\",
            "*",
            "~",
            "a\n#SBATCH",
        ]
        .map(String::from);

        let script = format!("printf '[%s]' {}", command_line(&words));
        let printed = call("sh", &["-c".into(), script]).unwrap();

        assert_eq!(printed, words.map(|word| format!("[{word}]")).concat());
    }
}

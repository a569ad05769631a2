//! Finds the Parquet files under a folder, and refuses a folder whose files are not all live.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Files, fault};
use crate::Result;

/// Lists one file, or all those under a folder, by name. `part-2` comes before `part-10`.
pub fn parquet_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }

    let mut found = Vec::new();
    refuse_table_around(path)?;
    collect(path, &mut found)?;
    found.sort_by_cached_key(|path| natural_order(&path.to_string_lossy()));
    Ok(found)
}

/// Adds the Parquet files under a folder to `found`, in no particular order.
fn collect(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    if let Some(format) = table_format(folder) {
        return Err(table_refusal(folder, &format!("it is {format}")));
    }

    for entry in fs::read_dir(folder).map_err(|cause| fault(folder, cause))? {
        let entry = entry.map_err(|cause| fault(folder, cause))?;
        let path = entry.path();
        // Spark, Hive and file managers keep their bookkeeping under such names.
        let is_hidden = entry.file_name().to_string_lossy().starts_with(['.', '_']);
        if is_hidden || !Files::is_parquet(&path) {
            continue;
        }

        if path.is_dir() {
            if path.is_symlink() {
                refuse_table_around(&path)?;
            }
            collect(&path, found)?;
        } else {
            found.push(path);
        }
    }
    Ok(())
}

/// Refuses a folder that lies inside a Delta Lake, Hudi or Iceberg table. Only a table's root is
/// marked, so every folder above this one is looked at.
fn refuse_table_around(folder: &Path) -> Result<()> {
    let resolved = folder
        .canonicalize()
        .map_err(|cause| fault(folder, cause))?;
    for root in resolved.ancestors().skip(1) {
        if let Some(format) = table_format(root) {
            return Err(table_refusal(
                folder,
                &format!("it is inside {}, {format}", root.display()),
            ));
        }
    }
    Ok(())
}

/// Makes the error for a folder that is, or is inside, a table with a log. `finding` says which.
fn table_refusal(folder: &Path, finding: &str) -> crate::Error {
    let cause = format!(
        "{finding}. Such a table keeps files and rows that have been removed from it, and only its \
         log tells them from the live ones. Export the live rows as plain Parquet to a folder \
         outside the table, and name that folder"
    );
    fault(folder, cause)
}

/// Names the kind of table that has its root in this folder, if any has.
fn table_format(folder: &Path) -> Option<&'static str> {
    if folder.join("_delta_log").is_dir() {
        return Some("a Delta Lake table");
    }
    if folder.join(".hoodie").is_dir() {
        return Some("a Hudi table");
    }

    let mut metadata = fs::read_dir(folder.join("metadata")).ok()?.flatten();
    metadata
        .any(|entry| is_iceberg_metadata(&entry.file_name()))
        .then_some("an Iceberg table")
}

/// Tells whether a file's name is one that Iceberg gives, since any folder may be called
/// `metadata`. Iceberg's holds numbered versions of the table, such as `v3.metadata.json` or
/// `00003-UUID.metadata.json`, and a `snap-ID.avro` for each snapshot.
fn is_iceberg_metadata(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_numbered = name
        .trim_start_matches('v')
        .starts_with(|first: char| first.is_ascii_digit());
    let is_version = is_numbered && name.trim_end_matches(".gz").ends_with(".metadata.json");
    let is_snapshot = name.starts_with("snap-") && name.ends_with(".avro");
    is_version || is_snapshot
}

/// Pads each number in a name with zeros, so that names sort by their numbers' values.
fn natural_order(name: &str) -> Vec<u8> {
    const PADDED_DIGITS: usize = 24;

    let runs = name
        .as_bytes()
        .chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let mut key = Vec::new();
    for run in runs {
        if run[0].is_ascii_digit() {
            let padding = PADDED_DIGITS.saturating_sub(run.len());
            key.extend(std::iter::repeat_n(b'0', padding));
        }
        key.extend(run);
    }
    key
}

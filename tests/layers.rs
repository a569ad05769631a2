//! Each layer of the library imports only the layers below it. docs/architecture.md describes them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// From the bottom up. The command, in `cli`, is another crate, and so sees only what is public.
const LAYERS: [&str; 14] = [
    "base",
    "expr",
    "engine",
    "checkpoint",
    "input",
    "spec",
    "plan",
    "table",
    "formats",
    "simulate",
    "pricing",
    "output",
    "run",
    "tools",
];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Tests may use any layer, as they drive the code from above.
fn product_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap();
        if stem == "tests" || stem == "fuzz" {
            continue;
        }
        if path.is_dir() {
            files.extend(product_files(&path));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
    files
}

/// A file without its comments, which may link upwards, and without the tests at its end.
fn code_of(path: &Path) -> String {
    let text = std::fs::read_to_string(path).unwrap();
    let lines = text
        .lines()
        .take_while(|line| !["mod tests {", "#[test]"].contains(line));
    let code: Vec<&str> = lines
        .filter(|line| !line.trim_start().starts_with("//"))
        .collect();
    code.join("\n")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

/// The first name of each path that starts at the crate's root: `a` and `B` of `crate::{a::C, B}`.
fn root_names(code: &str) -> Vec<&str> {
    let mut names = Vec::new();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            names.extend(words(path).next());
            continue;
        };
        let (items, _) = group.split_once('}').unwrap();
        assert!(
            !items.contains('{'),
            "write nested imports as one `use` each: {items}"
        );
        names.extend(items.split(',').filter_map(|item| words(item).next()));
    }
    names
}

/// The place of each layer, and of each name that lib.rs exports from one.
fn places() -> HashMap<String, usize> {
    let mut places: HashMap<String, usize> = LAYERS
        .iter()
        .enumerate()
        .map(|(place, layer)| (layer.to_string(), place))
        .collect();
    let root = code_of(&source_folder().join("lib.rs"));
    for export in root.split("pub use ").skip(1) {
        let (path, _) = export.split_once(';').unwrap();
        let place = places[words(path).next().unwrap()];
        let (_, names) = path.rsplit_once("::").unwrap();
        places.extend(words(names).map(|name| (name.to_owned(), place)));
    }
    places.insert("Scenario".to_owned(), places["plan"]);
    places
}

#[test]
fn no_layer_imports_one_above_it() {
    let places = places();
    let mut breaches = Vec::new();
    for (place, layer) in LAYERS.iter().enumerate() {
        let folder = source_folder().join(layer);
        for file in product_files(&folder) {
            let code = code_of(&file);
            for name in root_names(&code)
                .into_iter()
                .filter(|name| places[*name] > place)
            {
                breaches.push(format!("{} imports {name}", file.display()));
            }

            // A path of enough `super`s would reach another layer unseen.
            let depth = file.strip_prefix(&folder).unwrap().components().count();
            let to_root = depth + usize::from(!file.ends_with("mod.rs"));
            if code.contains(&"super::".repeat(to_root)) {
                breaches.push(format!(
                    "{} leaves its layer through `super`",
                    file.display()
                ));
            }
        }
    }
    assert!(breaches.is_empty(), "{}", breaches.join("\n"));
}

#[test]
fn every_folder_is_a_layer() {
    let entries = std::fs::read_dir(source_folder()).unwrap();
    for name in entries.map(|entry| entry.unwrap().file_name()) {
        let name = name.to_str().unwrap();
        assert!(
            LAYERS.contains(&name) || ["cli", "lib.rs", "main.rs"].contains(&name),
            "{name}"
        );
    }
}

#[test]
fn imports_are_found_however_they_are_grouped() {
    let code =
        "use crate::{Error, run::Options};\nuse crate::tools::{a, b};\nlet x = crate::plan::f();";
    assert_eq!(root_names(code), ["Error", "run", "tools", "plan"]);
}

//! Each chart, drawn once as SVG, for the page and for files.

pub mod canvas;
mod money;
mod order;

pub use money::{by_line, net_cost, scans};
pub use order::{depth, histogram, key_ranges};

#[derive(Clone)]
pub struct Chart {
    /// Its file's stem.
    pub name: String,
    pub title: String,
    /// How to read it.
    pub caption: String,
    pub svg: String,
    /// For a slider: each moment in words, and the path to show for it.
    pub frames: Vec<(String, String)>,
}

impl Chart {
    fn new(name: &str, title: &str, caption: &str, svg: String) -> Self {
        let [name, title, caption] = [name, title, caption].map(str::to_owned);
        Self {
            name,
            title,
            caption,
            svg,
            frames: Vec::new(),
        }
    }
}

//! Numbers, sizes and users' text, as they are printed.

use bytesize::ByteSize;

/// Users' text, with nothing that a terminal would obey.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// Three significant digits, or all those before the point.
pub fn figure(value: f64) -> String {
    match value {
        ..0.000_000_5 => "0".to_owned(),
        99.95.. => grouped(value.round() as u64),
        _ => format!(
            "{value:.*}",
            (2.0 - value.log10().floor()).min(6.0) as usize
        ),
    }
}

pub fn percent(share: f64) -> String {
    format!("{}%", figure(100.0 * share))
}

pub fn dollars(value: f64) -> String {
    match value {
        ..=-0.005 => format!("−{}", dollars(-value)),
        ..99.995 => format!("${:.2}", value.abs()),
        _ => format!("${}", figure(value)),
    }
}

/// In binary units, as memory is counted.
pub fn memory_size(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

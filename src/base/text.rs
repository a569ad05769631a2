//! Numbers, sizes, spans of time and users' text, as they are printed.

use bytesize::ByteSize;

/// An amount of dollars under this is printed as zero.
pub const HALF_CENT: f64 = 0.005;

/// Replaces each control character of a user's text, so that a terminal has nothing to obey.
pub fn plain(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Writes a size in decimal units, as storage is billed: `1.5 GB`.
pub fn size(bytes: u64) -> String {
    ByteSize(bytes).display().si().to_string()
}

/// Writes a size in binary units, as memory is counted: `1.5 GiB`.
pub fn memory_size(bytes: u64) -> String {
    ByteSize(bytes).display().iec().to_string()
}

/// Writes a speed in decimal units: `6.4 GB/s`.
pub fn speed(bytes_per_second: f64) -> String {
    format!("{}/s", size(bytes_per_second as u64))
}

/// Writes a count with commas between its thousands.
pub fn grouped(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

/// Rounds to this many digits after the point.
pub fn rounded(value: f64, decimals: u32) -> f64 {
    let scale = 10u64.pow(decimals) as f64;
    (value * scale).round() / scale
}

/// Writes a number that is not negative with three significant digits, or with all those before
/// the point if they are more.
pub fn figure(value: f64) -> String {
    const MOST_DECIMALS: f64 = 6.0;
    const ROUNDS_TO_ZERO: f64 = 0.000_000_5;
    const ROUNDS_TO_A_HUNDRED: f64 = 99.95;

    if value < ROUNDS_TO_ZERO {
        "0".to_owned()
    } else if value >= ROUNDS_TO_A_HUNDRED {
        grouped(value.round() as u64)
    } else {
        let decimals = (2.0 - value.log10().floor()).min(MOST_DECIMALS) as usize;
        format!("{value:.decimals$}")
    }
}

/// Writes a round number briefly, for the axis of a chart: `2.5k` or `40M`.
pub fn abbreviated(value: f64) -> String {
    let suffixes = [(1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")];
    let (scale, suffix) = suffixes
        .into_iter()
        .find(|(scale, _)| value.abs() >= *scale)
        .unwrap_or((1.0, ""));

    // Adding zero turns a negative zero, which would be printed with its sign, into a positive one.
    let number = rounded(value / scale, 6) + 0.0;
    format!("{number}{suffix}")
}

/// Writes a share between 0 and 1 as a percentage.
pub fn percent(share: f64) -> String {
    format!("{}%", figure(100.0 * share))
}

/// Writes an amount of money, with cents if it is under a hundred dollars.
pub fn dollars(value: f64) -> String {
    const ROUNDS_TO_A_HUNDRED: f64 = 99.995;

    if value <= -HALF_CENT {
        format!("−{}", dollars(-value))
    } else if value < ROUNDS_TO_A_HUNDRED {
        format!("${:.2}", value.abs())
    } else {
        format!("${}", figure(value))
    }
}

/// Writes a range of amounts: `$2.00 to $6.00`.
pub fn dollar_range(low: f64, high: f64) -> String {
    format!("{} to {}", dollars(low), dollars(high))
}

/// Turns a span such as `1 days`, which is how a scenario writes it back, into `1 day`. Any other
/// text is left as it is.
pub fn singular_span(text: &str) -> &str {
    match text {
        "1 months" | "1 days" | "1 hours" | "1 minutes" | "1 seconds" => &text[..text.len() - 1],
        _ => text,
    }
}

/// Writes each byte as two lower-case hexadecimal digits.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_gets_short_numbers_and_no_negative_zero() {
        assert_eq!(abbreviated(2500.0), "2.5k");
        assert_eq!(abbreviated(4e7), "40M");
        assert_eq!(abbreviated(0.1 + 0.2), "0.3");
        assert_eq!(abbreviated(-1e-12), "0");
    }

    #[test]
    fn dollars_have_a_sign_and_cents_only_where_those_show() {
        assert_eq!(dollars(-0.004), "$0.00");
        assert_eq!(dollars(-12.5), "−$12.50");
        assert_eq!(dollars(99.996), "$100");
        assert_eq!(dollars(1234.5), "$1,235");
    }

    #[test]
    fn only_a_span_of_one_unit_is_singular() {
        assert_eq!(singular_span("1 days"), "1 day");
        assert_eq!(singular_span("11 days"), "11 days");
    }
}

//! What several tests of the library share.

use serde_json::Value;

/// Asserts that `now` has every value of `then`. It may have more fields.
pub fn assert_keeps(then: &Value, now: &Value, place: &str) {
    match then {
        Value::Object(fields) => {
            for (name, value) in fields {
                assert_keeps(value, &now[name], &format!("{place}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{place}");
            for (index, item) in items.iter().enumerate() {
                assert_keeps(item, &now[index], &format!("{place}.{index}"));
            }
        }
        // Systems' logarithms and powers may differ in their last digit.
        Value::Number(number) if number.is_f64() && now.is_f64() => {
            let then = number.as_f64().unwrap();
            let now = now.as_f64().unwrap();
            assert!(
                (then - now).abs() <= 1e-12 * then.abs(),
                "{place}: {then} is now {now}"
            );
        }
        _ => assert_eq!(then, now, "{place}"),
    }
}

//! Derives docs/scenario.schema.json from the file's types, and keeps it current.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::Spec;
use super::spanned::Spanned;

/// Gives a field type its schema, with the words of its error for a title.
macro_rules! describes {
    ($type:ty, $what:literal, $example:literal) => {
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let mut schema = $crate::spec::schema::shape(stringify!($type));
                schema.insert("title".into(), format!("{}: {}", $what, $example).into());
                schema
            }
        }
    };
}
pub(super) use describes;

/// Gives the schema of the field type with this name. It does not check spellings, as the reader
/// has better messages for them.
pub fn shape(name: &str) -> Schema {
    let scalar = json!({ "type": ["string", "number"] });
    let offers =
        |words: &[&str]| json_schema!({ "anyOf": [{ "enum": words }, { "type": "string" }] });
    let table = |fields: &[&str]| {
        let properties: serde_json::Map<String, Value> = fields
            .iter()
            .map(|&field| (field.into(), scalar.clone()))
            .collect();
        json_schema!({
            "type": ["string", "number", "object"],
            "properties": properties,
            "required": fields,
            "additionalProperties": false
        })
    };

    match name {
        "Text" => json_schema!({ "type": ["string", "number", "boolean"] }),
        "KeyText" => json_schema!({ "type": ["string", "array"], "items": { "type": "string" } }),
        "Estimate" => table(&["low", "mid", "high"]),
        "Param" => {
            let mut param = table(&["draw", "count"]);
            param.insert("required".into(), json!(["draw"]));
            param
        }
        "Service" => offers(&["optima", "classic"]),
        "Arrival" => offers(&["ordered", "shuffled"]),
        "Edition" => offers(&["standard", "enterprise", "business critical", "vps"]),
        "TableKind" => offers(&[
            "standard", "dynamic", "iceberg", "event", "hybrid", "external",
        ]),
        "Materialization" => offers(&["table", "incremental"]),
        "Loader" => offers(&["insert", "copy", "snowpipe"]),
        "MinSaving" => {
            let mut limits = table(&["share", "dollars"]);
            limits.remove("required");
            limits
        }
        "WarehouseSize" => offers(&super::settings::SIZES),
        _ => scalar.try_into().unwrap(),
    }
}

impl<T: JsonSchema> JsonSchema for Spanned<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

/// Removes nulls and the defaults of whole sections. TOML has no null, and a section's defaults stand at its fields.
fn without_nulls(schema: &mut Schema) {
    let is_null = |choice: &Value| choice == "null" || choice["type"] == "null";
    for keyword in ["type", "anyOf"] {
        if let Some(Value::Array(choices)) = schema.get_mut(keyword) {
            choices.retain(|choice| !is_null(choice));
        }
    }

    if let Some(Value::Null | Value::Object(_) | Value::Array(_)) = schema.get("default") {
        schema.remove("default");
    }
}

#[test]
fn the_published_schema_is_current() {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(without_nulls));
    settings.inline_subschemas = true;
    let mut schema = settings.into_generator().into_root_schema_for::<Spec>();
    schema.insert("title".into(), "A clustersim scenario".into());
    let derived = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    if std::env::var_os("CLUSTERSIM_WRITE_SCHEMA").is_some() {
        std::fs::write("docs/scenario.schema.json", derived).unwrap();
    } else {
        assert!(
            derived == crate::tools::init::SCHEMA,
            "run this test with CLUSTERSIM_WRITE_SCHEMA=1"
        );
    }
}

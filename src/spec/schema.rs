//! Derives docs/scenario.schema.json from the file's types, and keeps it current.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

use super::Spec;
use super::spanned::Spanned;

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

/// Spellings are left to the reader, which has better messages for them.
pub fn shape(name: &str) -> Schema {
    let scalar = json!({ "type": ["string", "number"] });
    let offers =
        |words: &[&str]| json_schema!({ "anyOf": [{ "enum": words }, { "type": "string" }] });
    let table = |fields: &[&str]| {
        let properties =
            serde_json::Map::from_iter(fields.iter().map(|&field| (field.into(), scalar.clone())));
        json_schema!({ "type": ["string", "number", "object"], "properties": properties, "required": fields, "additionalProperties": false })
    };
    match name {
        "Text" => json_schema!({ "type": ["string", "number", "boolean"] }),
        "KeyText" => json_schema!({ "type": ["string", "array"], "items": { "type": "string" } }),
        "Estimate" => table(&["low", "mid", "high"]),
        "Param" => table(&["draw", "count"]),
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

/// TOML has no null, and a section's defaults stand at its fields.
fn without_nulls(schema: &mut Schema) {
    let is_null = |own: &Value| own == "null" || own["type"] == "null";
    for choices in ["type", "anyOf"] {
        schema
            .get_mut(choices)
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|all| all.retain(|own| !is_null(own)));
    }
    if schema
        .get("default")
        .is_some_and(|own| own.is_null() || own.is_object() || own.is_array())
    {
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

//! Checks a value against a JSON Schema, in words that say what to change.

use anyhow::{Result, anyhow};
use boon::{Compiler, ErrorKind, InstanceToken, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;

use super::spec::{Keys, suggest};

const URL: &str = "sangam:///schema";

/// Every way in which `value` breaks `schema`. A key that the schema doesn't list is one, unless the
/// schema allows others in so many words.
pub fn violations(schema: &Value, value: &Value) -> Result<Vec<(Keys, String)>> {
    let mut schema = schema.clone();
    close(&mut schema);
    let (mut compiler, mut schemas) = (Compiler::new(), Schemas::new());
    // A plugin's schema must not make the host read files.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let invalid = |error| anyhow!("its schema is invalid: {error}");
    compiler.add_resource(URL, schema.clone()).map_err(invalid)?;
    let index = compiler.compile(URL, &mut schemas).map_err(invalid)?;
    Ok(schemas
        .validate(value, index)
        .err()
        .map(|error| explain(&error, &schema, value))
        .unwrap_or_default())
}

fn close(schema: &mut Value) {
    let Some(object) = schema.as_object_mut() else { return };
    let composed = ["allOf", "anyOf", "oneOf", "$ref"].iter().any(|key| object.contains_key(*key));
    if object.get("type").is_some_and(|kind| kind == "object") && !composed {
        object.entry("additionalProperties").or_insert(false.into());
    }
    for key in ["properties", "$defs"] {
        object
            .get_mut(key)
            .and_then(Value::as_object_mut)
            .into_iter()
            .flat_map(|children| children.values_mut())
            .for_each(close);
    }
}

fn explain(error: &ValidationError, schema: &Value, root: &Value) -> Vec<(Keys, String)> {
    let key = |token: &InstanceToken| match token {
        InstanceToken::Prop(key) => key.to_string(),
        InstanceToken::Item(index) => index.to_string(),
    };
    let keys: Keys = error.instance_location.tokens.iter().map(key).collect();
    let given =
        || root.pointer(&error.instance_location.to_string()).map(plain).unwrap_or_default();
    let not_among = |choices: Vec<String>| {
        vec![(
            keys.clone(),
            format!(
                "`{}` is not allowed; {}",
                given(),
                suggest(&given(), choices.iter().map(String::as_str))
            ),
        )]
    };
    match &error.kind {
        ErrorKind::AdditionalProperties { got } => {
            let own = error
                .schema_url
                .split_once('#')
                .and_then(|(_, pointer)| schema.pointer(&pointer.replace("%24", "$")));
            let known = || {
                own.and_then(|own| own["properties"].as_object())
                    .into_iter()
                    .flat_map(|known| known.keys().map(String::as_str))
            };
            got.iter()
                .map(|key| {
                    (
                        [keys.clone(), vec![key.to_string()]].concat(),
                        format!("unknown key; {}", suggest(key, known())),
                    )
                })
                .collect()
        }
        ErrorKind::Required { want } => {
            want.iter().map(|key| (keys.clone(), format!("`{key}` is missing; add it"))).collect()
        }
        ErrorKind::Enum { want } => not_among(want.iter().map(plain).collect()),
        ErrorKind::AnyOf | ErrorKind::OneOf(None) => {
            let choices = error.causes.iter().flat_map(|cause| match cause.kind {
                ErrorKind::Const { want } => vec![plain(want)],
                ErrorKind::Enum { want } => want.iter().map(plain).collect(),
                _ => Vec::new(),
            });
            let choices: Vec<String> = choices.collect();
            if !choices.is_empty() {
                return not_among(choices);
            }
            // The alternative that the user meant is one whose type fits.
            let meant = error.causes.iter().find(|cause| !is_wrong_type(cause, keys.len()));
            meant
                .or(error.causes.first())
                .map(|cause| explain(cause, schema, root))
                .unwrap_or_default()
        }
        _ if !error.causes.is_empty() => {
            error.causes.iter().flat_map(|cause| explain(cause, schema, root)).collect()
        }
        kind => vec![(keys, kind.to_string())],
    }
}

fn is_wrong_type(error: &ValidationError, depth: usize) -> bool {
    error.instance_location.tokens.len() == depth
        && (matches!(error.kind, ErrorKind::Type { .. })
            || (!error.causes.is_empty()
                && error.causes.iter().all(|cause| is_wrong_type(cause, depth))))
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

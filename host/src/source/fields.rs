//! Gives a record's keys the names that Sangam knows.

use std::collections::BTreeMap;

use sangam_sdk::Meta;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// For each key, where it is found. A dot leads into an object, and letter case makes no difference.
#[derive(Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Fields(BTreeMap<String, String>);

impl Fields {
    /// Whether a column of this name holds a page's content.
    pub fn is_content(&self, column: &str) -> bool {
        let given = Vec::from_iter(
            ["text", "html"].iter().filter_map(|key| self.0.get(*key)).map(String::as_str),
        );
        let names = if given.is_empty() { &["text", "html"][..] } else { &given };
        names.iter().any(|name| same(name, column))
    }

    /// What is no JSON object stays as it is, for its reader to refuse.
    pub fn rename(&self, json: Vec<u8>) -> Vec<u8> {
        let parse =
            || serde_json::from_str::<Meta>(super::decode::trim(str::from_utf8(&json).ok()?)).ok();
        let Some(mut record) = (!self.0.is_empty()).then(parse).flatten() else { return json };
        let found = Vec::from_iter(
            self.0.iter().filter_map(|(key, from)| Some((key, take(&mut record, from)?))),
        );
        for (key, value) in found {
            // What had the name keeps its value under another.
            if let Some(other) = take(&mut record, key) {
                record.insert(format!("source_{key}"), other);
            }
            record.insert(key.clone(), value);
        }
        Value::Object(record).to_string().into_bytes()
    }
}

fn take(object: &mut Meta, path: &str) -> Option<Value> {
    let key = |name: &str| object.keys().find(|key| same(key, name)).cloned();
    match (key(path), path.split_once('.')) {
        (Some(key), _) => object.shift_remove(&key),
        (None, Some((outer, inner))) => {
            let outer = key(outer)?;
            take(object[&outer].as_object_mut()?, inner)
        }
        (None, None) => None,
    }
}

fn same(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

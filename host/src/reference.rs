//! A schema's keys in words, for `sangam plugin list` and for `docs/reference.md`.

use sangam_sandbox::Manifest;
use serde_json::Value;

pub struct Key<'a> {
    pub name: &'a str,
    pub values: String,
    /// "required", its default, or nothing.
    pub unset: String,
    pub about: String,
}

/// Of `table`, which is `root` or one of its definitions.
pub fn keys<'a>(table: &'a Value, root: &Value) -> Vec<Key<'a>> {
    let key = |(name, schema): (&'a String, &Value)| {
        let mut required = table["required"].as_array().into_iter().flatten();
        // A float32 is written with the digits of a float64.
        let float = schema["default"].as_f64().filter(|_| schema["format"] == "float");
        let default = float.map_or(schema["default"].to_string(), |own| (own as f32).to_string());
        let unset = match default.as_str() {
            _ if required.any(|own| own == name) => "required".into(),
            "null" | "[]" | "{}" => String::new(),
            default => format!("`{default}`"),
        };
        Key { name, values: values(schema, root, 0).join(" or "), unset, about: about(schema) }
    };
    table["properties"].as_object().into_iter().flatten().map(key).collect()
}

pub fn about(schema: &Value) -> String {
    schema["description"].as_str().unwrap_or_default().replace('\n', " ")
}

/// As in "page or document -> document".
pub fn signature(manifest: &Manifest) -> String {
    let takes = Vec::from_iter(manifest.takes.iter().map(ToString::to_string)).join(" or ");
    format!("{takes} -> {}", manifest.gives.map_or("the same".into(), |kind| kind.to_string()))
}

/// A table with keys of its own goes by its definition's name.
fn values(schema: &Value, root: &Value, depth: usize) -> Vec<String> {
    let inner = |schema| if depth < 8 { values(schema, root, depth + 1) } else { Vec::new() };
    let list = |key: &str| {
        schema.get(key).map(|own| own.as_array().map_or(std::slice::from_ref(own), |all| all))
    };
    if let Some(name) = schema["$ref"].as_str().and_then(|path| path.strip_prefix("#/$defs/")) {
        let named = &root["$defs"][name];
        return if named["properties"].is_object() { vec![name.into()] } else { inner(named) };
    }
    if let Some(choices) = list("anyOf").or(list("oneOf")) {
        // A list of one may be written as its value.
        let is_single = |own: &&Value| choices.iter().any(|other| other["items"] == **own);
        return choices.iter().filter(|own| !is_single(own)).flat_map(inner).collect();
    }
    if let Some(choices) = list("const").or(list("enum")) {
        return choices.iter().filter_map(Value::as_str).map(|own| format!("`{own}`")).collect();
    }
    let of = |holder: &str, key: &str| match schema[key].is_object() {
        true => format!("{holder} of {}", inner(&schema[key]).join(", ")),
        false => holder.into(),
    };
    let name = |kind: &Value| match kind.as_str()? {
        "null" => None,
        "array" => Some(of("list", "items")),
        "object" => Some(of("table", "additionalProperties")),
        plain => Some(plain.into()),
    };
    list("type").map_or(vec!["any".into()], |kinds| kinds.iter().filter_map(name).collect())
}

#[cfg(test)]
mod tests {
    use sangam_sdk::{Document, Example, Page, Pair};
    use schemars::schema_for;

    use super::*;
    use crate::pipeline::config::Pipeline;
    use crate::pipeline::{BUILT_IN, Resources};

    const HEAD: &str = "# Reference\n\nGenerated from the schemas. [Pipelines](pipelines.md) explains the file, and \
        `sangam --help` the commands.\nA list of one may be written as its value.\n";

    fn table(table: &Value, root: &Value) -> String {
        let row = |Key { name, values, unset, about }| {
            format!("| `{name}` | {values} | {unset} | {} |\n", about.replace('|', "\\|"))
        };
        match String::from_iter(keys(table, root).into_iter().map(row)).as_str() {
            "" => String::new(),
            rows => format!("\n| Key | Value | Default | |\n| --- | --- | --- | --- |\n{rows}"),
        }
    }

    fn tables(root: &Value, level: &str) -> String {
        let named = root["$defs"].as_object().into_iter().flatten();
        let named = named.filter(|(_, own)| own["properties"].is_object());
        let named = named.map(|(name, own)| format!("\n{level} {name}\n{}", table(own, root)));
        [table(root, root)].into_iter().chain(named).collect()
    }

    fn assert_current(path: &str, current: &str) {
        let path = format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, current).unwrap();
        }
        let published = std::fs::read_to_string(&path).unwrap();
        assert!(published == current, "{path} is stale; run the tests with UPDATE_SCHEMAS=1");
    }

    #[test]
    fn the_schemas_are_current() {
        for (name, schema) in [
            ("pipeline", schema_for!(Pipeline)),
            ("page", schema_for!(Page)),
            ("document", schema_for!(Document)),
            ("pair", schema_for!(Pair)),
            ("example", schema_for!(Example)),
        ] {
            assert_current(
                &format!("schemas/{name}.schema.json"),
                &format!("{:#}\n", schema.as_value()),
            );
        }
    }

    #[test]
    fn the_reference_is_current() {
        let file = tables(schema_for!(Pipeline).as_value(), "###");
        let mut page = format!("{HEAD}\n## The pipeline file\n{file}\n## Plugins\n");
        let resources = Resources::new().unwrap();
        for (name, _) in BUILT_IN {
            let manifest = &resources.plugin(name, name.as_ref()).unwrap().manifest;
            let needs =
                manifest.needs.iter().map(|own| format!("`{}` ({})", own.name, own.capability));
            let needs = needs.reduce(|all, own| format!("{all}, {own}"));
            let needs = needs.map(|needs| format!(" Grants: {needs}.")).unwrap_or_default();
            let (about, signature) = (about(&manifest.settings), signature(manifest));
            page += &format!("\n### {name}\n\n{about}\n\nRecords: {signature}.{needs}\n");
            page += &tables(&manifest.settings, "####");
        }
        assert_current("docs/reference.md", &page);
    }
}

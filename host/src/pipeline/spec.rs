//! A pipeline as written, with the line of each key, and the problems found in it.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::{Captures, Regex};
use serde_json::Value;
use toml::de::{DeTable, DeValue};

/// The keys that lead to a value.
pub type Keys = Vec<String>;

pub struct Spec {
    pub value: Value,
    /// `None` for a pipeline that a command put together.
    pub file: Option<PathBuf>,
    lines: HashMap<Keys, usize>,
    problems: Vec<(Keys, String)>,
}

impl Spec {
    pub fn new(value: Value) -> Self {
        Self { value, file: None, lines: HashMap::new(), problems: Vec::new() }
    }

    pub fn read(file: &Path) -> Result<Self> {
        let text =
            fs::read_to_string(file).with_context(|| format!("reading {}", file.display()))?;
        let text = text.trim_start_matches('\u{feff}');
        let line = |offset: usize| {
            1 + text.as_bytes()[..offset.min(text.len())]
                .iter()
                .filter(|byte| **byte == b'\n')
                .count()
        };
        let (table, errors) = DeTable::parse_recoverable(text);
        if !errors.is_empty() {
            let describe = |error: &toml::de::Error| {
                format!(
                    "\n{}:{}: {}",
                    file.display(),
                    line(error.span().unwrap_or_default().start),
                    error.message()
                )
            };
            bail!(
                "{} is not valid TOML:{}",
                file.display(),
                errors.iter().map(describe).collect::<String>()
            );
        }
        let mut spec = Self { file: Some(file.into()), ..Self::new(Value::Null) };
        spec.value = spec.convert(DeValue::Table(table.into_inner()), &mut Vec::new(), &line);
        Ok(spec)
    }

    fn convert(&mut self, value: DeValue, keys: &mut Keys, line: &dyn Fn(usize) -> usize) -> Value {
        let mut child = |spec: &mut Self, key: String, offset: usize, value| {
            keys.push(key);
            spec.lines.insert(keys.clone(), line(offset));
            let value = spec.convert(value, keys, line);
            (keys.pop().expect("just pushed"), value)
        };
        match value {
            DeValue::Table(table) => {
                // In the file's order, in which a model writes the properties of a schema.
                let mut entries = Vec::from_iter(table);
                entries.sort_by_key(|(key, _)| key.span().start);
                let entries = entries.into_iter().map(|(key, value)| {
                    child(self, key.get_ref().to_string(), key.span().start, value.into_inner())
                });
                Value::Object(entries.collect())
            }
            DeValue::Array(items) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| {
                    child(self, index.to_string(), item.span().start, item.into_inner()).1
                })
                .collect(),
            DeValue::String(text) => self.expand(&text, keys).into(),
            DeValue::Integer(number) => {
                i64::from_str_radix(number.as_str(), number.radix()).ok().into()
            }
            DeValue::Float(number) => number.as_str().parse::<f64>().ok().into(),
            DeValue::Boolean(value) => value.into(),
            DeValue::Datetime(time) => time.to_string().into(),
        }
    }

    /// Replaces `${NAME}` from the environment. `$${` stands for `${`.
    fn expand(&mut self, text: &str, keys: &[String]) -> String {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\$\{|\$\{([A-Za-z_][A-Za-z0-9_]*)\}").expect("valid"));
        let replace = |found: &Captures| match found
            .get(1)
            .map(|name| (name.as_str(), std::env::var(name.as_str())))
        {
            None => "${".to_owned(),
            Some((name, Ok(value))) => {
                crate::console::add_secret(name, &value);
                value
            }
            Some((name, Err(_))) => {
                self.problem(
                    keys,
                    format!("the environment has no {name}; export it before starting"),
                );
                found[0].to_owned()
            }
        };
        VARIABLE.replace_all(text, replace).into_owned()
    }

    /// `path` as seen from the pipeline's file.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        self.file.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(path)
    }

    pub fn problem(&mut self, keys: &[impl AsRef<str>], message: impl Into<String>) {
        self.problems
            .push((keys.iter().map(|key| key.as_ref().to_owned()).collect(), message.into()));
    }

    pub fn has_problem_under(&self, keys: &[&str]) -> bool {
        self.problems.iter().any(|(own, _)| {
            own.len() >= keys.len() && own.iter().zip(keys).all(|(own, key)| own == key)
        })
    }

    /// An error that lists every problem, if there is any.
    pub fn verdict(&self) -> Result<()> {
        let line = |keys: &Keys| {
            (0..=keys.len())
                .rev()
                .find_map(|depth| self.lines.get(&keys[..depth]))
                .copied()
                .unwrap_or(1)
        };
        let mut problems: Vec<_> = self.problems.iter().collect();
        problems.sort_by_key(|(keys, _)| line(keys));
        let describe = |(keys, message): &&(Keys, String)| match (
            &self.file,
            keys.iter().position(|key| key == "settings"),
        ) {
            (Some(file), _) if keys.is_empty() => format!("{}:1: {message}", file.display()),
            (Some(file), _) => {
                format!("{}:{}: {}: {message}", file.display(), line(keys), keys.join("."))
            }
            (None, Some(at)) if at + 1 < keys.len() => {
                format!("setting {}: {message}", keys[at + 1..].join("."))
            }
            (None, _) => message.clone(),
        };
        match &problems.iter().map(describe).collect::<Vec<_>>()[..] {
            [] => Ok(()),
            [one] => bail!("{one}"),
            many => bail!("{} problems:\n{}", many.len(), many.join("\n")),
        }
    }
}

/// The end of a message about a name that is not among `known`.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), other);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("did you mean `{nearest}`?"),
        Some(_) => format!("the choices are {}", known.join(", ")),
        None => "there are none here".to_owned(),
    }
}

//! A source of examples that go through all combinations of some keys' values.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use sangam_mining::Id;
use sangam_sdk::Meta;
use serde_json::Value;

use super::{Place, Raw, Source, entries, read_text};
use crate::pipeline::{Feed, Ledger};

#[derive(Clone, PartialEq)]
pub struct Matrix {
    axes: Vec<(String, Vec<Value>)>,
    total: u64,
}

struct MatrixSource {
    matrix: Arc<Matrix>,
    name: String,
    ledger: Option<Arc<Ledger>>,
}

impl Matrix {
    pub fn new(given: Meta, total: Option<u64>, resolve: impl Fn(&str) -> PathBuf) -> Result<Self> {
        let mut axes = Vec::new();
        for (name, values) in given {
            let values = match values {
                Value::Array(values) => values,
                Value::String(path) => {
                    let text = read_text(Some(&resolve(&path)))?;
                    text.split(['\n', '\r'])
                        .map(str::trim)
                        .filter(|line| !line.is_empty())
                        .map(Value::from)
                        .collect()
                }
                _ => bail!(
                    "`{name}` must be a list, or the path of a file with a value on each line"
                ),
            };
            ensure!(!values.is_empty(), "`{name}` has no values");
            axes.push((name, values));
        }
        let cells =
            axes.iter().fold(1u64, |cells, (_, values)| cells.saturating_mul(values.len() as u64));
        Ok(Self { axes, total: total.unwrap_or(cells) })
    }

    pub fn source(self, name: &str, ledger: Option<Arc<Ledger>>) -> impl Source + use<> {
        MatrixSource { matrix: Arc::new(self), name: name.to_owned(), ledger }
    }

    /// Each axis is turned on by those before it. So all keep changing, and a run that stops early
    /// has covered each about evenly.
    fn example(&self, number: u64) -> Meta {
        let (mut rest, mut turned, mut example) = (number, 0, Meta::new());
        for (name, values) in &self.axes {
            let count = values.len() as u64;
            example.insert(name.clone(), values[((rest + turned) % count) as usize].clone());
            (rest, turned) = (rest / count, turned + rest % count);
        }
        example.insert("round".into(), (rest + 1).into());
        example
    }
}

impl Source for MatrixSource {
    fn run(self: Box<Self>, feed: &Feed) -> Result<()> {
        if let Some(ledger) = &self.ledger {
            let key = ledger.progress_key(&format!("{} matrix", self.name));
            let axes = Id::of([serde_json::to_vec(&self.matrix.axes)?]).to_string();
            let before: Option<(String, u64)> = ledger.note(&key)?;
            ensure!(
                before.is_none_or(|(own, total)| own == axes && total <= self.matrix.total),
                "the matrix {} has changed, and would give its examples twice; --from-start replaces them",
                self.name
            );
            ledger.save(&[(key, serde_json::json!((axes, self.matrix.total)))])?;
        }
        let open = || -> Result<entries::Entries> {
            let matrix = self.matrix.clone();
            Ok(Box::new((0..matrix.total).map(move |number| {
                Ok((number + 1, vec![Raw::Json(serde_json::to_vec(&matrix.example(number))?)]))
            })))
        };
        let resume = self.ledger.as_deref().map(|ledger| (ledger, ledger.progress_key(&self.name)));
        entries::feed(open, &Place::new(self.name.as_str().into(), None), resume, feed).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_round_has_each_combination_once() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let axes =
                (0..rng.usize(1..5)).map(|at| (at.to_string(), Value::from_iter(0..rng.u8(1..6))));
            let matrix = Matrix::new(axes.collect(), None, |_| unreachable!()).unwrap();
            let all = BTreeSet::from_iter(
                (0..matrix.total).map(|at| Value::from(matrix.example(at)).to_string()),
            );
            assert_eq!(all.len() as u64, matrix.total);
            assert_eq!(matrix.example(matrix.total)["round"], 2);
        }
    }
}

//! Models that label or score text, told apart by their files' content.

mod fast_text;

use std::io::{BufRead, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::Device;
use crate::encoder::TextClassifier;
use crate::hub::Repository;
use crate::{lid, ngram, translit};

/// A name that ends so is no hub model's.
const FILES: [&str; 7] = [".lid", ".translit", ".ftz", ".bin", ".arpa", ".gz", ".zst"];

/// Each label with its probability, or with its value if the model gives a score.
pub type Labels = Vec<(String, f32)>;

pub trait Classifier: Send + Sync {
    fn labels(&self) -> Vec<String>;

    /// The `top` likeliest labels of each text, likeliest first.
    fn classify(&self, texts: &[String], top: usize) -> Result<Vec<Labels>>;
}

/// `name` is a file, a folder or a hub name, which a file's name may follow. `open` decompresses.
pub fn load<R: BufRead>(
    name: &str,
    open: impl Fn(&Path) -> Result<R>,
) -> Result<Box<dyn Classifier>> {
    let path = match (Path::new(name), name.splitn(3, '/').nth(2)) {
        (path, _) if path.is_file() => path.to_owned(),
        (path, file)
            if !path.exists()
                && (file.is_none() || name.starts_with(['/', '.']))
                && FILES.iter().any(|own| name.ends_with(own)) =>
        {
            bail!("there is no file {name}")
        }
        (path, Some(file)) if !path.is_dir() => {
            Repository::open(&name[..name.len() - file.len() - 1])?.require(file)?
        }
        _ => match Repository::open(name)?.find("model.bin")? {
            Some(path) => path,
            None => return Ok(Box::new(TextClassifier::load(name, Device::Auto)?)),
        },
    };
    let read = || -> Result<Box<dyn Classifier>> {
        let (mut input, mut head) = (open(&path)?, Vec::new());
        std::io::copy(&mut (&mut input).take(4096), &mut head)?;
        let input = head.chain(input);
        Ok(match &head {
            _ if head.starts_with(lid::MAGIC) => Box::new(lid::Languages::read(input)?),
            _ if head.starts_with(translit::MAGIC) => Box::new(translit::Spellers::read(input)?),
            _ if head.starts_with(&fast_text::MAGIC) => Box::new(fast_text::Model::read(input)?),
            _ if String::from_utf8_lossy(&head).contains(ngram::MAGIC) => {
                Box::new(ngram::Model::read(input)?)
            }
            _ => bail!("it is no fastText or ARPA file, and none from `sangam train`"),
        })
    };
    read().with_context(|| format!("loading {}", path.display()))
}

/// The `top` of `values` with their labels, largest first.
pub(crate) fn best<'a>(values: impl Iterator<Item = (&'a String, f32)>, top: usize) -> Labels {
    let mut values = Vec::from_iter(values);
    values.sort_by(|a, b| b.1.total_cmp(&a.1));
    values.into_iter().take(top).map(|(label, value)| (label.clone(), value)).collect()
}

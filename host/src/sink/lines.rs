//! The formats in which a sink writes records to a file or to stdout.

use sangam_sdk::Record;
use sangam_text::links::Aligned;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::pipeline::Item;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LineFormat {
    #[default]
    Jsonl,
    /// Aligned pairs: the source's words, the target's and their links, between tabs.
    Pharaoh,
    /// Tagged examples: a word and its tag on each line, and a blank line after each.
    Conll,
}

impl LineFormat {
    /// With the records that don't fit the format, each with its reason.
    pub fn lines(self, items: Vec<Item>) -> (Vec<u8>, Vec<(Item, String)>) {
        let (mut lines, mut refused) = (String::new(), Vec::new());
        for item in items {
            match self.line(&item.record) {
                Ok(line) => lines.extend([&line, "\n"]),
                Err(plugin) => refused
                    .push((item, format!("wrong_kind: this format takes what `{plugin}` gives"))),
            }
        }
        (lines.into_bytes(), refused)
    }

    /// The error is the plugin whose records the format is for.
    fn line(self, record: &Record) -> Result<String, &'static str> {
        let word =
            |word: &str| word.replace(|char: char| char.is_whitespace() || char.is_control(), "_");
        match (self, record) {
            (Self::Jsonl, _) => Ok(record.to_json()),
            (Self::Pharaoh, Record::Pair(pair)) => {
                let aligned = Aligned::read(pair).ok_or("align")?;
                let [src, tgt] = aligned
                    .words
                    .each_ref()
                    .map(|all| Vec::from_iter(all.iter().map(|own| word(own))).join(" "));
                Ok(format!("{src}\t{tgt}\t{}", aligned.pharaoh()))
            }
            (Self::Pharaoh, _) => Err("align"),
            (Self::Conll, _) => {
                let list = |key| Vec::<String>::deserialize(record.origin()?.other.get(key)?).ok();
                let (words, tags) = list("tokens").zip(list("ner_tags")).ok_or("project")?;
                Ok(words
                    .iter()
                    .zip(tags)
                    .map(|(own, tag)| format!("{}\t{}\n", word(own), word(&tag)))
                    .collect())
            }
        }
    }
}

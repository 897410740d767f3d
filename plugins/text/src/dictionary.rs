//! A bilingual dictionary, as `sangam words dictionary` writes it or as people keep one.

use std::collections::BTreeMap;

use sangam_sdk::anyhow::{Result, bail, ensure};
use sangam_sdk::{Lang, host};

use crate::compare;

/// After the two words.
pub const COLUMNS: [&str; 5] = ["count", "forward", "backward", "source_shift", "target_shift"];

pub struct Dictionary {
    /// The file's name.
    pub name: String,
    /// As its header names them.
    pub langs: Option<[Lang; 2]>,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub words: [String; 2],
    pub count: f32,
    /// For each word, how much further on in its sentence its translation stands, as a share of that.
    pub shifts: [f32; 2],
}

impl Dictionary {
    /// `None` if the need was not granted.
    pub fn granted(need: &str) -> Result<Option<Self>> {
        match &host::texts(need)[..] {
            [] => Ok(None),
            [(name, text)] => Self::parse(name, text).map(Some),
            _ => bail!("`{need}` must be one file"),
        }
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let lines = || text.split(['\n', '\r']).filter(|line| !line.trim().is_empty());
        let is_usual = |mark: &u8| {
            2 * lines().filter(|line| line.contains(char::from(*mark))).count() >= lines().count()
        };
        let separator = b"\t;,| ".iter().copied().find(is_usual).unwrap_or(b'\t');
        let mut reader = csv::ReaderBuilder::new();
        reader
            .has_headers(false)
            .flexible(true)
            .trim(csv::Trim::All)
            .delimiter(separator)
            .quoting(separator != b'\t');
        let rows =
            reader.from_reader(text.as_bytes()).into_records().collect::<Result<Vec<_>, _>>()?;
        let mut rows = rows
            .iter()
            .filter(|row| row.len() > 1 && !row[0].is_empty() && !row[1].is_empty())
            .peekable();

        // "Air" and "ser" are words, though they are codes too.
        let lang = |cell: &str| cell.parse::<Lang>().ok().filter(|_| cell.len() != 3);
        let langs = rows.peek().and_then(|row| Some([lang(&row[0])?, lang(&row[1])?]));
        let is_header = |row: &&csv::StringRecord| {
            langs.is_some()
                || ["source", "src", "word"].contains(&compare::folded(&row[0]).as_str())
                    && row[1].is_ascii()
        };
        rows.next_if(is_header);
        let entries = Vec::from_iter(rows.map(|row| {
            let number =
                |column| row.get(column)?.parse::<f32>().ok().filter(|own| own.is_finite());
            Entry {
                words: [row[0].to_lowercase(), row[1].to_lowercase()],
                count: number(2).filter(|count| *count > 0.0).unwrap_or(1.0),
                shifts: [5, 6].map(|column| number(column).unwrap_or(0.0)),
            }
        }));
        ensure!(!entries.is_empty(), "{name} has no row with a word and its translation");
        Ok(Self { name: name.to_owned(), langs, entries })
    }

    /// Whether its second column is in `from`. `None` if it is not between these languages.
    pub fn is_reversed(&self, [from, to]: [Lang; 2]) -> Option<bool> {
        match self.langs {
            Some(own) if own == [to, from] => Some(true),
            Some(own) if own != [from, to] => None,
            _ => Some(false),
        }
    }

    /// For each word of that column, its entries, with the most frequent and then the first in front.
    pub fn by_word(&self, column: usize) -> BTreeMap<&str, Vec<&Entry>> {
        let mut all = BTreeMap::<_, Vec<&Entry>>::new();
        self.entries
            .iter()
            .for_each(|entry| all.entry(entry.words[column].as_str()).or_default().push(entry));
        all.values_mut().for_each(|entries| entries.sort_by(|a, b| b.count.total_cmp(&a.count)));
        all
    }
}

/// `word`, with a capital if `like` has one.
pub fn cased_like(word: &str, like: &str) -> String {
    let mut chars = word.chars();
    match chars.next().filter(|_| like.starts_with(char::is_uppercase)) {
        Some(first) => first.to_uppercase().chain(chars).collect(),
        None => word.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dictionary_reads_the_same_however_it_is_saved() {
        for text in [
            "a\tun\nWater\tagua\n",
            "My words\r\n\r\nSource;Target\r\na;un\r\n\"Water\"; agua\r\n;\r\n",
            "eng_Latn,spa_Latn,count\ra,un,1\rwater,agua,1",
            "a un\nwater agua",
        ] {
            let entries = Dictionary::parse("d", text).unwrap().entries;
            assert_eq!(
                Vec::from_iter(entries.iter().map(|own| own.words.join("="))),
                ["a=un", "water=agua"]
            );
        }
        assert!(Dictionary::parse("d", "one\ntwo\n").is_err());
    }
}

//! Training sets in stages. A pair goes into the best stage that has it, once, unless it shares a
//! sentence with the dev set. Memory holds only hashes.

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foldhash::{HashMap, HashSet};
use sangam_mining::{Id, text};
use sangam_sdk::{Lang, Pair};
use sangam_text::{COPIED, SYNTHETIC, is_letter};
use unicode_normalization::UnicodeNormalization;

use super::plain::one_line;
use super::{Out, create};
use crate::source::Bitext;

const EXTENSIONS: [&str; 3] = ["src", "tgt", "jsonl"];
const COUNTS: &str = "counts.tsv";
const HEADER: &str = "source target stage read blank replaced in_dev in_better repeated kept";

/// Best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Dev,
    Gold,
    Supplementary,
    Synthetic,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Direction {
    From,
    Into,
    Both,
}

pub struct Layout {
    pub langs: Vec<Lang>,
    pub direction: Direction,
    pub tag: String,
}

/// What becomes of a pair, in the order of the table's columns.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Blank,
    Replaced,
    InDev,
    InBetter,
    Repeated,
    Kept,
}

#[derive(Default)]
struct Sorter {
    dev: HashSet<Id>,
    seen: HashMap<Id, Stage>,
    counts: BTreeMap<(Lang, Lang, Stage), [usize; 6]>,
}

/// The names of all that [`write`] writes.
pub fn files() -> impl Iterator<Item = String> {
    let stages = Stage::ALL
        .into_iter()
        .flat_map(|stage| EXTENSIONS.map(|end| format!("{}.{end}", stage.name())));
    stages.chain([COUNTS.to_owned()])
}

/// Returns the table of counts. Earlier files in `dir` are replaced only once all is written.
pub fn write(
    inputs: &BTreeMap<Stage, Bitext>,
    layout: &Layout,
    dir: &Path,
) -> Result<Vec<Vec<String>>> {
    let draft = fs::create_dir_all(dir).and_then(|()| tempfile::tempdir_in(dir));
    let draft = draft.with_context(|| format!("writing in {}", dir.display()))?;
    let mut sorter = Sorter::default();
    for stage in Stage::ALL {
        let [src, tgt, jsonl] = EXTENSIONS
            .map(|end| create(Some(&draft.path().join(format!("{}.{end}", stage.name())))));
        let (mut outs, mut foreign) = ([src?, tgt?, jsonl?], 0);
        let mut take = |pair: Pair, is_replaced: bool| {
            let oriented = layout.orient(pair);
            foreign += usize::from(oriented.is_empty());
            for pair in oriented {
                if sorter.sort(&pair, stage, is_replaced) == Fate::Kept {
                    layout.write(&pair, &mut outs)?;
                }
            }
            Ok(())
        };
        match inputs.get(&stage) {
            Some(input) if stage == Stage::Synthetic => by_round(input, draft.path(), &mut take)?,
            Some(input) => input.each_pair(&mut |pair| {
                ensure!(
                    stage == Stage::Supplementary
                        || !(pair.other.contains_key(SYNTHETIC) || pair.method == COPIED),
                    "it is {}, so it belongs under --synthetic, not --{}",
                    pair.method,
                    stage.name()
                );
                take(pair, false)
            })?,
            None => {}
        }
        outs.iter_mut().try_for_each(Write::flush)?;
        if foreign > 0 {
            log::warn!(
                "{foreign} {} pairs are left out, as --langs doesn't have their languages",
                stage.name()
            );
        }
    }
    let table = sorter.table();
    fs::write(
        draft.path().join(COUNTS),
        String::from_iter(table.iter().map(|row| row.join("\t") + "\n")),
    )?;
    for name in files() {
        fs::rename(draft.path().join(&name), dir.join(name))?;
    }
    Ok(table)
}

/// Tells `each` whether a later pair has the same id, as a later round of translation gives it.
fn by_round(
    input: &Bitext,
    dir: &Path,
    each: &mut dyn FnMut(Pair, bool) -> Result<()>,
) -> Result<()> {
    let key = |pair: &Pair| {
        pair.id.as_ref().filter(|_| pair.other.contains_key(SYNTHETIC)).map(|id| Id::of([id]))
    };
    let (mut spool, mut last) = (BufWriter::new(tempfile::tempfile_in(dir)?), HashMap::default());
    let mut count = 0;
    input.each_pair(&mut |pair| {
        last.extend(key(&pair).map(|key| (key, count)));
        count += 1;
        Ok(writeln!(spool, "{}", serde_json::to_string(&pair)?)?)
    })?;
    let mut spool = spool.into_inner()?;
    spool.rewind()?;
    for (number, line) in BufReader::new(spool).lines().enumerate() {
        let pair = serde_json::from_str(&line?)?;
        let is_replaced = key(&pair).is_some_and(|key| last[&key] != number);
        each(pair, is_replaced)?;
    }
    Ok(())
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::Dev, Self::Gold, Self::Supplementary, Self::Synthetic];

    fn name(self) -> &'static str {
        ["dev", "gold", "supplementary", "synthetic"][self as usize]
    }
}

impl Layout {
    /// `pair` in each direction that is wanted of it.
    fn orient(&self, mut pair: Pair) -> Vec<Pair> {
        let langs = [pair.src_lang, pair.tgt_lang];
        if !langs.iter().all(|lang| self.langs.contains(lang)) {
            return Vec::new();
        }
        if langs[0] == langs[1] {
            return vec![pair];
        }
        let is_wanted = |[src, tgt]: [Lang; 2]| {
            (src == self.langs[0] && self.direction != Direction::Into)
                || (tgt == self.langs[0] && self.direction != Direction::From)
        };
        let mut all = Vec::from_iter(is_wanted(langs).then(|| pair.clone()));
        if is_wanted([langs[1], langs[0]]) {
            // A model must not learn to write the tag of back-translation.
            pair.src_text = untagged(&pair).to_owned();
            pair.other.remove("tag");
            pair.reverse();
            all.push(pair);
        }
        all
    }

    fn write(&self, pair: &Pair, [src, tgt, jsonl]: &mut [Out; 3]) -> Result<()> {
        let tag = self
            .tag
            .replace("{lang}", pair.tgt_lang.as_str())
            .replace("{code}", &pair.tgt_lang.bcp47());
        writeln!(src, "{}", one_line(&format!("{tag} {}", pair.src_text)).trim())?;
        writeln!(tgt, "{}", one_line(&pair.tgt_text).trim())?;
        Ok(writeln!(jsonl, "{}", serde_json::to_string(pair)?)?)
    }
}

impl Sorter {
    fn sort(&mut self, pair: &Pair, stage: Stage, is_replaced: bool) -> Fate {
        let sides = [untagged(pair), &pair.tgt_text]
            .map(|side| text::single_spaced(&one_line(side)).nfc().collect::<String>());
        // Accents stay: in many of these languages they tell words apart.
        let bare = sides.iter().map(|side| {
            side.to_lowercase().replace(|char: char| !is_letter(char) && !char.is_numeric(), "")
        });
        let mut bare = bare.filter(|side| !side.is_empty()).map(|side| Id::of([side]));
        if stage == Stage::Dev {
            self.dev.extend(bare.by_ref());
        }
        let fate = match stage {
            _ if sides.iter().any(String::is_empty) => Fate::Blank,
            Stage::Dev => Fate::Kept,
            _ if is_replaced => Fate::Replaced,
            _ if !self.dev.is_empty() && bare.any(|side| self.dev.contains(&side)) => Fate::InDev,
            _ => {
                let id =
                    Id::of([pair.src_lang.as_str(), &sides[0], pair.tgt_lang.as_str(), &sides[1]]);
                match self.seen.get(&id) {
                    Some(first) if *first == stage => Fate::Repeated,
                    Some(_) => Fate::InBetter,
                    None => {
                        self.seen.insert(id, stage);
                        Fate::Kept
                    }
                }
            }
        };
        self.counts.entry((pair.src_lang, pair.tgt_lang, stage)).or_default()[fate as usize] += 1;
        fate
    }

    fn table(&self) -> Vec<Vec<String>> {
        let rows = self.counts.iter().map(|((src, tgt, stage), counts)| {
            let numbers = [counts.iter().sum()]
                .into_iter()
                .chain(*counts)
                .map(|count: usize| count.to_string());
            [src.as_str(), tgt.as_str(), stage.name()]
                .map(String::from)
                .into_iter()
                .chain(numbers)
                .collect()
        });
        [HEADER.split(' ').map(String::from).collect()].into_iter().chain(rows).collect()
    }
}

fn untagged(pair: &Pair) -> &str {
    let tag = pair.other.get("tag").and_then(|tag| tag.as_str());
    tag.and_then(|tag| pair.src_text.strip_prefix(tag)).map_or(&pair.src_text, str::trim_start)
}

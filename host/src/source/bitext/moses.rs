//! Reads files whose lines translate each other: `corpus.en` and `corpus.hi`.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sangam_sdk::Lang;

use super::{Entries, pairs};
use crate::source::{MAX_RECORD_BYTES, Unreadable, decode, open_text};

/// Usual extensions that happen to be the codes of small languages.
const NO_LANGUAGES: [&str; 8] = ["txt", "src", "tgt", "trg", "ref", "xml", "ids", "log"];

/// The language that a file's name ends in.
pub fn lang_of(file: &Path) -> Option<Lang> {
    let extension = decode::extension(file);
    extension.parse().ok().filter(|_| !NO_LANGUAGES.contains(&extension.as_str()))
}

/// If `prefix` is no file, the files that it is the prefix of.
pub fn by_prefix(prefix: &Path, langs: &[Lang]) -> Option<Vec<PathBuf>> {
    let dir = prefix.parent().filter(|_| !prefix.exists())?;
    let names = std::fs::read_dir(Path::new(".").join(dir)).ok()?.flatten();
    let is_side = |file: &PathBuf| {
        stem(file) == prefix
            && lang_of(file).is_some_and(|lang| langs.is_empty() || langs.contains(&lang))
    };
    let mut files: Vec<PathBuf> =
        names.map(|entry| dir.join(entry.file_name())).filter(is_side).collect();
    files.sort();
    (!files.is_empty()).then_some(files)
}

/// Sorts files into corpora by their names; or, if those tell no languages, takes them in order.
pub fn gather(files: Vec<PathBuf>, langs: &[Lang]) -> Result<Vec<Vec<(Lang, PathBuf)>>> {
    if files.iter().any(|file| lang_of(file).is_none()) {
        ensure!(
            files.len() == langs.len(),
            "name the files PREFIX.LANG, or give one language for each file, in their order"
        );
        return Ok(vec![langs.iter().copied().zip(files).collect()]);
    }
    let mut corpora = BTreeMap::<PathBuf, Vec<(Lang, PathBuf)>>::new();
    for file in files {
        corpora.entry(stem(&file)).or_default().push((lang_of(&file).expect("checked"), file));
    }
    // A folder may hold the corpora of other languages too.
    let is_wanted = |sides: &[(Lang, PathBuf)]| {
        sides.iter().filter(|(lang, _)| langs.contains(lang)).count() > 1
    };
    if corpora.values().any(|sides| is_wanted(sides)) {
        for (stem, _) in corpora.extract_if(.., |_, sides| sides.len() > 1 && !is_wanted(sides)) {
            log::info!("{}.* is left out: it is in other languages", stem.display());
        }
    }
    for (stem, sides) in &mut corpora {
        let named = Vec::from_iter(sides.iter().map(|(lang, _)| lang.as_str())).join(" and ");
        sides.retain(|(lang, _)| langs.is_empty() || langs.contains(lang));
        sides.sort_by_key(|(lang, _)| langs.iter().position(|own| own == lang));
        ensure!(
            sides.len() >= 2,
            "by their names, the files {}.* are in {named}, and a Moses corpus needs a file for each of two wanted languages; for a table, give the format tsv",
            stem.display()
        );
    }
    Ok(corpora.into_values().collect())
}

pub fn read(sides: &[(Lang, PathBuf)]) -> Result<Entries> {
    // One missing line shifts all the rest, so nothing is read until the counts agree.
    let mut counts = Vec::new();
    for (_, path) in sides {
        ensure!(
            path.is_file(),
            "{} must be a file, as its lines are counted first",
            path.display()
        );
        let (mut all, mut filled) = (0, 0);
        for line in lines(path)? {
            all += 1;
            if !line
                .with_context(|| format!("reading {}", path.display()))?
                .is_ok_and(|line| line.trim().is_empty())
            {
                filled = all;
            }
        }
        counts.push((all, filled));
    }
    let length = counts.iter().map(|(_, filled)| *filled).max().unwrap_or(0);
    let told = sides
        .iter()
        .zip(&counts)
        .map(|((_, path), (all, _))| format!("{} has {all}", path.display()));
    ensure!(
        counts.iter().all(|(all, _)| *all >= length),
        "the files must have the same number of lines, but {}",
        Vec::from_iter(told).join(" and ")
    );

    let mut files: Vec<_> =
        sides.iter().map(|(lang, path)| Ok((*lang, lines(path)?))).collect::<Result<_>>()?;
    Ok(Box::new((1..=length).map(move |number| {
        let mut texts = Vec::new();
        for (lang, lines) in &mut files {
            texts.push(
                lines.next().context("a file has changed meanwhile")??.map(|text| (*lang, text)),
            );
        }
        let texts: Result<Vec<_>, _> = texts.into_iter().collect();
        let is_blank =
            |texts: &[(Lang, String)]| texts.iter().all(|(_, text)| text.trim().is_empty());
        Ok((number, texts.map(|texts| if is_blank(&texts) { Vec::new() } else { pairs(texts) })))
    })))
}

fn stem(file: &Path) -> PathBuf {
    decode::uncompressed(file).with_extension("")
}

fn lines(
    path: &Path,
) -> Result<impl Iterator<Item = std::io::Result<Result<String, Unreadable>>> + use<>> {
    let mut input = open_text(Some(path))?;
    let mut next = move || {
        let mut line = Vec::new();
        if (&mut input).take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        if line.len() > MAX_RECORD_BYTES && !line.ends_with(b"\n") {
            input.skip_until(b'\n')?;
            return Ok(Some(Err(Unreadable::too_large(&line))));
        }
        Ok(Some(decode::utf8(&line).map(|text| text.into_owned())))
    };
    Ok(std::iter::from_fn(move || next().transpose()))
}

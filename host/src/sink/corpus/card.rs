//! Writes the data card, whose front matter tells Hugging Face `datasets` the files and columns.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;

use anyhow::Result;
use sangam_mining::Id;
use serde_json::json;

use super::{COLUMNS, CorpusFormat, CorpusSettings, OTHER, Progress, UNDETERMINED};

/// Begins the last line, which tells whether anyone has edited the card.
const SEAL: &str = "<!-- as written: ";

pub fn write(settings: &CorpusSettings, languages: &BTreeMap<String, Progress>) -> Result<()> {
    let sealed = |card: &str| format!("{card}{SEAL}{} -->\n", Id::of([card]));
    let mut path = settings.to.join("README.md");
    if fs::read_to_string(&path)
        .is_ok_and(|old| old != sealed(old.split(SEAL).next().unwrap_or_default()))
    {
        path.set_file_name("README.new.md");
        log::info!("the data card was edited, so the new one is {}", path.display());
    }
    // A card that a crash had cut short would pass for edited.
    let draft = settings.to.join(".draft");
    fs::write(&draft, sealed(&card(settings.format, languages)?))?;
    fs::File::open(&draft)?.sync_all()?;
    Ok(fs::rename(draft, path)?)
}

fn card(format: CorpusFormat, languages: &BTreeMap<String, Progress>) -> Result<String> {
    let extension = json!(format);
    let extension = extension.as_str().unwrap_or_default();
    let column = |name| json!({"name": name, "dtype": if name == "lang_score" { "float64" } else { "string" }});
    let features = json!(Vec::from_iter(COLUMNS.split(' ').chain([OTHER]).map(column)));
    let named = || languages.keys().map(String::as_str).filter(|lang| *lang != UNDETERMINED);
    let mut configs = Vec::from_iter(languages.keys().map(|lang| (lang.as_str(), lang.as_str())));
    configs.insert(0, ("default", "*"));

    let mut card = format!(
        "---\nlanguage: {}\nconfigs:\n",
        json!(BTreeSet::from_iter(named().map(|lang| &lang[..3])))
    );
    for (name, dir) in &configs {
        writeln!(
            card,
            "- {}",
            json!({"config_name": name, "data_files": format!("{dir}/*.{extension}")})
        )?;
    }
    card += "dataset_info:\n";
    for (name, _) in &configs {
        let features =
            if *name == "default" { format!("&columns {features}") } else { "*columns".into() };
        writeln!(card, "- {{config_name: {name}, features: {features}}}")?;
    }
    writeln!(
        card,
        "---\n\n# Corpus\n\nDocuments by language, written by Sangam {}. Each belongs to its author, and `url` says where it\n\
        was found. `meta` and `other` are JSON text. `und` has those whose language is undetermined.\n\n\
        ```python\ndatasets.load_dataset(\"PATH\", \"{}\")\n```\n\n| Language | Documents | Characters |\n| --- | --: | --: |",
        env!("CARGO_PKG_VERSION"),
        named().next().unwrap_or("default"),
    )?;
    for (lang, Progress { documents, chars, .. }) in languages {
        writeln!(card, "| {lang} | {documents} | {chars} |")?;
    }
    let synthetic: u64 = languages.values().map(|progress| progress.synthetic).sum();
    if synthetic > 0 {
        writeln!(
            card,
            "\n**A machine wrote {synthetic} of these documents.** In `other`, they have `synthetic`, `method` and `models`."
        )?;
    }
    Ok(card + "\n")
}

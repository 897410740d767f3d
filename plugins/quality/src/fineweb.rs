//! Reads FineWeb-2's configs: a YAML file of thresholds and stop words for each language.

use sangam_sdk::prelude::*;
use sangam_text::lang_of_file;
use yaml_rust2::{Yaml, YamlLoader};

use crate::limits::Standard;

/// The files that are named for a language, unparsed, since a run meets few of the 1,900.
pub fn list(files: Vec<(String, String)>) -> Result<Vec<(Lang, (String, String))>> {
    let is_granted = !files.is_empty();
    let named =
        files.into_iter().filter(|(name, _)| name.contains(".yml") || name.contains(".yaml"));
    let named = Vec::from_iter(named.filter_map(|file| Some((lang_of_file(&file.0)?, file))));
    ensure!(
        !(is_granted && named.is_empty()),
        "`fineweb` has no file with a name like hin_Deva.yml"
    );
    Ok(named)
}

/// FineWeb-2 has one config for both forms of Chinese.
pub fn serves(config: Lang, lang: Lang) -> bool {
    config == lang || (config.code() == lang.code() && config.script() == "Hani")
}

pub fn apply(yaml: &str, standard: &mut Standard) -> Result<()> {
    let documents = YamlLoader::load_from_str(yaml)?;
    let config = documents
        .first()
        .filter(|config| config.is_hash())
        .context("it is no map of thresholds")?;
    let number = |value: &Yaml| {
        let number = value.as_f64().or(value.as_i64().map(|whole| whole as f64));
        number.map(|number| number as f32).with_context(|| format!("{value:?} is no number"))
    };
    for (key, limit) in [
        ("dup_line_frac", &mut standard.max_repeated_lines),
        ("language_score", &mut standard.min_lang_score),
        ("line_punct_thr", &mut standard.min_stop_lines),
        ("max_avg_word_length", &mut standard.max_word_length),
        ("min_avg_word_length", &mut standard.min_word_length),
        // Despite its name, it is the least share of words that have a letter.
        ("max_non_alpha_words_ratio", &mut standard.min_word_share),
        ("new_line_ratio", &mut standard.max_line_breaks),
    ] {
        if !(config[key].is_badvalue() || config[key].is_null()) {
            *limit = number(&config[key]).context(key)?;
        }
    }
    let list = |key: &str| config[key].as_vec().into_iter().flatten();
    for (key, first, limits) in [
        ("top_n_grams", 2, &mut standard.max_top_ngrams[..]),
        ("dup_n_grams", 5, &mut standard.max_repeated_ngrams[..]),
    ] {
        for pair in list(key) {
            let at = (number(&pair[0]).context(key)? as usize).wrapping_sub(first);
            *limits
                .get_mut(at)
                .with_context(|| format!("{key} has a length that is not measured"))? =
                number(&pair[1]).context(key)?;
        }
    }
    if list("stopwords").next().is_some() {
        standard.stop_words =
            list("stopwords").filter_map(Yaml::as_str).map(str::to_lowercase).collect();
    }
    Ok(())
}

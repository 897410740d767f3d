//! Tells tasks that are about the words of their own language, and so make no sense in another.

use sangam_text::fold;

/// English. A star stands for any ending.
const WORDS: &str = "rhym*, limerick*, anagram*, acrostic*, alliterat*, syllable*, haiku*, pun, puns, \
    wordplay, tongue twister*, homophone*, homonym*, misspel*, spelling, spelled, spelt, \
    you spell, to spell, spell the, spell it, spell out the word, how many letters, first letter of, \
    last letter of, with the letter, without the letter, letters in the word, unscramble, vowel*, \
    consonant*, grammatical*, the grammar of, for grammar, past tense, present tense, future tense, \
    passive voice, active voice, plural of, plural form, alphabetical order, alphabetically";

/// The first of the usual words, or of `more`, that any of `texts` has.
pub fn word(texts: &[String], more: &[String]) -> Option<String> {
    let folded = String::from_iter(texts.iter().map(|text| format!(" {}", fold(text))));
    let is_there = |word: &&str| match fold(word) {
        plain if plain.is_empty() => false,
        plain if word.ends_with('*') => folded.contains(&format!(" {}", plain.trim_end())),
        plain => folded.contains(&format!(" {plain}")),
    };
    let found = WORDS.split(", ").chain(more.iter().map(String::as_str)).find(is_there);
    found.map(|word| word.trim_end_matches('*').to_owned())
}

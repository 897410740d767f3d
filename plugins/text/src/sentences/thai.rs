//! Thai ends a sentence with a space, and parts clauses, names and numbers with one too.

use std::collections::HashMap;
use std::sync::LazyLock;

/// Made by `scripts/thai_spaces.py`. `README.md` has the credits.
static WEIGHTS: LazyLock<HashMap<&str, i32>> = LazyLock::new(|| {
    let rows = include_str!("../../thai.tsv").lines().filter_map(|line| {
        let mut cells = line.split('\t');
        let weight = cells.next()?.parse().ok()?;
        Some((cells.next()?, weight))
    });
    rows.collect()
});
/// Some seven letters.
const LEAST_BYTES: usize = 20;

pub fn is_thai(char: char) -> bool {
    ('ก'..='๛').contains(&char)
}

/// Cuts `text`, which is trimmed, at the spaces that likely end a sentence.
pub fn split<'a>(text: &'a str, sentences: &mut Vec<&'a str>) {
    let mut start = 0;
    for (at, _) in text.match_indices(' ') {
        let (before, after) = (&text[start.min(at)..at], &text[at + 1..]);
        if (before.ends_with(is_thai) || after.starts_with(is_thai))
            && !before.ends_with(char::is_whitespace)
            && before.len().min(after.len()) >= LEAST_BYTES
            && ends_sentence(before, after.trim_start())
        {
            sentences.push(before);
            start = text.len() - after.trim_start().len();
        }
    }
    sentences.push(&text[start..]);
}

fn ends_sentence(before: &str, after: &str) -> bool {
    // The model's news and travel guides have none of these polite endings.
    if ["ครับ", "ค่ะ", "นะคะ"].iter().any(|particle| before.ends_with(particle))
    {
        return true;
    }
    let size = |chars: &mut dyn Iterator<Item = char>| {
        usize::BITS - chars.take_while(|char| *char != ' ').take(127).count().leading_zeros()
    };
    let near =
        [format!("L{}", size(&mut before.chars().rev())), format!("R{}", size(&mut after.chars()))];
    let edges = [1, 3, 4, 6].into_iter().flat_map(|count| {
        let start = before.char_indices().nth_back(count - 1).map_or(0, |(at, _)| at);
        [
            format!("<{}", &before[start..]),
            String::from_iter(['>'].into_iter().chain(after.chars().take(count))),
        ]
    });
    near.into_iter().chain(edges).filter_map(|name| WEIGHTS.get(&*name)).sum::<i32>() > 0
}

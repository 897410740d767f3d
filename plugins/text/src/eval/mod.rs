//! Scores translations against references, exactly as sacreBLEU does.

mod chrf;

use std::hash::Hash;

pub use chrf::Chrf;
use foldhash::{HashMap, HashMapExt};

/// Python's idea of a space, which takes in four separators of ASCII.
pub fn is_space(char: char) -> bool {
    char.is_whitespace() || ('\x1c'..='\x1f').contains(&char)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}

/// How many n-grams of `own` are in a reference. None counts more often than one reference has it.
pub fn matches<T: Hash + Eq>(own: &[T], references: &[Vec<T>], n: usize) -> usize {
    let mut left = HashMap::<&[T], usize>::new();
    for reference in references {
        let mut counts = HashMap::<&[T], usize>::with_capacity(reference.len());
        reference.windows(n).for_each(|gram| *counts.entry(gram).or_default() += 1);
        if left.is_empty() {
            left = counts;
            continue;
        }
        for (gram, count) in counts {
            left.entry(gram).and_modify(|most| *most = count.max(*most)).or_insert(count);
        }
    }
    let take = |gram: &&[T]| {
        left.get_mut(*gram).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    };
    own.windows(n).filter(take).count()
}

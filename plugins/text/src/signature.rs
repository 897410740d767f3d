//! A MinHash signature of a text's runs of five words, or of letters.

use xxhash_rust::xxh3::xxh3_64;

// Signatures are stored, so all of this is a format: a change needs another prefix for the keys.
const HASHES: usize = 128;
const SHINGLE_WORDS: usize = 5;
/// Two texts share one of the bands with probability 0.997 at a similarity of 0.85, and 0.93 at 0.75.
pub const BANDS: usize = 10;
const ROWS: usize = 5;

/// For each hash, the multiplier and the addend that permute shingles.
const PERMUTATIONS: [[u32; HASHES]; 2] = {
    let (mut all, mut state, mut at) = ([[0; HASHES]; 2], 1u64, 0);
    while at < 2 * HASHES {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        all[at % 2][at / 2] = (state >> 32) as u32 | 1;
        at += 1;
    }
    all
};

/// Four hexadecimal digits of each least hash.
#[derive(Clone, Copy)]
pub struct Signature<'a>(pub &'a str);

/// `folded` has a space after each word.
pub fn of(folded: &str) -> String {
    let ends = folded.bytes().enumerate().filter(|(_, byte)| *byte == b' ').map(|(at, _)| at + 1);
    let edges = Vec::from_iter([0].into_iter().chain(ends));
    let runs = edges.windows(edges.len().min(SHINGLE_WORDS + 1));
    of_shingles(runs.map(|run| &folded[run[0]..run[run.len() - 1]]))
}

/// For a text too short to have many runs of words.
pub fn of_letters(folded: &str) -> String {
    let edges = Vec::from_iter(folded.char_indices().map(|(at, _)| at).chain([folded.len()]));
    of_shingles(edges.windows(edges.len().min(6)).map(|run| &folded[run[0]..run[run.len() - 1]]))
}

fn of_shingles<'a>(shingles: impl Iterator<Item = &'a str>) -> String {
    let mut least = [u32::MAX; HASHES];
    for shingle in shingles {
        let shingle = xxh3_64(shingle.as_bytes()) as u32;
        for ((least, times), plus) in least.iter_mut().zip(&PERMUTATIONS[0]).zip(&PERMUTATIONS[1]) {
            *least = shingle.wrapping_mul(*times).wrapping_add(*plus).min(*least);
        }
    }
    let digits = least.into_iter().flat_map(|hash| [12, 8, 4, 0].map(|shift| hash >> shift & 15));
    digits.filter_map(|digit| char::from_digit(digit, 16)).collect()
}

impl<'a> Signature<'a> {
    pub fn bands(self) -> impl Iterator<Item = &'a str> {
        (0..BANDS)
            .map(move |band| self.0.get(4 * ROWS * band..4 * ROWS * (band + 1)).unwrap_or_default())
    }

    /// An estimate of the Jaccard similarity.
    pub fn similarity(self, other: Self) -> f64 {
        let [own, other] = [self, other].map(|signature| signature.0.as_bytes().chunks(4));
        own.zip(other).filter(|(own, other)| own == other).count() as f64 / HASHES as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_near_the_true_similarity() {
        let mut rng = fastrand::Rng::with_seed(1);
        for shared in (5..=400).step_by(5) {
            let words = Vec::from_iter((0..800 - shared).map(|_| format!("{} ", rng.u32(..))));
            let [one, other] =
                [&words[..400], &words[400 - shared..]].map(|words| of(&words.concat()));
            let truth = (shared - 4) as f64 / (2 * 396 - (shared - 4)) as f64;
            assert!(
                (Signature(&one).similarity(Signature(&other)) - truth).abs() < 0.14,
                "{shared}"
            );
        }
    }
}

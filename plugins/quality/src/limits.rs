//! The limits that a document is held to.

use std::collections::BTreeSet;

use sangam_sdk::prelude::*;
use sangam_text::profile::Profile;

macro_rules! limits {
    ($($(#[$about:meta])* $name:ident: $type:ty = $usual:expr,)*) => {
        /// What the user set.
        #[derive(Default, Deserialize, JsonSchema)]
        pub struct Limits {
            $($(#[$about])* $name: Option<$type>,)*
        }

        /// What holds for one language.
        pub struct Standard {
            $(pub $name: $type,)*
            pub stop_words: BTreeSet<String>,
            pub profile: Option<Profile>,
        }

        impl Standard {
            fn usual() -> Self {
                Self { $($name: $usual,)* stop_words: BTreeSet::new(), profile: None }
            }

            pub fn adopt(&mut self, limits: &Limits) {
                $(self.$name = limits.$name.unwrap_or(self.$name);)*
            }
        }
    };
}

limits! {
    /// In the document.
    min_words: f32 = 25.0,
    /// Of `lid`'s `lang_score`, where there is one.
    min_lang_score: f32 = 0.0,
    /// The mean, in characters.
    min_word_length: f32 = 1.0,
    /// Likewise.
    max_word_length: f32 = 20.0,
    /// The share of words among words, numbers and marks.
    min_word_share: f32 = 0.5,
    /// For each word, marks like #, |, … and the one for a lost character.
    max_symbols: f32 = 0.1,
    /// The share of the text in URLs.
    max_links: f32 = 0.25,
    /// The share of lines that begin with a bullet.
    max_bullet_lines: f32 = 0.9,
    /// The share of lines that end in an ellipsis.
    max_ellipsis_lines: f32 = 0.3,
    /// The share of lines that end as sentences do.
    min_stop_lines: f32 = 0.1,
    /// Line breaks for each word.
    max_line_breaks: f32 = 0.3,
    /// The share of the text in lines that are sentences, or as long as one.
    min_prose: f32 = 0.3,
    /// The share of lines that repeat an earlier one.
    max_repeated_lines: f32 = 0.3,
    /// The share of the text in the commonest run of 2, 3 and 4 tokens.
    max_top_ngrams: [f32; 3] = [0.22, 0.2, 0.18],
    /// The share of the text in runs of 5 to 10 tokens that repeat earlier ones.
    max_repeated_ngrams: [f32; 6] = [0.3, 0.29, 0.28, 0.27, 0.26, 0.25],
    /// The share of different words in 30 in a row, on average.
    min_variety: f32 = 0.6,
    /// How many of the language's commonest words there must be.
    min_stop_words: f32 = 2.0,
    /// In nats for each word: how much likelier their order is than a shuffle's.
    min_order: f32 = 0.0,
}

impl Standard {
    pub fn new(profile: Option<Profile>) -> Self {
        let usual = Self::usual();
        let Some(own) = &profile else { return usual };
        // Chinese has no endings to go by, so its order is known mostly for the words that were seen.
        let share = if matches!(own.lang.script(), "Hans" | "Hant") { 0.18 } else { 0.35 };
        Self {
            min_word_length: 0.55 * own.word_length,
            max_word_length: (1.8 * own.word_length).max(own.word_length + 4.0),
            min_stop_lines: if own.has_stops { usual.min_stop_lines } else { 0.0 },
            // Where order tells little, keeping prose comes first.
            min_order: (share * own.usual_order).min(own.usual_order - 0.14).min(0.2),
            stop_words: own.stop_words().map(str::to_lowercase).collect(),
            profile,
            ..usual
        }
    }
}

//! The `clean` plugin.

mod characters;
mod indic;
mod markup;
mod spelling;

use std::borrow::Cow;
use std::collections::BTreeMap;

use icu_normalizer::ComposingNormalizerBorrowed;
use sangam_sdk::prelude::*;
use sangam_text::{SHOWS_MARKUP, cyrillic, mojibake, rewrite};
use spelling::Spelling;

const ROUNDS: usize = 4;

/// Repairs mojibake, stray markup, control characters and mistyped Indic signs, and gives NFC in one
/// spelling. Text that needs none of that goes on as it came.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Clean {
    /// Leave HTML tags and entities in all text, not only in pages whose code samples have them.
    keep_markup: bool,
    /// For each language, its `letters`, and maps of `spelling` and of whole `words`.
    #[schemars(with = "BTreeMap<String, Spelling>")]
    by_lang: BTreeMap<Lang, Spelling>,
}

impl Plugin for Clean {
    type Input = Record;
    type Output = Record;

    fn start(&mut self) -> Result<()> {
        spelling::complete(&mut self.by_lang)
    }

    fn process(&self, mut record: Record) -> Result<Outcome<Record>> {
        if let Record::Page(Page { html: Some(_), .. }) = record {
            return Ok(Outcome::reject(
                "wrong_kind: it has `html`, so put `extract` before `clean`",
            ));
        }
        let keep_markup = self.keep_markup
            || record.origin().is_some_and(|own| own.other.contains_key(SHOWS_MARKUP));
        let changed = rewrite(&mut record, |text, lang| self.clean(text, lang, keep_markup));
        let is_blank = match &record {
            Record::Document(document) => document.text.is_empty(),
            Record::Pair(pair) => pair.src_text.is_empty() || pair.tgt_text.is_empty(),
            _ => false,
        };
        Ok(match (is_blank, changed) {
            (true, _) => Outcome::reject("no_text"),
            (false, true) => Outcome::emit(record),
            (false, false) => Outcome::Keep,
        })
    }
}

impl Clean {
    fn clean(&self, text: &str, lang: Option<Lang>, keep_markup: bool) -> String {
        let text = mojibake::repair(text);
        let text = if keep_markup { Cow::from(&*text) } else { markup::strip(&text) };
        let text = characters::tidy(&text);
        let text = cyrillic::mend(&text);
        let mut text = nfc(&text);
        // Each of the two can leave work for the other.
        for _ in 0..ROUNDS {
            let Some(mended) = indic::mend(&text) else { break };
            text = nfc(&mended).into_owned().into();
        }
        match lang.and_then(|lang| self.by_lang.get(&lang)) {
            Some(spelling) => spelling.apply(&text),
            None => text.into_owned(),
        }
    }
}

/// Not NFKC, which splits Thai ำ and turns x² into x2.
fn nfc(text: &str) -> Cow<'_, str> {
    ComposingNormalizerBorrowed::new_nfc().normalize(text)
}

export!(Clean);

#[cfg(test)]
mod tests {
    use super::*;

    fn check(settings: &str, lang: &str, cases: &[(&str, &str)]) {
        let plugin: Clean = Harness::new().start(settings.parse().unwrap()).unwrap();
        for (text, expected) in cases {
            assert_eq!(plugin.clean(text, lang.parse().ok(), false), *expected);
        }
    }

    #[test]
    fn valid_text_is_never_changed() {
        let texts = [
            "ශ්\u{200d}රී ලංකා ප්\u{200d}රජාතන්ත්\u{200d}ර",
            "അവന്\u{200d} വന്നു. അവൻ സോഫ്റ്റ്\u{200c}വെയർ",
            "సమయం: 10 గంటలు, దుఃఖం",
            "कुल कूल केल, २०२४ में वार्\u{200d}यावर | ख़बर",
            "రన్నర్\u{200b}గా کتاب\u{200f}ها",
            "A <div> needs a </div>.",
            "অ্যাকাউন্ট র\u{200d}্যাব",
            "น้ำ ทำ\u{200b}งาน",
            "می\u{200c}خواهم ﷺ",
            "x² ½ ① ！ 👩\u{200d}🌾 ❤\u{fe0f} 1\u{a0}000",
            "if a <b and c> d, AT&T; see <p> and ?a=1&copy=2\n\n    indented",
        ];
        check("{}", "", &texts.map(|text| (text, text)));
    }

    #[test]
    fn damage_is_repaired() {
        check(
            "{}",
            "",
            &[
                ("cafe\u{301} \u{95b}रा", "café ज\u{93c}रा"),
                (
                    "\u{feff}a\0b\u{202e}  c\u{ad}d\u{200b}e \r\n\n\n\n\u{200d}f\tg\r",
                    "ab cde\n\nf\tg",
                ),
                ("itâ€™s à¤¨à¤¦à¥€", "it’s नदी"),
                (
                    "<p class=\"a\">One<br/>t<b>w</b>o &amp;amp; &#2325;&#x93e;</p><!-- x -->[b]!  [/b]",
                    "One\ntwo & का\n!",
                ),
                ("a<script>go()</script>\x1b[1;32mb\x1b[0m", "ab"),
                ("ﬁne ﻣﺮﺣﺒﺎ", "fine مرحبا"),
            ],
        );
    }

    #[test]
    fn mistyped_signs_become_the_letter_that_they_look_like() {
        check(
            "{}",
            "",
            &[
                ("अा अाैर काे एेसा", "आ और को ऐसा"),
                ("हंै कीी पढे\u{93c}", "हैं की पढ\u{93c}े"),
                ("वह आया| हम गए |", "वह आया। हम गए ।"),
                ("অাম ਅਾਪ અાજ ଅାଜି", "আম ਆਪ આજ ଆଜି"),
                ("ഇൗ අා ஔ", "ഈ ආ ஔ"),
                ("ท\u{e4d}างาน น\u{e4d}\u{e49}า เเม่", "ทำงาน น้ำ แม่"),
            ],
        );
    }

    #[test]
    fn a_language_has_its_own_spelling_which_users_extend() {
        check("{}", "gn", &[("‘Mba’éichapa’ ha´e", "‘Mba'éichapa’ ha'e")]);
        check("{}", "fa", &[("كتابي", "کتابی")]);
        check("{}", "ar", &[("كتابي", "كتابي")]);
        let own = r#"{"by_lang": {
            "gn": {"spelling": {"ä": "ã"}, "words": {"ha": "há"}},
            "hch": {"letters": "aeiu+hkmnprtswxy", "spelling": {"ɨ": "+"}}}}"#;
        check(own, "gn", &[("porä ha ha’e", "porã há ha'e")]);
        check(own, "hch", &[("Mɨkɨ Pedro tsie\nel perro come\n12", "M+k+ Pedro tsie\n12")]);
    }

    #[test]
    fn cleaning_twice_changes_nothing_more() {
        let parts = [
            "अ", "ा", "े", "ं", "़", "क", "्", "\u{200d}", "\u{200b}", " ", "\n", "e", "\u{301}", "\0",
            "|", "เ", "ํ", "า",
        ];
        let (mut rng, plugin) = (fastrand::Rng::with_seed(1), Clean::default());
        for _ in 0..20_000 {
            let text: String = (0..rng.usize(..10)).map(|_| rng.choice(parts).unwrap()).collect();
            let once = plugin.clean(&text, None, false);
            assert_eq!(
                plugin.clean(&once, None, false),
                once,
                "{:?}",
                text.escape_unicode().to_string()
            );
        }
    }
}

//! The `moderate` plugin.

mod lists;

use lists::{Domains, Words};
use sangam_sdk::prelude::*;
use url::Url;

/// Sets aside documents that opt out of text mining, that a machine translated, or that are on the
/// granted lists of `words` and `domains`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Moderate {
    /// So many listed words may be in a document.
    max_words: usize,
    /// Keep pages that say `noai`, or reserve their text from mining.
    keep_opted_out: bool,
    /// Keep pages with the marks of machine translation.
    keep_translated: bool,
    #[serde(skip)]
    words: Words,
    #[serde(skip)]
    domains: Domains,
}

/// Proxies that serve other sites in translation.
const TRANSLATORS: [&str; 3] =
    [".translate.goog", "translate.googleusercontent.com", ".translatetheweb.com"];

impl Plugin for Moderate {
    type Input = Document;
    type Output = Document;
    const NEEDS: &'static [Need] = &[Need::asset("words"), Need::asset("domains")];

    fn start(&mut self) -> Result<()> {
        self.words = Words::new(&host::texts("words"))?;
        self.domains = Domains::new(&host::texts("domains"))?;
        Ok(())
    }

    fn process(&self, document: Document) -> Result<Outcome<Document>> {
        let origin = &document.origin;
        let host = origin.url.as_deref().and_then(host_of).unwrap_or_default();
        let said = |key| origin.other.get(key).and_then(|value| value.as_str());
        let proxy = TRANSLATORS.into_iter().find(|proxy| host.ends_with(proxy));
        let reasons = [
            ("opted_out", said("opt_out").filter(|_| !self.keep_opted_out)),
            (
                "machine_translated",
                said("translated_by").or(proxy).filter(|_| !self.keep_translated),
            ),
            ("listed_domain", self.domains.find(&host)),
        ];
        if let Some((reason, Some(detail))) = reasons.iter().find(|(_, detail)| detail.is_some()) {
            return Ok(Outcome::reject(format!("{reason}: {detail}")));
        }
        let title = said("title").filter(|title| !document.text.contains(title));
        let found = self.words.find([title.unwrap_or_default(), &document.text], origin.lang);
        Ok(match found.get(self.max_words) {
            Some(word) => Outcome::reject(format!("listed_word: {word}")),
            None => Outcome::Keep,
        })
    }
}

/// In lower case and Punycode. `address` may lack its scheme.
fn host_of(address: &str) -> Option<String> {
    let url = if address.contains("://") {
        Url::parse(address)
    } else {
        Url::parse(&format!("http://{address}"))
    };
    Some(url.ok()?.host_str()?.trim_end_matches('.').to_owned())
}

export!(Moderate);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_match_whole_words_and_whole_hosts() {
        let words = [("all.txt", "# ours\r\nBad Word\n\n赌博\nकूल\nज़हर"), ("de.txt", "gift")];
        let domains =
            [("hosts", "0.0.0.0 Spam.example # why\nhttps://www.junk.example/\n*.bücher.example")];
        let plugin: Moderate = Harness::new()
            .texts("words", &words)
            .texts("domains", &domains)
            .start(json!({}))
            .unwrap();
        for (url, lang, text, expected) in [
            ("", "en", "A BAD, word!", "listed_word: bad word"),
            ("", "en", "A bad wordsmith's gift", ""),
            ("", "de", "Das Gift", "listed_word: gift"),
            ("", "zh", "他喜欢赌博。", "listed_word: 赌博"),
            ("", "hi", "कुल स्कूल", ""),
            ("", "hi", "\u{95b}हर", "listed_word: ज\u{93c}हर"),
            ("http://user@a.SPAM.example:80/x", "en", "", "listed_domain: spam.example"),
            ("junk.example", "en", "", "listed_domain: junk.example"),
            ("http://bücher.example", "en", "", "listed_domain: xn--bcher-kva.example"),
            ("http://nospam.example/spam.example", "en", "", ""),
            ("https://a-example.translate.goog/", "en", "", "machine_translated: .translate.goog"),
        ] {
            let mut document = Document::new(text);
            (document.origin.url, document.origin.lang) = (Some(url.into()), lang.parse().ok());
            let expected =
                if expected.is_empty() { Outcome::Keep } else { Outcome::reject(expected) };
            assert_eq!(plugin.process(document).unwrap(), expected, "{url} {text}");
        }
    }
}
